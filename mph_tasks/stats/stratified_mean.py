"""A weighted mean over independent samples, each of which is clustered."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from mph_tasks.stats.clustering import compute_t_critical
from mph_tasks.stats.intervals import Estimate


@dataclass(frozen=True)
class StratifiedMean:
    value: float
    residuals: dict[str, np.ndarray]  # by sample: each cluster's contribution to the error of `value`
    extra_variance: float = 0  # that `residuals` cannot show, because all outcomes were identical

    def __sub__(self, other: StratifiedMean) -> StratifiedMean:
        """Return the paired difference. Both means must be over the same items."""
        residuals = {name: values - other.residuals[name] for name, values in self.residuals.items()}
        return StratifiedMean(self.value - other.value, residuals, self.extra_variance + other.extra_variance)

    @property
    def estimate(self) -> Estimate:
        error, degrees_of_freedom = self._compute_error()
        return Estimate.from_half_width(self.value, compute_t_critical(degrees_of_freedom) * error)

    @property
    def p_value(self) -> float:
        """For the two-sided test that the mean is 0."""
        error, degrees_of_freedom = self._compute_error()
        if not error:
            return 0.0 if self.value else 1.0
        return 2 * float(special.stdtr(degrees_of_freedom, -abs(self.value) / error))

    def _compute_error(self) -> tuple[float, float]:
        """Return the standard error, and its Welch-Satterthwaite degrees of freedom."""
        counts = np.array([max(len(values), 2) for values in self.residuals.values()])
        variances = np.array([values @ values for values in self.residuals.values()]) * counts / (counts - 1)
        total_variance = float(variances.sum()) + self.extra_variance
        denominator = float((variances**2 / (counts - 1)).sum()) + self.extra_variance**2 / counts.sum()
        return total_variance**0.5, total_variance**2 / denominator if denominator else 1.0
