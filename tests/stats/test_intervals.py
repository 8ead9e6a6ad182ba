import numpy as np
import pytest
import scipy.stats

from mph_tasks.core.metrics import ACC
from mph_tasks.stats.intervals import (
    estimate_accuracy,
    estimate_accuracy_difference,
    estimate_mean_fraction,
    estimate_slope,
    estimate_weighted_rate,
)
from mph_tasks.stats.significance import compute_sign_flip_p_value


def sample_correlated_answers(rng, prompt_count, item_count):
    """All prompts find the same items hard. The true accuracy is 0.6."""
    return (rng.random((prompt_count, item_count)) < rng.beta(0.6, 0.4, item_count)).astype(float)


def simulate_accuracy(rng, prompt_count, item_count):
    return estimate_accuracy(sample_correlated_answers(rng, prompt_count, item_count).mean(0))


def simulate_gold_prob(rng, prompt_count, item_count):
    return estimate_mean_fraction(rng.beta(1, 3, (prompt_count, item_count)).mean(0))


def simulate_difference(rng, prompt_count, item_count):
    answers = sample_correlated_answers(rng, 2 * prompt_count, item_count)
    first, second = answers.reshape(2, prompt_count, item_count)
    return estimate_accuracy_difference((first - second * (rng.random(item_count) < 0.9)).mean(0))


def simulate_slope(rng, prompt_count, item_count):
    degree = rng.choice([1, 2, 3, 4], item_count, p=[0.16, 0.45, 0.3, 0.09])
    correct = rng.random((prompt_count, item_count)) < 0.7 - 0.1 * degree + rng.uniform(-0.3, 0.3, item_count)
    return estimate_slope(degree, correct.mean(0) - (rng.random(item_count) < 0.9 - 0.14 * degree))


@pytest.mark.parametrize(("correct_count", "item_count"), [(0, 10), (1, 1), (81, 263), (15, 148), (20, 20)])
def test_single_prompt_gets_wilson_interval(correct_count, item_count):
    expected = scipy.stats.binomtest(correct_count, item_count).proportion_ci(method="wilson")
    estimate = estimate_accuracy((np.arange(item_count) < correct_count).astype(float))
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("item_count", [60, 520])
@pytest.mark.parametrize("prompt_count", [1, 3, 18])
@pytest.mark.parametrize(
    ("simulate", "true_value"),
    [
        (simulate_accuracy, 0.6),
        (simulate_gold_prob, 0.25),
        (simulate_difference, 0.06),
        (simulate_slope, 0.04),
    ],
)
def test_coverage(simulate, true_value, prompt_count, item_count):
    rng = np.random.default_rng(0)
    _, lows, highs = np.array([simulate(rng, prompt_count, item_count) for _ in range(2000)]).T
    assert ((lows <= true_value) & (true_value <= highs)).mean() == pytest.approx(0.95, abs=0.022)


def test_slope_needs_several_strata():
    assert estimate_slope(np.ones(50), np.arange(50.0)) is None
    assert estimate_slope(np.array([1.0] * 49 + [2.0]), np.arange(50.0)) is None


@pytest.mark.parametrize("cluster_count", [12, 60])
def test_coverage_with_correlated_clusters(cluster_count):
    rng = np.random.default_rng(0)
    cluster_ids = np.repeat(np.arange(cluster_count), 15)
    outcomes = []
    for _ in range(1000):
        correct = (rng.random(len(cluster_ids)) < rng.beta(3, 3, cluster_count)[cluster_ids]).astype(float)
        differences = correct - (rng.random(len(cluster_ids)) < 0.5)
        unclustered = estimate_accuracy(correct)
        clustered = estimate_accuracy(correct, cluster_ids)
        difference = estimate_accuracy_difference(differences, cluster_ids)
        outcomes.append(
            [
                unclustered.low < 0.5 < unclustered.high,
                clustered.low < 0.5 < clustered.high,
                difference.low < 0 < difference.high,
                compute_sign_flip_p_value(differences, cluster_ids) > 0.05,
            ]
        )
    unclustered_coverage, *coverages = np.mean(outcomes, 0)
    assert unclustered_coverage < 0.8
    assert coverages == pytest.approx([0.95] * 3, abs=0.03)


@pytest.mark.parametrize("true_rate", [0.01, 0.3])
@pytest.mark.parametrize("item_count", [28, 500])
def test_weighted_rate_covers_and_is_never_zero_width(true_rate, item_count):
    rng = np.random.default_rng(0)
    estimates = [
        estimate_weighted_rate(rng.random(item_count) < true_rate, rng.gamma(2, 1, item_count))
        for _ in range(2000)
    ]
    _, lows, highs = np.array(estimates).T
    assert ((lows >= 0) & (highs - lows > 0.001) & (highs <= 1)).all()
    assert 0.92 < ((lows <= true_rate) & (true_rate <= highs)).mean() < 0.99


@pytest.mark.parametrize("item_count", [2, 3, 10])
def test_standard_error_of_accuracy_is_positive_and_possible(item_count):
    rng = np.random.default_rng(0)
    for _ in range(200):
        correct = rng.integers(0, 2, item_count).astype(float)
        value, error = ACC.aggregate(correct, cluster_ids=rng.integers(0, 2, item_count))
        assert 0 < 2 * error <= max(value, 1 - value)


@pytest.mark.parametrize("cluster_count", [10, 40])
def test_perfect_score_has_highest_lower_bound(cluster_count):
    cluster_ids = np.repeat(np.arange(cluster_count), 20)
    perfect, one_error = (
        estimate_accuracy((np.arange(len(cluster_ids)) >= error_count).astype(float), cluster_ids)
        for error_count in (0, 1)
    )
    assert one_error.low < perfect.low < 1
