"""Selects the renderer for each file that `mph report --out` names."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.errors import MphError
from mph_tasks.report.document import Document
from mph_tasks.report.renderers.answer_files import render_csv_file, render_parquet_file
from mph_tasks.report.renderers.html import render_run_pages
from mph_tasks.report.renderers.latex import render_latex_files
from mph_tasks.report.renderers.summary_files import render_json_file, render_markdown_file
from mph_tasks.results.task_index import TaskIndex
from mph_tasks.utils.generated_files import FileContents, write_generated_files

PAGE_SUFFIXES = (".html", ".htm")
# A renderer returns the named file first, and then any files that accompany it.
RENDERERS: dict[str, Callable[[Path, Document, Sequence[Evaluation]], FileContents]] = {
    ".json": render_json_file,
    ".md": render_markdown_file,
    ".tex": render_latex_files,
    ".csv": render_csv_file,
    ".parquet": render_parquet_file,
}


def validate_output_paths(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.suffix.lower() not in (*PAGE_SUFFIXES, *RENDERERS):
            raise MphError(f"--out must end in .html, .json, .md, .tex, .csv or .parquet, unlike {path}.")


def write_outputs(
    paths: Iterable[Path],
    document: Document,
    evaluations: Sequence[Evaluation],
    task_index: TaskIndex,
    *,
    force: bool,
) -> list[Path]:
    """Return the paths of all the files that were written."""
    contents: dict[Path, str | bytes] = {}
    for path in paths:
        if renderer := RENDERERS.get(path.suffix.lower()):
            contents.update(renderer(path, document, evaluations))
        else:
            contents.update(render_run_pages(path, document, evaluations, task_index))
    write_generated_files(contents, force)
    return list(contents)
