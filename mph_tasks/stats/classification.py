"""Macro-F1, and agreement between raters."""

import numpy as np

from mph_tasks.stats.clustering import compute_t_critical
from mph_tasks.stats.intervals import Estimate


def count_confusions(
    labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray | None = None
) -> np.ndarray:
    """Return the counts of true positives, labels and predictions. The axes are group, class and count."""
    group_ids = np.zeros(len(labels), int) if groups is None else np.unique(groups, return_inverse=True)[1]
    counts = np.zeros((group_ids.max() + 1, max(labels.max(), predictions.max()) + 1, 3))
    np.add.at(counts[..., 0], (group_ids, labels), labels == predictions)
    np.add.at(counts[..., 1], (group_ids, labels), 1)
    np.add.at(counts[..., 2], (group_ids, predictions), 1)
    return counts


def compute_macro_f1(counts: np.ndarray) -> np.ndarray:
    """Return the mean F1 of the classes that occur in `counts`, which is from `count_confusions`."""
    class_sizes = counts[..., 1] + counts[..., 2]
    f1_scores = 2 * counts[..., 0] / np.maximum(class_sizes, 1)
    return f1_scores.sum(-1) / np.maximum((class_sizes > 0).sum(-1), 1)


def estimate_macro_f1(counts: np.ndarray, baseline_counts: np.ndarray | None = None) -> Estimate:
    """Return the macro-F1, minus that of any `baseline_counts`, with a jackknife interval over the groups."""
    value = compute_macro_f1(counts.sum(0))
    jackknife_values = compute_macro_f1(counts.sum(0) - counts)
    if baseline_counts is not None:
        value = value - compute_macro_f1(baseline_counts.sum(0))
        jackknife_values = jackknife_values - compute_macro_f1(baseline_counts.sum(0) - baseline_counts)
    half_width = 1.0
    if degrees_of_freedom := len(counts) - 1:
        error = float(degrees_of_freedom * jackknife_values.var()) ** 0.5
        half_width = compute_t_critical(degrees_of_freedom) * error
    minimum = 0.0 if baseline_counts is None else -1.0
    return Estimate.from_half_width(float(value), half_width).clip_bounds(minimum, 1.0)


def compute_fleiss_kappa(counts: np.ndarray) -> float | None:
    """`counts` has the number of raters, by item and category. Items with one rater are ignored.

    Return None if fewer than two categories were chosen.
    """
    counts = counts[counts.sum(1) > 1]
    if np.count_nonzero(counts.sum(0)) < 2:
        return None
    rater_counts = counts.sum(1)
    observed_agreement = ((counts * (counts - 1)).sum(1) / (rater_counts * (rater_counts - 1))).mean()
    expected_agreement = ((counts / rater_counts[:, None]).mean(0) ** 2).sum()
    return float((observed_agreement - expected_agreement) / (1 - expected_agreement))
