"""Renders a document for a paper: its tables in LaTeX, its references in BibTeX, and its figures."""

from collections.abc import Sequence
from pathlib import Path

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.report.document import Document
from mph_tasks.report.sections.citations import create_bibtex
from mph_tasks.utils.generated_files import TEX_MARKER, FileContents
from mph_tasks.utils.page_templates import render_page


def render_latex_files(path: Path, document: Document, evaluations: Sequence[Evaluation]) -> FileContents:
    from mph_tasks.report.renderers.figures import render_figure  # matplotlib is slow to import

    sections = [section for section in document.sections if section.tables and not section.is_collapsed]
    contents: dict[Path, str | bytes] = {
        path: render_page("report.tex", sections=sections, marker=TEX_MARKER) + "\n",
        path.with_suffix(".bib"): f"{TEX_MARKER}\n\n{create_bibtex(evaluations)}",
    }
    figures_directory = path.with_name(f"{path.stem}-figures")
    for chart in document.iter_charts():
        if chart.is_for_papers:
            for extension, content in render_figure(chart).items():
                contents[figures_directory / f"{chart.file_stem}.{extension}"] = content
    return contents
