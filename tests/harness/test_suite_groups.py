"""A suite's overall score in lm-eval's own results."""

import json
import re

import pytest
from lm_eval.models.huggingface import HFLM
from lm_eval.utils import make_table
from support.built_in import STANDARD_TASKS, merge_model_runs
from support.chats import run_mph
from support.tiny_models import evaluate_tasks

from mph_tasks.analysis.ranking import rank_models
from mph_tasks.analysis.task_scores import extract_task_scores
from mph_tasks.harness.task import ChoiceTask
from mph_tasks.results.lm_eval_output import convert_to_run

pytestmark = pytest.mark.usefixtures("release")
QUESTION_NAMES = ("ar", "next", "rs", "said", "speak", "thread")


def test_table_ends_with_scores_of_report(lm, tmp_path):
    """The tag overlaps with one of the other tasks."""
    results = evaluate_tasks(lm, "mph_standard,mph_ar_ubuntu4,mph_ar_ubuntu5", limit=14)
    last_table = make_table(results, "groups")
    assert "|Metric " in last_table
    assert re.findall(r"(mph_\S+?) *\|.*?\|(overall|acc\w*) *\|↑", last_table) == [
        ("mph_standard", "overall"),
        *((f"mph_standard:{name}", "acc_pmi" if name == "rs" else "acc") for name in QUESTION_NAMES),
    ]

    run_mph(
        "report",
        convert_to_run(results, results["samples"].get).save(tmp_path),
        "--out",
        tmp_path / "report.json",
    )
    ranking = json.loads((tmp_path / "report.json").read_text())["ranking"]
    groups = results["groups"]
    (overall,) = ranking["mean"]["scores"].values()
    assert groups["mph_standard"]["overall,none"] == pytest.approx(overall["value"])
    error = groups["mph_standard"]["overall_stderr,none"]
    assert overall["value"] + 1.96 * error == pytest.approx(overall["high"], abs=1e-4)
    for name, column in ranking["questions"].items():
        (score,) = column["scores"].values()
        assert groups[f"mph_standard:{name}"][f"{column['metrics'][0]},none"] == pytest.approx(score["value"])


def test_part_of_suite_has_no_overall_score(lm):
    assert "groups" not in evaluate_tasks(lm, ",".join(task.name for task in STANDARD_TASKS[1:]), limit=1)


def test_skipped_items_are_left_out(tiny_model):
    """The longer chats of the ladder exceed this window."""
    results = evaluate_tasks(HFLM(tiny_model, device="cpu", max_length=600), "mph_standard", limit=12)
    assert 0 < results["results"]["mph_ar_ladder_short"]["unasked,none"] < 1
    evaluation = merge_model_runs(convert_to_run(results, results["samples"].get))
    (expected,) = rank_models({"a": extract_task_scores(evaluation.choice_answers)}).mean_column.scores
    assert results["groups"]["mph_standard"]["overall,none"] == pytest.approx(expected.score.value)


def test_values_of_several_ranks_are_matched_to_their_items():
    """lm-eval concatenates the ranks' values, each in the order of that rank's `doc_iterator`."""
    task = ChoiceTask({}, STANDARD_TASKS[0])
    task.build_all_requests(limit=11, rank=0, world_size=3)
    docs = [doc for rank in range(3) for _, doc in task.doc_iterator(rank=rank, limit=11, world_size=3)]
    scores = task.collect_scores({("acc", "none"): list(range(11))})
    assert dict(zip(scores.item_ids, scores.correct, strict=True)) == {
        doc["id"]: index for index, doc in enumerate(docs)
    }
