"""Two-sided tests of paired differences, and the ranks and sample sizes that follow from them."""

import math
from enum import Enum, auto

import numpy as np
from scipy import special

from mph_tasks.stats.clustering import ALPHA, Z_CRITICAL, ClusterIds, compute_t_critical, sum_by_cluster
from mph_tasks.stats.intervals import Estimate, estimate_mean

Z_POWER = 0.84  # the normal quantile for a power of 80%
MIN_DETECTABLE_DIFFERENCE = 0.01
type RankRange = tuple[int, int]  # the best rank and the worst
CHANCE_MARGIN = 0.05  # a score is no better than chance only if its interval ends within this much of it


class ChanceRelation(Enum):
    ABOVE = auto()
    NOT_ABOVE = auto()
    UNCLEAR = auto()


def compare_with_chance(score: Estimate, chance: float) -> ChanceRelation:
    if score.low > chance:
        return ChanceRelation.ABOVE
    return ChanceRelation.NOT_ABOVE if score.high <= chance + CHANCE_MARGIN else ChanceRelation.UNCLEAR


def compute_t_test_p_value(differences: np.ndarray, cluster_ids: ClusterIds = None) -> float:
    """Test that the mean is 0. The result is below ALPHA exactly if `estimate_mean` excludes 0."""
    mean, _, high = estimate_mean(differences, cluster_ids)
    if len(differences) < 2 or not mean:
        return 1.0
    degrees_of_freedom = len(differences) - 1
    error = (high - mean) / compute_t_critical(degrees_of_freedom)
    return 2 * float(special.stdtr(degrees_of_freedom, -abs(mean) / error)) if error else 0.0


def compute_sign_flip_p_value(differences: np.ndarray, cluster_ids: ClusterIds = None) -> float:
    """Test integer `differences` exactly, over all sign flips of clusters. For ±1, it is McNemar's test."""
    sums = sum_by_cluster(differences, cluster_ids).round().astype(int)
    return min(2 * compute_sign_flip_tail(sums if sums.sum() > 0 else -sums), 1.0)


def compute_sign_flip_tail(values: np.ndarray) -> float:
    """Return the probability that the integers `values`, with random signs, add up to their sum or more."""
    probabilities = np.zeros(1 - values[values < 0].sum())  # of each sum of the magnitudes with a minus sign
    probabilities[0] = 1
    for magnitude in np.abs(values[values != 0]).tolist():
        probabilities /= 2
        probabilities[magnitude:] += probabilities[:-magnitude].copy()
    return min(float(probabilities.sum()), 1.0)


def compute_win_matrix(correct: np.ndarray, cluster_ids: ClusterIds = None) -> np.ndarray:
    """Return a matrix whose [i, j] is true if model i is significantly better than model j.

    `correct` is 0 or 1, by model and item. The test is McNemar's exact one. If items share clusters, a
    paired t test over the clusters must be significant too.
    """
    win_counts = (correct @ (1 - correct).T).round().astype(int)
    p_values = 2 * special.bdtr(win_counts.T, win_counts + win_counts.T, 0.5)
    is_better = (win_counts > win_counts.T) & (p_values < ALPHA)
    cluster_sums = np.array([sum_by_cluster(row, cluster_ids) for row in correct])
    if cluster_sums.shape == correct.shape:
        return is_better
    cluster_sizes = sum_by_cluster(np.ones(correct.shape[1]), cluster_ids)
    residuals = cluster_sums - np.outer(correct.mean(1), cluster_sizes)
    cluster_count = len(cluster_sizes)
    products = residuals @ residuals.T
    squared_distances = np.diag(products)[:, None] + np.diag(products) - 2 * products
    errors = np.sqrt(np.maximum(squared_distances * cluster_count / (cluster_count - 1), 0))
    return is_better & (win_counts - win_counts.T > compute_t_critical(cluster_count - 1) * errors)


def compute_rank_ranges(win_matrix: np.ndarray) -> list[RankRange]:
    """Return the range of ranks that is consistent with `win_matrix`, for each model."""
    best_ranks = 1 + win_matrix.sum(0)
    worst_ranks = len(win_matrix) - win_matrix.sum(1)
    return list(zip(best_ranks.tolist(), worst_ranks.tolist(), strict=True))


def estimate_required_items(difference: Estimate, item_count: int) -> int:
    """Return how many items would detect `difference`, measured on `item_count` items, with 80% power.

    The result has two significant digits, and is at least twice `item_count`.
    """
    error = (difference.high - difference.low) / 2 / Z_CRITICAL
    effect = max(abs(difference.value), MIN_DETECTABLE_DIFFERENCE)
    required_count = max(item_count * ((Z_CRITICAL + Z_POWER) * error / effect) ** 2, 2 * item_count)
    return int(round(required_count, 1 - int(math.log10(required_count))))
