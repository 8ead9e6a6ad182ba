"""The structure of a report, independent of its output format."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from mph_tasks.analysis.ranking import Ranking
from mph_tasks.stats.intervals import Estimate

SERIES_COLORS = (
    *("#1f5fbf", "#d1620a", "#1b8a5a", "#8e44ad", "#b0273c"),
    *("#1c2430", "#0f9bb3", "#8a6d1b", "#d4529b", "#6b8e23"),
)


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    title: str = ""
    note: str = ""  # its conclusion, in a sentence or two
    chart: Chart | None = None  # of the same numbers; a page shows it beside the table


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Estimate | None]  # one for each tick label
    is_baseline: bool = False  # drawn in dashed grey, without intervals


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    tick_labels: list[str]
    series: list[Series]
    item_counts: list[int] = field(default_factory=list)  # by tick
    is_ordered: bool = True  # lines join the points; if false, a page gives each point a row
    is_dense: bool = False  # each series spreads its own number of points from the first tick to the last
    tick_positions: Sequence[float] = ()  # by default, evenly spaced
    y_label: str = "accuracy (%)"
    is_for_papers: bool = False  # LaTeX output includes it as a figure

    @property
    def file_stem(self) -> str:
        name = " by ".join(filter(None, [self.title, self.x_label]))
        return re.sub(r"[\W_]+", "-", name.lower()).strip("-")

    @property
    def y_min(self) -> float:
        """0, or the multiple of 0.25 that is below the lowest interval."""
        lower_bounds = [point.low for series in self.series for point in series.points if point]
        return math.floor(4 * min([0, *lower_bounds])) / 4


@dataclass(frozen=True)
class Quote:
    title: str
    text: str


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    tables: list[Table] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)
    is_collapsed: bool = False  # closed on the page, and omitted from the terminal and from LaTeX
    has_short_quotes: bool = False  # they are shown side by side
    is_summary: bool = False  # the Markdown output includes it

    @property
    def all_charts(self) -> list[Chart]:
        """Those of its tables, and then its own."""
        return [*(table.chart for table in self.tables if table.chart), *self.charts]


@dataclass(frozen=True)
class Document:
    title: str
    subtitles: list[str]
    warnings: list[str]
    sections: list[Section]
    verdict: list[str] = field(default_factory=list)  # the conclusion, in paragraphs
    verdict_table: Table | None = None  # the terminal shows it after the verdict
    user_subsets: frozenset[str] = frozenset()  # they may have the names of built-in subsets
    ranking: Ranking | None = None  # that the verdict is based on

    def iter_charts(self) -> Iterator[Chart]:
        return (chart for section in self.sections for chart in section.all_charts)


def drop_empty_sections(sections: Iterable[Section]) -> list[Section]:
    return [
        section
        for section in sections
        if section.quotes or section.charts or any(table.rows for table in section.tables)
    ]
