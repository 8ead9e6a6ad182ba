import numpy as np

from mph_tasks.core.measures import BinnedMeasure


def test_value_below_first_bin_has_own_stratum():
    measure = BinnedMeasure("size", "size", "the size", lower_bounds=(3, 5, 6))
    levels = measure.compute_levels(np.array([1.0, 3, 4, 5, 9]))
    assert list(map(measure.format_label, levels)) == ["1", "3–4", "3–4", "5", "6+"]
