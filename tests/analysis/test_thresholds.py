import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.built_in import TASKS, merge_model_runs
from support.runs import generate_evaluation
from support.tiny_models import evaluate_tasks, list_samples

from mph_tasks.analysis.thresholds import calibrate_threshold, estimate_auroc, estimate_error_rates
from mph_tasks.leaderboard.validation import validate_totals
from mph_tasks.results.lm_eval_output import convert_to_run
from mph_tasks.stats.ratios import compute_ratio

pytestmark = pytest.mark.usefixtures("release")


@pytest.fixture(scope="module")
def answers(release):
    return generate_evaluation("a", [TASKS["mph_speak_channels"]], 2).answers


@pytest.mark.parametrize("max_rate", [0.01, 0.05])
def test_threshold_keeps_rate_on_held_out_sources(answers, max_rate):
    predictions = calibrate_threshold(answers, max_rate).predictions
    assert np.average(answers["is_no"] * predictions, weights=answers["weight"]) == pytest.approx(
        max_rate, abs=0.01
    )


def test_always_yes_has_only_interruptions(answers):
    rates = estimate_error_rates(answers, np.ones(len(answers), bool))
    assert rates.misses.value == 0
    assert rates.interruptions.value == pytest.approx(np.average(answers["is_no"], weights=answers["weight"]))


def test_perfect_auroc_keeps_an_interval():
    auroc = estimate_auroc(generate_evaluation("a", [TASKS["mph_speak_channels"]], 15, size=28).answers)
    assert auroc.low < 0.9 < auroc.value == 1


def test_auroc_equals_scikit_learn(answers):
    assert estimate_auroc(answers).value == pytest.approx(
        roc_auc_score(answers["is_yes"], answers["log_odds"])
    )


def test_lm_eval_totals_are_clustered_and_follow_from_samples(lm):
    results = evaluate_tasks(lm, "mph_speak_channels", limit=72)
    totals = results["results"]["mph_speak_channels"]
    samples = list_samples(results)
    log_odds = np.array(
        [yes["logprob"] - no["logprob"] for sample in samples for yes, no in sample["filtered_resps"]]
    )
    is_yes = np.array([sample["target"] == 0 for sample in samples])
    assert [totals[f"{name},none"] for name in ("auroc", "interruptions", "misses")] == pytest.approx(
        [roc_auc_score(is_yes, log_odds), np.mean(log_odds[~is_yes] > 0), np.mean(log_odds[is_yes] <= 0)]
    )
    stretch_ids = np.unique([sample["doc"]["row"] for sample in samples], return_inverse=True)[1]
    correct = ((log_odds > 0) == is_yes).astype(float)
    assert totals["acc_stderr,none"] == pytest.approx(
        compute_ratio(correct, np.ones(72), stretch_ids).standard_error
    )
    assert "acc_when_unnamed,none" in totals
    validate_totals(merge_model_runs(convert_to_run(results, results["samples"].get)))
