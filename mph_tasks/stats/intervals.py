"""95% confidence intervals. Each array has one value for each item."""

from typing import NamedTuple

import numpy as np

from mph_tasks.stats.clustering import Z_CRITICAL, ClusterIds, compute_se_inflation, compute_t_critical
from mph_tasks.stats.ratios import compute_ratio

MIN_STANDARD_ERROR = 1e-9  # a smaller one is rounding error on identical values
MIN_SLOPE_ITEMS = 10
MAX_LEVERAGE = 0.999  # above it, one item alone determines a slope


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def from_exact(cls, value: float) -> Estimate:
        return cls(value, value, value)

    @classmethod
    def from_half_width(cls, value: float, half_width: float) -> Estimate:
        return cls(value, value - half_width, value + half_width)

    def clip_bounds(self, minimum: float, maximum: float) -> Estimate:
        return Estimate(self.value, max(self.low, minimum), min(self.high, maximum))


def compute_wilson_interval(fraction: float, count: float) -> Estimate:
    z = Z_CRITICAL
    center = (fraction + z**2 / (2 * count)) / (1 + z**2 / count)
    half_width = z * (fraction * (1 - fraction) / count + z**2 / (4 * count**2)) ** 0.5 / (1 + z**2 / count)
    return Estimate(fraction, center - half_width, center + half_width).clip_bounds(0.0, 1.0)


def estimate_accuracy(correct: np.ndarray, cluster_ids: ClusterIds = None) -> Estimate:
    """Return Wilson's interval. If `correct` holds means over prompts, it uses the effective sample size."""
    accuracy = float(correct.mean())
    count = len(correct)
    binary_variance = accuracy * (1 - accuracy)
    # One pseudo-item of maximal variance keeps a few equal means from giving a zero-width interval.
    variance = (count * float(correct.var()) + binary_variance) / (count + 1)
    effective_count = count * binary_variance / variance if binary_variance else count
    se_inflation = compute_se_inflation(correct - accuracy, cluster_ids)
    return compute_wilson_interval(accuracy, effective_count / se_inflation**2)


def estimate_accuracy_difference(differences: np.ndarray, cluster_ids: ClusterIds = None) -> Estimate:
    """Return the mean of paired `differences`, with Agresti and Min's adjustment by two pseudo-pairs."""
    count = len(differences) + 2
    center = float(differences.sum()) / count
    half_width = Z_CRITICAL * (((float((differences**2).sum()) + 1) / count - center**2) / count) ** 0.5
    half_width *= compute_se_inflation(differences - differences.mean(), cluster_ids)
    return Estimate(float(differences.mean()), center - half_width, center + half_width).clip_bounds(
        -1.0, 1.0
    )


def estimate_ratio(
    numerators: np.ndarray, denominators: np.ndarray, cluster_ids: ClusterIds = None
) -> Estimate:
    """Return the ratio of the two sums, with Student's interval. For one item, the bounds are NaN."""
    value, error = compute_ratio(numerators, denominators, cluster_ids)
    half_width = np.nan if error is None else compute_t_critical(len(numerators) - 1) * error
    return Estimate.from_half_width(value, half_width)


def estimate_mean(values: np.ndarray, cluster_ids: ClusterIds = None) -> Estimate:
    """Return the mean, with Student's interval. For one item, the bounds are NaN."""
    return estimate_ratio(values, np.ones(len(values)), cluster_ids)


def estimate_mean_fraction(values: np.ndarray, cluster_ids: ClusterIds = None) -> Estimate:
    """Like `estimate_mean`, with the bounds clipped to [0, 1]."""
    mean = estimate_mean(values, cluster_ids)
    return mean.clip_bounds(0.0, 1.0) if len(values) > 1 else Estimate(mean.value, 0.0, 1.0)


def estimate_weighted_rate(
    is_event: np.ndarray, weights: np.ndarray, cluster_ids: ClusterIds = None
) -> Estimate:
    """Return the share of `weights` where `is_event` holds, with Wilson's interval at the effective size."""
    rate, error = compute_ratio(weights * is_event, weights, cluster_ids)
    if is_event[weights > 0].all() or not rate:  # identical outcomes, which have no sample variance
        return compute_wilson_interval(rate, float(weights.sum() ** 2 / (weights @ weights)))  # Kish's size
    return estimate_fraction(rate, error, len(weights))


def estimate_fraction(fraction: float, standard_error: float | None, count: float) -> Estimate:
    """Return Wilson's interval for `count` items, or for as few as would give `standard_error`."""
    if standard_error and standard_error > MIN_STANDARD_ERROR and 0 < fraction < 1:
        count = min(fraction * (1 - fraction) / standard_error**2, count)
    return compute_wilson_interval(fraction, count)


def bound_standard_error(
    value: float, standard_error: float, count: int, value_range: tuple[float, float]
) -> float:
    """Return a positive error, such that `value` ± twice that does not pass both ends of `value_range`."""
    minimum, maximum = value_range
    if standard_error < MIN_STANDARD_ERROR:
        standard_error = (compute_min_variance(count) / count) ** 0.5
    return min(standard_error, max(value - minimum, maximum - value) / 2)


def compute_min_variance(count: int) -> float:
    """Return the variance of `count` identical binary outcomes, after adding two of each outcome."""
    minority_fraction = 2 / (count + 4)
    return minority_fraction * (1 - minority_fraction)


def estimate_slope(x: np.ndarray, y: np.ndarray, cluster_ids: ClusterIds = None) -> Estimate | None:
    """Return the least-squares slope of the accuracies `y`, or None if the items cannot determine one.

    The errors are HC3, because the variance differs by stratum.
    """
    centered = x - x.mean()
    sum_of_squares = float((centered**2).sum())
    if len(x) < MIN_SLOPE_ITEMS or not sum_of_squares > 1e-9:
        return None
    slope = float(centered @ y) / sum_of_squares
    leverage = 1 / len(x) + centered**2 / sum_of_squares
    if leverage.max() > MAX_LEVERAGE:
        return None
    influences = centered * ((y - y.mean() - slope * centered) / (1 - leverage))
    error = float(np.linalg.norm(influences)) / sum_of_squares * compute_se_inflation(influences, cluster_ids)
    min_error = (compute_min_variance(len(x)) / sum_of_squares) ** 0.5
    return Estimate.from_half_width(slope, compute_t_critical(len(x) - 2) * max(error, min_error))
