"""Finds and reads runs: run files of any format, and lm-eval's own output."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from mph_tasks.errors import MphError
from mph_tasks.results.lm_eval_output import convert_to_run, is_lm_eval_results, read_logged_samples
from mph_tasks.results.migrations import migrate_run
from mph_tasks.results.reply_files import REPLIES_SUFFIX, attach_replies
from mph_tasks.results.schema import FORMAT, Run
from mph_tasks.utils.schema import check_format, open_stored_json


def read_runs(paths: Iterable[Path]) -> Iterator[Run]:
    """Each of `paths` is a run file, an lm-eval results file, or a directory that is searched for both."""
    paths = list(paths)
    for path in paths:
        if path.name.endswith(REPLIES_SUFFIX) and len(paths) > 1:
            continue  # a wildcard matches it; it is read with its run file
        file_paths = sorted(path.rglob("*.json")) if path.is_dir() else [path]
        runs = filter(None, map(read_run_file, file_paths))
        if not (first_run := next(runs, None)):
            raise MphError(f"{path} holds no run file, and no lm-eval results of an mph task.")
        yield first_run
        yield from runs


def read_run_file(path: Path) -> Run | None:
    """Return None if `path` holds JSON of another type."""
    with open_stored_json(path) as content:
        if not isinstance(content, dict):
            return None
        if is_lm_eval_results(content):
            return convert_to_run(content, partial(read_logged_samples, path))
        if "format" not in content or not isinstance(content.get("model"), dict):
            return None
        check_format(content, FORMAT)
        run = Run.model_validate(migrate_run(content))
    attach_replies(run, path)
    return run
