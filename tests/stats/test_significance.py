import itertools

import numpy as np
import pytest
import scipy.stats

from mph_tasks.stats.intervals import Estimate, estimate_accuracy_difference
from mph_tasks.stats.significance import (
    compute_rank_ranges,
    compute_sign_flip_p_value,
    compute_t_test_p_value,
    compute_win_matrix,
    estimate_required_items,
)


def test_sign_flip_equals_mcnemar_for_single_prompt():
    differences = np.repeat([1.0, -1.0, 0.0], [16, 6, 100])
    assert compute_sign_flip_p_value(differences) == pytest.approx(scipy.stats.binomtest(6, 22).pvalue)
    assert compute_sign_flip_p_value(np.zeros(5)) == 1


def test_sign_flip_equals_enumeration():
    differences = np.array([3, 2, 2, -1, 1, 0, 3, -2, 1])
    sums = np.abs(np.array(list(itertools.product([1, -1], repeat=9))) @ differences)
    assert compute_sign_flip_p_value(differences) == pytest.approx((sums >= differences.sum()).mean())


def test_t_test_equals_scipy():
    values = np.random.default_rng(0).normal(0.2, 1, 40)
    assert compute_t_test_p_value(values) == pytest.approx(scipy.stats.ttest_1samp(values, 0).pvalue)


def test_rank_ranges_follow_exact_tests():
    accuracies = np.array([[0.9], [0.6], [0.6], [0.2]])
    correct = (np.random.default_rng(0).random((4, 300)) < accuracies).astype(float)
    win_matrix = compute_win_matrix(correct)
    for first, second in itertools.product(range(4), repeat=2):
        differences = correct[first] - correct[second]
        assert win_matrix[first, second] == (
            differences.sum() > 0 and compute_sign_flip_p_value(differences) < 0.05
        )
    assert compute_rank_ranges(win_matrix) == [(1, 1), (2, 3), (2, 3), (4, 4)]


def test_required_items_give_80_percent_power():
    rng = np.random.default_rng(0)

    def simulate_difference(item_count):
        return estimate_accuracy_difference(
            (rng.random(item_count) < 0.6) * 1.0 - (rng.random(item_count) < 0.55)
        )

    half_width = np.mean([(high - low) / 2 for _, low, high in map(simulate_difference, [200] * 50)])
    required_count = estimate_required_items(Estimate.from_half_width(0.05, half_width), 200)
    assert np.mean([simulate_difference(required_count).low > 0 for _ in range(1000)]) == pytest.approx(
        0.8, abs=0.05
    )
