"""The hangover: whether a model loses accuracy faster than the rule does as the degree rises."""

from typing import NamedTuple

from mph_tasks.analysis.estimates import estimate_slope, exceeds_chance
from mph_tasks.analysis.grouping import Rows
from mph_tasks.core.measures import DEGREE
from mph_tasks.stats.intervals import Estimate


class DegreeSlopes(NamedTuple):
    """Each is the change in accuracy for one more degree, or None if the items cannot determine it."""

    model: Estimate | None
    rule: Estimate | None
    difference: Estimate | None

    @property
    def shows_hangover(self) -> bool:
        """The model's accuracy must fall. Otherwise, a rule that rises faster would give it a hangover."""
        return all(slope is not None and slope.high < 0 for slope in (self.model, self.difference))


def estimate_degree_slopes(rows: Rows) -> DegreeSlopes | None:
    """Return None for a model at chance. Its accuracy is flat, and so would seem to gain on the rule."""
    if not exceeds_chance(rows):
        return None
    slopes = (estimate_slope(rows, column, DEGREE) for column in ("correct", "rule", "lift"))
    return DegreeSlopes(
        *(slope and slope.clip_bounds(-limit, limit) for slope, limit in zip(slopes, (1, 1, 2), strict=True))
    )
