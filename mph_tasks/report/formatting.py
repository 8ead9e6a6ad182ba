"""Formats numbers as table cells and as parts of sentences."""

import math
from collections.abc import Sequence

from mph_tasks.analysis.strata import Stratum
from mph_tasks.core.question import Question
from mph_tasks.stats.intervals import Estimate
from mph_tasks.stats.significance import ChanceRelation, RankRange

MISSING = "–"
BITS_DECIMALS = 3
RULE_LABEL = "best rule"
CHANCE_LABEL = "chance"
AT_CHANCE = "no better than chance"
CHANCE_RELATION_LABELS = {
    ChanceRelation.NOT_ABOVE: AT_CHANCE,
    ChanceRelation.UNCLEAR: "cannot tell from chance",
}


class IntervalCell(str):
    """The text of a value and its interval. A page shows the parts in different sizes."""

    value: str
    bounds: str
    remark: str

    def __new__(cls, value: str, low: str, high: str, remark: str = "") -> IntervalCell:
        """Equal bounds are omitted: the value is exact, or the items show no variance to estimate from."""
        bounds = "" if low == high else f"({low}, {high})"
        cell = super().__new__(cls, " ".join(filter(None, [value, bounds, remark])))
        cell.value = value
        cell.bounds = bounds
        cell.remark = remark
        return cell


class LinkCell(str):
    """A text that a page links to the viewer, filtered to one task and optionally to one stratum."""

    comparison_key: str
    stratum: Stratum | None

    def __new__(cls, text: str, comparison_key: str, stratum: Stratum | None = None) -> LinkCell:
        cell = super().__new__(cls, text)
        cell.comparison_key = comparison_key
        cell.stratum = stratum
        return cell


class HeatMapCell(str):
    intensity: float  # from 0 to 1

    def __new__(cls, text: str, intensity: float) -> HeatMapCell:
        cell = super().__new__(cls, text)
        cell.intensity = min(max(intensity, 0), 1)
        return cell


def format_number(value: float, decimals: int, signed: bool = False) -> str:
    return f"{value:{'+' if signed else ''}z.{decimals}f}".replace("-", "−")


def format_number_interval(estimate: Estimate, decimals: int, signed: bool = False) -> str:
    """Return only the value if the bounds are NaN, as they are for a single item."""
    value, low, high = (format_number(number, decimals, signed) for number in estimate)
    return value if math.isnan(estimate.low) else IntervalCell(value, low, high)


def format_percent(value: float, signed: bool = False) -> str:
    return format_number(100 * value, 1, signed)


def format_percent_interval(estimate: Estimate | None, signed: bool = False, remark: str = "") -> str:
    if estimate is None:
        return MISSING
    value, low, high = (format_percent(number, signed) for number in estimate)
    return IntervalCell(value, low, high, remark)


def format_sentence_interval(estimate: Estimate, unit: str) -> str:
    value, low, high = map(format_percent, estimate)
    return f"{value}{unit} (95% interval {low} to {high})"


def format_p_value(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def format_rank_range(ranks: RankRange) -> str:
    best, worst = ranks
    return str(best) if best == worst else f"{best}–{worst}"


def describe_sign(difference: Estimate, *, positive: str, negative: str, unclear: str = "unclear") -> str:
    """Return the text for the side of 0 on which the whole interval of `difference` lies."""
    if difference.low > 0:
        return positive
    return negative if difference.high < 0 else unclear


def describe_question(question: Question) -> str:
    return question.description or question.title


def join_words(words: Sequence[str]) -> str:
    """Return "a, b and c"."""
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]
