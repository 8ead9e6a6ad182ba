"""Corrects standard errors for clusters: items that were cut from one source are not independent."""

import numpy as np

ALPHA = 0.05  # the significance level of every test and interval
Z_CRITICAL = 1.959963984540054  # the normal quantile at 1 - ALPHA / 2
type ClusterIds = np.ndarray | None  # a non-negative integer for each item; None if all are independent


def sum_by_cluster(values: np.ndarray, cluster_ids: ClusterIds) -> np.ndarray:
    """Return the sum of `values` in each cluster. With a single cluster, return `values` unchanged."""
    if cluster_ids is None:
        return values
    is_present = np.bincount(cluster_ids) > 0
    return np.bincount(cluster_ids, values)[is_present] if 1 < is_present.sum() < len(values) else values


def compute_se_inflation(residuals: np.ndarray, cluster_ids: ClusterIds) -> float:
    """Return the factor, at least 1, by which clustering inflates the standard error.

    It is the square root of the design effect, with Student's correction for the number of clusters.
    """
    cluster_sums = sum_by_cluster(residuals, cluster_ids)
    cluster_count = len(cluster_sums)
    if cluster_count == len(residuals):
        return 1.0
    sum_of_squares = float(residuals @ residuals)
    # Identical outcomes get the design effect that one exception would give them, so that a perfect score
    # has no lower bound below that of a worse one.
    design_effect = 1.0
    if sum_of_squares:
        design_effect = (
            float(cluster_sums @ cluster_sums) / sum_of_squares * cluster_count / (cluster_count - 1)
        )
    return max(design_effect**0.5 * compute_t_critical(cluster_count - 1) / Z_CRITICAL, 1.0)


def compute_t_critical(degrees_of_freedom: float) -> float:
    """Return the two-sided critical value of Student's t distribution."""
    from scipy import special  # listing the tasks imports this module, and the wheel's build hook lacks scipy

    return float(special.stdtrit(degrees_of_freedom, 1 - ALPHA / 2))
