import numpy as np
import pytest
from lm_eval.models.huggingface import HFLM
from support.built_in import TASKS, merge_model_runs
from support.runs import create_picks, evaluate_picks
from support.tiny_models import evaluate_tasks, list_samples

from mph_tasks.analysis.ladder import ChatSize, compute_ladder_scores, find_largest_followed_size
from mph_tasks.errors import MphError
from mph_tasks.leaderboard.validation import validate_totals
from mph_tasks.report.caveats import list_warnings
from mph_tasks.results.lm_eval_output import convert_to_run

SHORT_TASK = "mph_said_ladder_short"


def test_largest_followed_size():
    def pick_in_small_chats(_, metadata):
        is_small = (np.array(metadata.measures["speakers"]) <= 5) & (
            np.array(metadata.measures["turns"]) <= 150
        )
        return create_picks(is_small, metadata)

    (scores,) = compute_ladder_scores(
        evaluate_picks([TASKS["mph_said_ladder"]], pick_in_small_chats)
    ).values()
    assert find_largest_followed_size(scores) == ChatSize(people=5, turns=150)
    assert all(score.is_passing == (size.people <= 5 and size.turns <= 150) for size, score in scores.items())


def test_oversized_items_are_skipped_and_not_truncated(tiny_model):
    results = evaluate_tasks(HFLM(tiny_model, device="cpu", max_length=500), SHORT_TASK, limit=60)
    totals = results["results"][SHORT_TASK]
    samples = list_samples(results)
    is_oversized = [len(sample["doc"]["turns"]) == 40 for sample in samples]
    assert (totals["trimmed,none"], totals["unasked,none"]) == (0, np.mean(is_oversized))
    assert totals["acc,none"] == np.mean([sample["acc"] for sample in samples if sample["acc"] is not None])
    evaluation = merge_model_runs(convert_to_run(results, results["samples"].get))
    validate_totals(evaluation)
    assert f"{sum(is_oversized)} items" in list_warnings(evaluation)[0]
    scores = compute_ladder_scores(evaluation)[SHORT_TASK]
    assert all((score is None) == (size.turns == 40) for size, score in scores.items())


def test_task_without_fitting_item_is_refused(tiny_model):
    with pytest.raises(MphError, match=SHORT_TASK):
        evaluate_tasks(HFLM(tiny_model, device="cpu", max_length=20), SHORT_TASK)
