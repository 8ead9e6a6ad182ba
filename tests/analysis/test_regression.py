"""Seeded simulations of the gate of `mph compare`."""

from itertools import product

import numpy as np
import pytest
import scipy.stats
from support.built_in import STANDARD_TASKS, TASKS
from support.runs import generate_evaluation

from mph_tasks.analysis.regression import check_regression
from mph_tasks.stats.regression import PairedFalls
from mph_tasks.stats.significance import compute_sign_flip_tail

pytestmark = pytest.mark.usefixtures("release")


class SimulatedModel:
    """The real items and clusters of `answers`, with outcomes that are correlated within a cluster."""

    def __init__(self, answers, rng):
        cluster_accuracies = rng.beta(12, 6, answers["cluster"].max() + 1)
        is_correct = rng.random(len(answers)) < cluster_accuracies[answers["cluster"]]
        picks = np.where(is_correct, answers["gold"], answers["gold"] == 0)
        self.choice_answers = answers.assign(correct=is_correct.astype(float), pick=picks)
        self.text_answers = answers.iloc[:0]
        self.results = []
        self.user_subsets = frozenset()


@pytest.mark.parametrize(
    ("tasks", "trial_count"),
    [([TASKS["mph_ar_ubuntu5"]], 300), ([TASKS["mph_speak_channels"]], 300), (STANDARD_TASKS, 120)],
    ids=["one task", "speak", "suite"],
)
def test_equal_models_rarely_fail(tasks, trial_count):
    answers = generate_evaluation("a", tasks, 0).choice_answers
    rng = np.random.default_rng(0)
    failure_count = sum(
        check_regression(SimulatedModel(answers, rng), SimulatedModel(answers, rng), None).is_worse
        for _ in range(trial_count)
    )
    assert failure_count <= 0.05 * trial_count


@pytest.mark.parametrize(
    ("item_count", "cluster_size", "noise"), [(30, 1, 0), (300, 1, 0.1), (600, 20, 0.05)]
)
def test_detectable_fall_is_detected_about_four_times_in_five(item_count, cluster_size, noise):
    rng = np.random.default_rng(0)

    def draw_falls(true_fall):
        probabilities = [noise, 1 - 2 * noise - true_fall, noise + true_fall]
        falls = rng.choice([-1.0, 0.0, 1.0], item_count, p=probabilities)
        return PairedFalls(falls, np.full(item_count, 1 / item_count), np.arange(item_count) // cluster_size)

    alpha = 0.05 / 3
    fall = np.median([draw_falls(0).estimate_detectable_fall(alpha) for _ in range(50)])
    assert 0.7 < np.mean([draw_falls(fall).compute_p_value() <= alpha for _ in range(400)]) < 0.95


def test_p_value_of_independent_items_is_binomial():
    falls = np.array([1.0] * 12 + [-1.0] * 4 + [0.0] * 30)
    p_value = PairedFalls(falls, np.full(46, 1 / 46), np.arange(46)).compute_p_value()
    assert p_value == pytest.approx(scipy.stats.binomtest(12, 16, alternative="greater").pvalue)


@pytest.mark.parametrize("seed", range(10))
def test_sign_flip_tail_equals_enumeration(seed):
    values = np.random.default_rng(seed).integers(-6, 9, 9)
    sums = np.array(list(product([-1, 1], repeat=9))) @ values
    assert compute_sign_flip_tail(values) == pytest.approx((sums >= values.sum()).mean())
