"""The stages of `mph compare`: load both sides, test them, and write the outputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mph_tasks.analysis.evaluation import Evaluation, load_evaluations
from mph_tasks.analysis.regression import check_regression
from mph_tasks.errors import MphError
from mph_tasks.report.document import Document
from mph_tasks.report.outputs import PAGE_SUFFIXES
from mph_tasks.report.regression import create_regression_report
from mph_tasks.report.renderers.summary_files import render_markdown_file
from mph_tasks.results.model_labels import create_model_labels
from mph_tasks.results.task_index import TaskIndex
from mph_tasks.utils.generated_files import check_replaceable, write_generated_files
from mph_tasks.viewer.page import create_viewer_page


class ComparisonResult(NamedTuple):
    is_worse: bool
    document: Document
    written_paths: list[Path]
    viewer_warnings: list[str]  # on the changed items that the page lacks


def compare_runs(
    baseline_path: Path,
    candidate_path: Path,
    task_index: TaskIndex,
    *,
    max_drop: float | None,
    output_paths: Sequence[Path],
    force: bool,
) -> ComparisonResult:
    """`max_drop` is in points. Every output is written, so that none from an earlier comparison remains."""
    for path in output_paths:
        if path.suffix.lower() not in (".md", *PAGE_SUFFIXES):
            raise MphError(f"--out must end in .md or .html, unlike {path}.")
    check_replaceable(output_paths, force)
    evaluations = [_load_single_evaluation(path, task_index) for path in (baseline_path, candidate_path)]
    labels = create_model_labels([evaluation.model for evaluation in evaluations])
    if labels[0] == labels[1]:
        labels = [f"{labels[0]} (before)", f"{labels[1]} (after)"]
    baseline, candidate = evaluations
    regression = check_regression(baseline, candidate, None if max_drop is None else max_drop / 100)
    document = create_regression_report(regression, dict(zip(labels, evaluations, strict=True)), max_drop)
    contents: dict[Path, str | bytes] = {}
    viewer_warnings = []
    for path in output_paths:
        if path.suffix.lower() == ".md":
            contents |= render_markdown_file(path, document, evaluations)
        else:
            page = create_viewer_page(
                evaluations,
                task_index,
                allow_download=False,
                title="Answers that changed",
                labels=labels,
                item_ids=regression.changed_item_ids,
            )
            contents[path] = page.html
            viewer_warnings = page.warnings
    write_generated_files(contents, force)
    return ComparisonResult(regression.is_worse, document, list(contents), viewer_warnings)


def _load_single_evaluation(path: Path, task_index: TaskIndex) -> Evaluation:
    evaluations = load_evaluations([path], task_index)
    if len(evaluations) > 1:
        labels = create_model_labels([evaluation.model for evaluation in evaluations])
        raise MphError(
            f"{path} holds {len(labels)} models, prompts or differing runs: {'; '.join(labels)}. Name one "
            "run file, or give each side a directory of its own."
        )
    return evaluations[0]
