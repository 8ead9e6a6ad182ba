"""Statistics of rows of the answer table. `rows` has one row for each item; `pairs` is from `pair_rows`."""

from typing import NamedTuple

import numpy as np

from mph_tasks.analysis.grouping import PAIR_SUFFIX, Rows
from mph_tasks.analysis.question_lookup import get_primary_metric
from mph_tasks.core.measures import Measure
from mph_tasks.results.schema import TaskRecord
from mph_tasks.stats import intervals
from mph_tasks.stats.intervals import Estimate
from mph_tasks.stats.significance import (
    ChanceRelation,
    compare_with_chance,
    compute_sign_flip_p_value,
    compute_t_test_p_value,
)


class PairedComparison(NamedTuple):
    item_count: int
    first_mean: float
    second_mean: float
    difference: Estimate  # the first minus the second
    p_value: float


def get_values(rows: Rows, column: str) -> np.ndarray:
    return np.asarray(rows[column], float)


def get_cluster_ids(rows: Rows) -> np.ndarray:
    return np.asarray(rows["cluster"])


def count_items(rows: Rows) -> int:
    return len(rows["cluster"])


def compute_chance(rows: Rows) -> float:
    return float(rows["chance"].mean())


def estimate_accuracy(rows: Rows, column: str = "correct") -> Estimate:
    return intervals.estimate_accuracy(get_values(rows, column), get_cluster_ids(rows))


def estimate_total_accuracy(record: TaskRecord) -> Estimate:
    """Estimate the primary metric from the stored totals alone. Their errors are clustered."""
    skipped_fraction = record.get_total("unasked") if "unasked" in record.totals else 0
    metric = get_primary_metric(record)
    return intervals.estimate_fraction(*record.totals[metric.name], record.count * (1 - skipped_fraction))


def get_chance_relation(rows: Rows) -> ChanceRelation:
    return compare_with_chance(estimate_accuracy(rows), compute_chance(rows))


def exceeds_chance(rows: Rows) -> bool:
    return get_chance_relation(rows) is ChanceRelation.ABOVE


def estimate_gold_prob(rows: Rows) -> Estimate | None:
    """Return None for answers without scores."""
    probabilities = get_values(rows, "gold_prob")
    if np.isnan(probabilities).any():
        return None
    return intervals.estimate_mean_fraction(probabilities, get_cluster_ids(rows))


def estimate_lift(rows: Rows) -> Estimate:
    return intervals.estimate_accuracy_difference(get_values(rows, "lift"), get_cluster_ids(rows))


def estimate_slope(rows: Rows, column: str, measure: Measure) -> Estimate | None:
    return intervals.estimate_slope(
        get_values(rows, measure.column), get_values(rows, column), get_cluster_ids(rows)
    )


def estimate_difference(pairs: Rows, column: str = "correct") -> Estimate:
    """Return the first side's accuracy minus the second's."""
    first, second = _get_sides(pairs, column)
    return intervals.estimate_accuracy_difference(first - second, get_cluster_ids(pairs))


def compare_accuracies(pairs: Rows, column: str = "correct") -> PairedComparison:
    """`pairs` needs the column `prompt_count`."""
    first, second = _get_sides(pairs, column)
    count_differences = (first - second) * get_values(pairs, "prompt_count")
    p_value = compute_sign_flip_p_value(count_differences, get_cluster_ids(pairs))
    return PairedComparison(
        len(first), first.mean(), second.mean(), estimate_difference(pairs, column), p_value
    )


def compare_means(pairs: Rows, column: str) -> PairedComparison:
    first, second = _get_sides(pairs, column)
    difference = intervals.estimate_mean(first - second, get_cluster_ids(pairs))
    p_value = compute_t_test_p_value(first - second, get_cluster_ids(pairs))
    return PairedComparison(len(first), first.mean(), second.mean(), difference, p_value)


def _get_sides(pairs: Rows, column: str) -> tuple[np.ndarray, np.ndarray]:
    return get_values(pairs, column), get_values(pairs, column + PAIR_SUFFIX)
