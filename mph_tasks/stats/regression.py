"""A one-sided paired test of whether a candidate is worse, and the smallest fall that it could detect."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from mph_tasks.stats.clustering import sum_by_cluster
from mph_tasks.stats.significance import Z_POWER, compute_sign_flip_tail

GRID_STEPS = 20  # in the mean magnitude of the clusters' sums, when those are not multiples of one value


class PairedFalls(NamedTuple):
    """Each array has one value for each item."""

    falls: np.ndarray  # how much worse the candidate did
    weights: np.ndarray  # the item's share of the rate; they add up to at most 1
    cluster_ids: np.ndarray

    @property
    def mean(self) -> float:
        return float(self.falls @ self.weights)

    def compute_p_value(self) -> float:
        """Return the probability of so large a fall if the sign of each cluster's is random."""
        sums = sum_by_cluster(self.falls * self.weights, self.cluster_ids)
        magnitudes = np.abs(sums[np.abs(sums) > 1e-9 * self.weights.max()])
        if not len(magnitudes):
            return 1.0
        unit = magnitudes.min()
        if magnitudes.mean() > GRID_STEPS * unit or not np.allclose(sums / unit, (sums / unit).round()):
            unit = magnitudes.mean() / GRID_STEPS  # rounding ignores the sign, so the test stays exact
        return compute_sign_flip_tail((sums / unit).round().astype(int))

    def estimate_detectable_fall(self, alpha: float) -> float:
        """Return the fall that a test at level `alpha` finds four times in five, or infinity if none is.

        It assumes the observed noise, and that the fall hits items independently.
        """
        residuals = self.weights * (self.falls - self.mean / self.weights.sum())
        sums = sum_by_cluster(residuals, self.cluster_ids)
        if 0.5 ** len(sums) > alpha:
            return math.inf
        factor = (float(special.stdtrit(len(sums) - 1, 1 - alpha)) + Z_POWER) ** 2
        # The solution of fall² = factor × (observed variance + fall × mean weight).
        half_slope = factor * float(self.weights @ self.weights / self.weights.sum()) / 2
        return half_slope + math.sqrt(half_slope**2 + factor * float(sums @ sums))

    def has_enough_clusters(self, alpha: float) -> bool:
        """Return whether a test at level `alpha` can be significant, with one cluster to spare.

        Kish's effective count is used, because small clusters cannot outweigh a few large ones.
        """
        cluster_weights = np.bincount(self.cluster_ids, self.weights)
        return bool(0.5 ** (cluster_weights.sum() ** 2 / (cluster_weights @ cluster_weights) - 1) <= alpha)

    def remove_clusters(self) -> PairedFalls:
        return self._replace(cluster_ids=np.arange(len(self.falls)))
