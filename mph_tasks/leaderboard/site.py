"""Writes the leaderboard's files from the runs in its `results` directory."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from mph_tasks.analysis.evaluation import Evaluation, create_evaluations
from mph_tasks.errors import MphError
from mph_tasks.leaderboard.csv_table import render_csv
from mph_tasks.leaderboard.entries import LeaderboardEntry, create_entry
from mph_tasks.leaderboard.paper_results import estimate_paper_accuracies
from mph_tasks.leaderboard.tables import create_suite_tables, create_task_tables
from mph_tasks.leaderboard.validation import validate_full_results
from mph_tasks.registry import TaskRegistry
from mph_tasks.report.renderers.html import render_report_template
from mph_tasks.report.sections import question_examples
from mph_tasks.report.single_model import create_model_report
from mph_tasks.results.run_files import read_run_file, read_runs
from mph_tasks.results.task_index import TaskIndex
from mph_tasks.utils.generated_files import write_generated_files

RESULTS_DIRECTORY_NAME = "results"
INDEX_TEMPLATES = {"index.html": "leaderboard.html", "table.md": "leaderboard.md"}


class ModelPage(NamedTuple):
    entry: LeaderboardEntry
    html: str


def build_leaderboard(directory: Path, force: bool = False) -> None:
    task_index = TaskIndex(TaskRegistry())
    results_directory = directory / RESULTS_DIRECTORY_NAME
    pages_by_identity = {
        identity: [render_model_page(evaluation, task_index) for evaluation in evaluations]
        for identity, evaluations in _iter_evaluations(results_directory, task_index)
    }
    pages = list(chain.from_iterable(pages_by_identity.values()))
    if not pages:
        raise MphError(f"{results_directory} holds no run. Add one with `mph leaderboard add`.")
    contents = {directory / "models" / f"{page.entry.model.slug}.html": page.html for page in pages}
    entries = [page.entry for page in pages]
    suite_tables = list(create_suite_tables(entries))
    task_tables = create_task_tables(entries)
    unranked = [result for entry in entries for result in entry.unranked]
    values = {
        "suite_tables": suite_tables,
        "task_tables": task_tables,
        "unranked": unranked,
        "paper_accuracies": estimate_paper_accuracies(),
        "examples": question_examples.create_section(table.question_name for table in task_tables),
    }
    for file_name, template_name in INDEX_TEMPLATES.items():
        contents[directory / file_name] = render_report_template(template_name, **values) + "\n"
    contents[directory / "table.csv"] = render_csv(suite_tables, task_tables, unranked)
    write_generated_files(contents, force)


def render_model_page(evaluation: Evaluation, task_index: TaskIndex) -> ModelPage:
    """The page quotes no chat, because the texts are not ours to publish."""
    html = render_report_template(
        "report.html", document=create_model_report(evaluation), home="../index.html"
    )
    return ModelPage(create_entry(evaluation, task_index), html + "\n")


def _iter_evaluations(
    results_directory: Path, task_index: TaskIndex
) -> Iterator[tuple[str, list[Evaluation]]]:
    """Yield each model's identity and evaluations. Only one model's runs are in memory at a time.

    A model's files share a prefix, and so are adjacent. If one was renamed, the model is yielded again with
    all its runs, and that replaces the earlier result.
    """
    earlier_paths: dict[str, list[Path]] = defaultdict(list)
    run_files = (
        (path, run) for path in sorted(results_directory.rglob("*.json")) if (run := read_run_file(path))
    )
    for identity, group in groupby(run_files, lambda run_file: run_file[1].model.identity):
        runs_by_path = dict(group)
        for path, run in runs_by_path.items():
            try:
                validate_full_results(run, task_index)  # the file may not have passed `mph leaderboard add`
            except MphError as error:
                raise MphError(f"Remove {path}. {error}") from None
        yield (
            identity,
            create_evaluations([*read_runs(earlier_paths[identity]), *runs_by_path.values()], task_index),
        )
        earlier_paths[identity] += runs_by_path
