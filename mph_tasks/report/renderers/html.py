"""Renders a document as a self-contained page, with each chart also in an SVG file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.report.document import Document
from mph_tasks.report.formatting import LinkCell, format_percent, format_percent_interval, format_rank_range
from mph_tasks.report.glossary import Glossary
from mph_tasks.report.renderers.svg import render_chart
from mph_tasks.report.sections import citations
from mph_tasks.results.task_index import TaskIndex
from mph_tasks.utils.generated_files import HTML_MARKER, FileContents, write_generated_files
from mph_tasks.utils.page_templates import create_page_environment
from mph_tasks.viewer.page import ViewerPage, create_viewer_page


@dataclass(frozen=True)
class ViewerLinks:
    """The links from a report to the viewer's `page`, which is saved beside it as `file_name`."""

    file_name: str
    page: ViewerPage

    @property
    def url(self) -> str:
        """Empty if the viewer has no task, and so is not written."""
        return quote(self.file_name) if self.page.task_ids else ""

    def get_cell_url(self, cell: str) -> str:
        """Return an empty string unless `cell` links to a task that the viewer has."""
        if not isinstance(cell, LinkCell) or cell.comparison_key not in self.page.task_ids:
            return ""
        filters = {"task": self.page.task_ids[cell.comparison_key]}
        if stratum := cell.stratum:
            filters["stratum"] = f"{stratum.measure.name}:{stratum.first_level:g}:{stratum.last_level:g}"
        return f"{self.url}#{urlencode(filters)}"


@cache
def _get_environment() -> jinja2.Environment:
    environment = create_page_environment()
    environment.globals.update(marker=Markup(HTML_MARKER), Glossary=Glossary, viewer=None)
    environment.filters.update(
        percent=format_percent,
        interval=format_percent_interval,
        ranks=format_rank_range,
        svg=lambda chart: Markup(render_chart(chart)),
    )
    return environment


def render_report_template(template_name: str, **values: Any) -> str:
    """Render a template that uses the glossary or the report's number filters."""
    return _get_environment().get_template(template_name).render(values)


def render_run_pages(
    path: Path, document: Document, evaluations: Sequence[Evaluation], task_index: TaskIndex
) -> FileContents:
    """Render the report, and beside it the viewer of those tasks whose chats need no download."""
    document = replace(document, sections=[*document.sections, citations.create_section(evaluations)])
    viewer_page = create_viewer_page(evaluations, task_index, allow_download=False)
    viewer_path = path.with_stem(f"{path.stem}-answers")
    contents = _render_page_files(document, path, ViewerLinks(viewer_path.name, viewer_page))
    return {**contents, viewer_path: viewer_page.html} if viewer_page.task_ids else contents


def write_html_report(document: Document, path: Path, force: bool = False) -> Path:
    """Return the directory of the charts."""
    write_generated_files(_render_page_files(document, path), force)
    return _get_chart_directory(path)


def _render_page_files(document: Document, path: Path, viewer: ViewerLinks | None = None) -> FileContents:
    contents = {path: render_report_template("report.html", document=document, viewer=viewer)}
    for chart in document.iter_charts():
        contents[_get_chart_directory(path) / f"{chart.file_stem}.svg"] = (
            f"{HTML_MARKER}\n{render_chart(chart)}\n"
        )
    return contents


def _get_chart_directory(page_path: Path) -> Path:
    return page_path.with_name(f"{page_path.stem}-plots")
