"""Divides answers into the strata of a measure. Small strata are pooled with their neighbours."""

from typing import NamedTuple

import numpy as np

from mph_tasks.analysis.grouping import has_values, take_rows
from mph_tasks.core.answer_columns import Columns
from mph_tasks.core.measures import Measure

MIN_STRATUM_ITEMS = 20
MAX_STRATA = 8


class Stratum(NamedTuple):
    """The items whose level of `measure` is between the two levels, inclusive."""

    measure: Measure
    first_level: float
    last_level: float

    @property
    def label(self) -> str:
        first_label, last_label = map(self.measure.format_label, (self.first_level, self.last_level))
        if self.first_level == self.last_level:
            return first_label
        start = first_label.partition("–")[0]
        return f"{start}+" if last_label.endswith("+") else f"{start}–{last_label.rpartition('–')[2]}"

    def select_rows(self, columns: Columns) -> Columns:
        levels = self.measure.compute_levels(columns[self.measure.column])
        return take_rows(columns, np.flatnonzero((levels >= self.first_level) & (levels <= self.last_level)))


def list_strata(columns: Columns, measure: Measure) -> list[Stratum]:
    """Return them in ascending order. The levels of a measure that has no order are never pooled."""
    if not has_values(columns, measure.column):
        return []
    levels, counts = np.unique(measure.compute_levels(columns[measure.column]), return_counts=True)
    strata = [Stratum(measure, level, level) for level in levels.tolist()]
    sizes = counts.tolist()
    while (
        measure.is_ordered and len(sizes) > 1 and (min(sizes) < MIN_STRATUM_ITEMS or len(sizes) > MAX_STRATA)
    ):
        smallest = sizes.index(min(sizes))
        pair_starts = (index for index in (smallest - 1, smallest) if 0 <= index < len(sizes) - 1)
        start = min(pair_starts, key=lambda index: sizes[index] + sizes[index + 1])
        strata[start : start + 2] = [strata[start]._replace(last_level=strata[start + 1].last_level)]
        sizes[start : start + 2] = [sizes[start] + sizes[start + 1]]
    return strata
