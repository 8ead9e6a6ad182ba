"""Validates runs, and copies them into a leaderboard's `results` directory."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from mph_tasks.analysis.evaluation import create_evaluations
from mph_tasks.errors import wrap_errors
from mph_tasks.leaderboard.entries import UnrankedResult, create_entry
from mph_tasks.leaderboard.site import RESULTS_DIRECTORY_NAME, render_model_page
from mph_tasks.leaderboard.validation import validate_full_results, validate_partial_results, validate_totals
from mph_tasks.registry import TaskRegistry
from mph_tasks.results.run_files import read_run_file, read_runs
from mph_tasks.results.schema import Run
from mph_tasks.results.task_index import TaskIndex
from mph_tasks.utils.files import write_text
from mph_tasks.utils.hashing import compute_digest


def submit_runs(paths: Iterable[Path], directory: Path) -> dict[Path, list[UnrankedResult]]:
    """Add every run, or none if one is invalid. Return each new file, with its unranked results."""
    task_index = TaskIndex(TaskRegistry())
    results_directory = directory / RESULTS_DIRECTORY_NAME
    # By slug; text takes less memory than a run.
    pending_texts: dict[str, dict[Path, str]] = defaultdict(dict)
    unranked_by_path = {}
    for run in map(_mask_address, read_runs(paths)):
        path = results_directory / run.compute_file_name()
        model_texts = pending_texts[run.model.slug]
        stored_runs = filter(None, map(read_run_file, results_directory.glob(f"{run.model.slug}-*.json")))
        earlier_runs = [*stored_runs, *map(Run.model_validate_json, model_texts.values())]
        unranked_by_path[path] = _validate_run(run, earlier_runs, task_index)
        model_texts[path] = run.serialize()
    for model_texts in pending_texts.values():
        for path, text in model_texts.items():
            write_text(path, text)
    return unranked_by_path


def _mask_address(run: Run) -> Run:
    """Replace the server's address by its hash, since a leaderboard is public and a host may be private."""
    if not run.model.address or run.model.address.startswith("#"):
        return run
    model = run.model.model_copy(update={"address": f"#{compute_digest(run.model.address)[:6]}"})
    return run.model_copy(update={"model": model})


def _validate_run(run: Run, earlier_runs: list[Run], task_index: TaskIndex) -> list[UnrankedResult]:
    """Also render the model's page, so that no accepted run can make a build fail."""
    with wrap_errors(f"The run of {run.model.name} cannot be shown"):
        (evaluation,) = create_evaluations([run], task_index)
        validate_totals(evaluation)
        validate_full_results(run, task_index)
        validate_partial_results(run, task_index)
        for merged in create_evaluations([*earlier_runs, run], task_index) if earlier_runs else [evaluation]:
            render_model_page(merged, task_index)
        return create_entry(evaluation, task_index).unranked
