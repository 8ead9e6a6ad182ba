"""Measures: numeric properties of an item, by which results are divided into strata."""

import re
from dataclasses import dataclass, field
from typing import override

import numpy as np

MEASURE_PREFIX = "measure: "  # starts the name of a measure's answer column


@dataclass(frozen=True)
class Measure:
    """Each distinct value is one stratum, whose level is that value. Subclasses bin the values."""

    name: str  # its key in `Question.measures` and in run files
    title: str
    description: str  # completes "Accuracy by ..."
    is_prominent: bool = False  # a report shows its section unfolded
    is_ordered: bool = True  # its levels lie on an axis, so a report plots them

    @classmethod
    def from_name(cls, name: str) -> Measure:
        """Return the default for a measure that no question declares."""
        title = name.replace("_", " ")
        return cls(name, title, f"the item's {title}")

    @property
    def column(self) -> str:
        """Its column in the answers."""
        return MEASURE_PREFIX + self.name

    def compute_levels(self, values: np.ndarray) -> np.ndarray:
        """Return the level of the stratum of each of `values`."""
        return values

    def format_label(self, level: float) -> str:
        """Return the stratum's label in a report."""
        return f"{level:g}"

    def format_key(self, level: float) -> str:
        """Return the stratum's suffix in the name of an lm-eval metric."""
        return self.format_label(level).replace("–", "_to_").removesuffix("+")

    def validate(self) -> None:
        """Raise `ValueError` if a declaration is invalid."""
        if not re.fullmatch(r"\w+", self.name):
            raise ValueError(f"measure name={self.name!r} must consist of letters, digits and _")


@dataclass(frozen=True)
class RoundedMeasure(Measure):
    """Values are rounded half up. The stratum at `max_level` includes all higher values."""

    decimals: int = 0
    max_level: float = np.inf

    @override
    def compute_levels(self, values: np.ndarray) -> np.ndarray:
        scale = 10**self.decimals
        return np.minimum(np.floor(values * scale + 0.5) / scale, self.max_level)

    @override
    def format_label(self, level: float) -> str:
        return f"{level:g}+" if level == self.max_level else f"{level:g}"


@dataclass(frozen=True)
class BinnedMeasure(Measure):
    """Integer values fall into bins. A level is the lower bound of its bin.

    A value below the first bound is a stratum of its own.
    """

    lower_bounds: tuple[int, ...] = (0,)

    @override
    def compute_levels(self, values: np.ndarray) -> np.ndarray:
        bin_indices = np.searchsorted(self.lower_bounds, values, "right") - 1
        return np.where(bin_indices < 0, values, np.array(self.lower_bounds)[bin_indices])

    @override
    def format_label(self, level: float) -> str:
        next_bound = next((bound for bound in self.lower_bounds if bound > level), None)
        if next_bound is None:
            return f"{level:g}+"
        if level < self.lower_bounds[0] or next_bound == level + 1:
            return f"{level:g}"
        return f"{level:g}–{next_bound - 1}"

    @override
    def validate(self) -> None:
        super().validate()
        if not self.lower_bounds or list(self.lower_bounds) != sorted(set(self.lower_bounds)):
            raise ValueError(f"measure {self.name!r} needs ascending lower_bounds, not {self.lower_bounds}")


@dataclass(frozen=True)
class CategoricalMeasure(Measure):
    """A value is an index into `categories`, which maps each key to its label."""

    is_ordered: bool = False
    categories: dict[str, str] = field(default_factory=dict, compare=False)

    @override
    def format_label(self, level: float) -> str:
        return self.categories.get(key := self.format_key(level), key)

    @override
    def format_key(self, level: float) -> str:
        return list(self.categories)[int(level)] if level in range(len(self.categories)) else f"{level:g}"


def _describe_graph_measure(title: str) -> tuple[str, str]:
    """Return the title and the description of a measure of the interaction graph."""
    return title, f"the next speaker's {title} in the interaction graph"


DEGREE = Measure("degree", *_describe_graph_measure("degree"), is_prominent=True)
OUT_WEIGHT = RoundedMeasure(
    "avg_out_weight", *_describe_graph_measure("average outgoing weight"), max_level=5
)
CLOSENESS = RoundedMeasure("closeness", *_describe_graph_measure("closeness"), decimals=1)
CLUSTERING = RoundedMeasure("clustering", *_describe_graph_measure("clustering"), decimals=1)
SPEAKERS = BinnedMeasure(
    "speakers",
    "speakers",
    "the number of people who take part",
    lower_bounds=(0, 1, 2, 3, 4, 5, 6, 7, 9, 13, 17, 33),
)
TURNS = Measure("turns", "turns", "the number of turns")

COMMON_MEASURES = (DEGREE, OUT_WEIGHT, CLOSENESS, CLUSTERING, SPEAKERS, TURNS)
PAPER_MEASURES = (DEGREE, OUT_WEIGHT)  # those in the figures of Penzo et al. (2024)
