"""Prints a document: its verdict alone, which fits one screen, or with all its tables."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from mph_tasks.report.document import Document, Table
from mph_tasks.report.glossary import Glossary

MAX_TEXT_WIDTH = 100
PIPED_WIDTH = 140
MAX_VERDICT_WARNINGS = 3


def print_verdict(document: Document, max_warnings: int = MAX_VERDICT_WARNINGS) -> None:
    console = _create_console()
    _print_opening(console, document)
    if document.verdict_table:
        console.print()
        _print_table(console, document.verdict_table)
        _print_paragraph(console, document.verdict_table.note, "dim")
    for warning in document.warnings[:max_warnings]:
        _print_paragraph(console, f"! {warning}", "yellow")
    if (omitted_count := len(document.warnings) - max_warnings) > 0:
        noun = "notes" if omitted_count > 1 else "note"
        _print_paragraph(console, f"! The page has {omitted_count} more such {noun}.", "yellow")


def print_document(document: Document) -> None:
    console = _create_console()
    _print_opening(console, document)
    for subtitle in document.subtitles:
        console.print(_sanitize_text(subtitle))
    for warning in document.warnings:
        console.print(_sanitize_text(f"! {warning}"), style="yellow")
    glossary = Glossary(document.user_subsets)
    for section in document.sections:
        if section.is_collapsed or not section.tables:
            continue
        console.print(f"\n{section.title}", style="bold")
        _print_paragraph(console, section.text, "dim")
        if document.verdict:  # the glossary's terms are those of reports on runs, which have a verdict
            for term in glossary.take_section_terms(section):
                _print_paragraph(console, f"{term.name}: {term.definition}", "dim")
        for table in section.tables:
            console.print()
            _print_paragraph(console, table.title)
            _print_paragraph(console, table.note)
            _print_table(console, table)


def _create_console() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    return console


def _print_opening(console: Console, document: Document) -> None:
    console.print(_sanitize_text(document.title), style="bold")
    for paragraph in document.verdict:
        _print_paragraph(console, paragraph)


def _print_paragraph(console: Console, text: str, style: str | None = None) -> None:
    if text:
        console.print(_sanitize_text(text), style=style, width=min(console.width, MAX_TEXT_WIDTH))


def _print_table(console: Console, table: Table) -> None:
    rich_table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name in table.header:
        rich_table.add_column(_sanitize_text(name), overflow="fold")
    for row in table.rows:
        rich_table.add_row(*map(_sanitize_text, row))
    console.print(rich_table)


def _sanitize_text(text: str) -> str:
    """Remove control characters, so that a model's or a rater's name cannot inject escape sequences."""
    return "".join(filter(str.isprintable, " ".join(text.split())))
