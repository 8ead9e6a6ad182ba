"""Explains each term of `terms.toml` where a page first uses it."""

import re
import tomllib
from collections.abc import Container, Iterable
from functools import cache
from typing import NamedTuple

from mph_tasks.report.document import Section
from mph_tasks.utils.resources import TEMPLATES_DIRECTORY


class Term(NamedTuple):
    name: str
    definition: str
    pattern: re.Pattern[str]


@cache
def _load_terms() -> list[Term]:
    entries = tomllib.loads((TEMPLATES_DIRECTORY / "pages" / "terms.toml").read_text(encoding="utf-8"))
    return [
        Term(name, entry["definition"], re.compile(entry.get("pattern", rf"\b{name}s?\b"), re.IGNORECASE))
        for name, entry in entries.items()
    ]


class Glossary:
    """The terms that one page has not explained yet. It must be given the page's texts in order."""

    def __init__(self, excluded_names: Container[str] = ()) -> None:
        self._pending_terms = [term for term in _load_terms() if term.name not in excluded_names]

    def take_terms(self, texts: Iterable[str]) -> list[Term]:
        """Remove and return the pending terms that `texts` use, and those that their definitions use."""
        text = "\n".join(dict.fromkeys(texts))
        taken_terms: list[Term] = []
        while used_terms := [term for term in self._pending_terms if term.pattern.search(text)]:
            self._pending_terms = [term for term in self._pending_terms if term not in used_terms]
            taken_terms += used_terms
            text = "\n".join(term.definition for term in used_terms)
        return sorted(taken_terms, key=_load_terms().index)

    def take_section_terms(self, section: Section) -> list[Term]:
        """The terms of a collapsed section stay pending, because it may never be opened."""
        texts = [section.title, section.text, *(chart.title for chart in section.all_charts)]
        texts += [series.name for chart in section.all_charts for series in chart.series]
        for table in section.tables:
            texts += [table.title, table.note, *table.header, *(table.rows[0] if table.rows else ())]
            texts += [cell for row in table.rows for cell in row[:2]]  # the other columns hold numbers
        pending_terms = self._pending_terms
        terms = self.take_terms(texts)
        if section.is_collapsed:
            self._pending_terms = pending_terms
        return terms
