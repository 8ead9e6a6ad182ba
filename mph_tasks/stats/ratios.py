"""Ratios of two sums, with clustered standard errors. Every metric in lm-eval's table is such a ratio."""

import math
from typing import NamedTuple

import numpy as np

from mph_tasks.stats.clustering import ClusterIds, compute_se_inflation


class MetricValue(NamedTuple):
    value: float
    standard_error: float | None  # None for a single item


def compute_ratio(
    numerators: np.ndarray, denominators: np.ndarray, cluster_ids: ClusterIds = None
) -> MetricValue:
    """Return the ratio of the two sums, with its linearized error. It is NaN if all `denominators` are 0."""
    if not denominators.any() or np.isnan(numerators).any():
        return MetricValue(math.nan, None)
    value = float(numerators.sum() / denominators.sum())
    count = len(numerators)
    if count < 2:
        return MetricValue(value, None)
    residuals = numerators - value * denominators
    numerator_error = np.linalg.norm(residuals) * math.sqrt(count / (count - 1))
    numerator_error *= compute_se_inflation(residuals, cluster_ids)
    return MetricValue(value, float(numerator_error / denominators.sum()))


def compute_auroc_components(scores: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Return a value for each item, whose mean is the AUROC and whose standard error is DeLong's."""
    if is_positive.all() or not is_positive.any():
        return np.full(len(scores), math.nan)
    placements = np.empty(len(scores))
    placements[is_positive] = _compute_fraction_below(scores[is_positive], scores[~is_positive])
    placements[~is_positive] = 1 - _compute_fraction_below(scores[~is_positive], scores[is_positive])
    auroc = placements[is_positive].mean()
    class_fractions = np.where(is_positive, is_positive.mean(), 1 - is_positive.mean())
    return auroc + (placements - auroc) / class_fractions


def _compute_fraction_below(scores: np.ndarray, other_scores: np.ndarray) -> np.ndarray:
    """Return the fraction of `other_scores` that is below each of `scores`. A tie counts as half."""
    ordered = np.sort(other_scores)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2 / len(ordered)
