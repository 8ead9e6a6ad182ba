"""The metrics that only some tasks have besides their primary one, each with its chance level."""

from dataclasses import replace
from typing import NamedTuple

from mph_tasks.analysis.answer_table import PLAIN_ACCURACY_COLUMN
from mph_tasks.analysis.estimates import (
    PairedComparison,
    compare_accuracies,
    compare_means,
    compute_chance,
    estimate_accuracy,
    get_cluster_ids,
    get_values,
)
from mph_tasks.analysis.grouping import Rows, has_values
from mph_tasks.core.metrics import ACC, ACC_PMI, ACC_POSSIBLE, INFORMATION, Metric
from mph_tasks.stats.intervals import Estimate, estimate_mean


class SecondaryMetric(NamedTuple):
    metric: Metric
    is_accuracy: bool = True  # if false, it is in bits, and a guess scores 0

    def estimate_value(self, rows: Rows) -> Estimate:
        if self.is_accuracy:
            return estimate_accuracy(rows, self.metric.numerator)
        return estimate_mean(get_values(rows, self.metric.numerator), get_cluster_ids(rows))

    def compute_chance(self, rows: Rows) -> float:
        return compute_chance(rows) if self.is_accuracy else 0.0

    def compare_sides(self, pairs: Rows) -> PairedComparison:
        compare = compare_accuracies if self.is_accuracy else compare_means
        return compare(pairs, self.metric.numerator)


SECONDARY_METRICS = (
    SecondaryMetric(replace(ACC, numerator=PLAIN_ACCURACY_COLUMN)),
    SecondaryMetric(ACC_POSSIBLE),
    SecondaryMetric(ACC_PMI),
    SecondaryMetric(INFORMATION, is_accuracy=False),
)


def list_secondary_metrics(rows: Rows) -> list[SecondaryMetric]:
    return [secondary for secondary in SECONDARY_METRICS if has_values(rows, secondary.metric.numerator)]
