"""The metrics, each of which aggregates one or two answer columns."""

import math
from dataclasses import dataclass
from typing import override

import numpy as np

from mph_tasks.core.scores import MAX_EXPONENT
from mph_tasks.stats.clustering import ClusterIds
from mph_tasks.stats.intervals import bound_standard_error
from mph_tasks.stats.ratios import MetricValue, compute_auroc_components, compute_ratio

FRACTION_RANGE = (0.0, 1.0)


@dataclass(frozen=True)
class Metric:
    """The ratio of the sums of two columns, or the mean of `numerator` if `denominator` is None."""

    name: str
    numerator: str
    denominator: str | None = None
    is_exponential: bool = False  # the metric is the exponential of that ratio
    higher_is_better: bool = True
    is_stratified: bool = False  # lm-eval also reports it for each stratum
    value_range: tuple[float, float] | None = FRACTION_RANGE  # None if it is unbounded

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.numerator, self.denominator) if self.denominator else (self.numerator,)

    def aggregate(
        self,
        numerators: np.ndarray,
        denominators: np.ndarray | None = None,
        *,
        cluster_ids: ClusterIds = None,
    ) -> MetricValue:
        if denominators is None:
            denominators = np.ones(len(numerators))
        ratio, standard_error = compute_ratio(numerators, denominators, cluster_ids)
        if not self.is_exponential:
            return self._bound_error(MetricValue(ratio, standard_error), int(np.count_nonzero(denominators)))
        value = math.exp(min(ratio, MAX_EXPONENT))
        return MetricValue(value, None if standard_error is None else value * standard_error)

    def _bound_error(self, metric_value: MetricValue, count: int) -> MetricValue:
        value, standard_error = metric_value
        if standard_error is None or not self.value_range:
            return metric_value
        return MetricValue(value, bound_standard_error(value, standard_error, count, self.value_range))


class AreaUnderCurve(Metric):
    """The AUROC. The column `numerator` holds the scores, and `denominator` the labels, 0 or 1."""

    @override
    def aggregate(
        self,
        numerators: np.ndarray,
        denominators: np.ndarray | None = None,
        *,
        cluster_ids: ClusterIds = None,
    ) -> MetricValue:
        components = compute_auroc_components(numerators, np.asarray(denominators) == 1)
        auroc = compute_ratio(components, np.ones(len(numerators)), cluster_ids)
        return self._bound_error(auroc, len(numerators))


ACC = Metric("acc", "correct", is_stratified=True)
CHOICE_METRICS = (ACC, Metric("lift", "lift", value_range=(-1.0, 1.0)))
ACC_POSSIBLE = Metric("acc_possible", "correct_possible")
ACC_PMI = Metric("acc_pmi", "correct_by_pmi")
INFORMATION = Metric("information", "information", value_range=None)
ACC_SUM = Metric("acc_sum", "correct_by_sum")
# The metrics that are 0 or 1 for an item, by name.
ACCURACY_METRICS = {metric.name: metric for metric in (ACC, ACC_SUM, ACC_POSSIBLE, ACC_PMI)}
SCORE_METRICS = (ACC_SUM, Metric("gold_prob", "gold_prob"), INFORMATION)
BINARY_METRICS = (
    Metric("interruptions", "false_yes", denominator="is_no", higher_is_better=False),
    Metric("misses", "false_no", denominator="is_yes", higher_is_better=False),
)
AUROC = AreaUnderCurve("auroc", "log_odds", denominator="is_yes")
UNPARSED = Metric("unparsed", "unparsed", higher_is_better=False)
ROTATION_METRICS = (Metric("same_person", "same_person"),)
TEXT_METRICS = (
    Metric(
        "perplexity",
        "nats",
        denominator="tokens",
        is_exponential=True,
        higher_is_better=False,
        is_stratified=True,
        value_range=None,
    ),
    Metric("bits_per_byte", "bits", "bytes", higher_is_better=False, is_stratified=True, value_range=None),
)
ALL_METRICS = (
    *CHOICE_METRICS,
    *SCORE_METRICS,
    ACC_POSSIBLE,
    ACC_PMI,
    *BINARY_METRICS,
    AUROC,
    UNPARSED,
    *ROTATION_METRICS,
    *TEXT_METRICS,
)
