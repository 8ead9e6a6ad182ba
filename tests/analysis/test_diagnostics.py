"""Planted behaviours, and the analyses that must find them."""

import json

import numpy as np
import pytest
from generate_runs import generate_run
from support.built_in import TASKS, merge_model_runs
from support.runs import create_picks, evaluate_picks, generate_evaluation

from mph_tasks.analysis.degree_slopes import estimate_degree_slopes
from mph_tasks.analysis.estimates import estimate_accuracy, estimate_lift
from mph_tasks.analysis.pick_bias import estimate_pick_rates, summarize_rotations
from mph_tasks.analysis.prompt_variants import (
    compare_notes_with_messages,
    compute_sensitivity,
    estimate_scheme_accuracies,
    group_by_input,
)
from mph_tasks.corpora.release import ReleaseUnpickler
from mph_tasks.leaderboard.paper_results import CORRECT_COUNTS
from mph_tasks.prompts.grid import SCHEMES

pytestmark = pytest.mark.usefixtures("release")
PAPER_TASKS = [task for task in TASKS.values() if task.subset.name == "ubuntu4" and "mph_paper" in task.tags]


def get_first_input(evaluation):
    return group_by_input(evaluation.choice_answers)["AR ubuntu4"]["conv"]


def test_llama_2_results_reproduce_table_1_of_paper(release):
    def load_llama_picks(task, metadata):
        question_name = task.question.name
        scheme = f"{SCHEMES.index(task.form.scheme)}-{task.form.scheme}"
        directory = release / "diagnostic_analysis/output_analysis/output" / question_name / scheme
        with (directory / f"{question_name}_{task.form.combination}_out.pkl").open("rb") as file:
            return create_picks(ReleaseUnpickler(file).load()["row"], metadata)

    accuracies = estimate_scheme_accuracies(evaluate_picks(PAPER_TASKS, load_llama_picks).choice_answers)
    sensitivities = {
        key: round(100 * compute_sensitivity(values.values()), 1) for key, values in accuracies.items()
    }
    inputs = ["conv", "conv_struct", "struct_summ", "struct_desc", "struct_summ_desc", "struct"]
    assert [sensitivities["AR ubuntu4", name] for name in inputs] == [0.6, 10.9, 6.5, 5.6, 4.0, 8.3]
    assert [sensitivities["RS ubuntu4", name] for name in inputs[:-1]] == [0.9, 0.6, 1.0, 0.9, 1.4]


def test_paper_results_match_release(shared_directory):
    expected = json.loads((shared_directory / "expected" / "ubuntu.json").read_text())[
        "llama2_13b_chat_ubuntu4_correct_of_635"
    ]
    assert {f"{question.lower()}_{name}": counts for (question, name), counts in CORRECT_COUNTS.items()} == {
        name: tuple(counts[scheme] for scheme in SCHEMES) for name, counts in expected.items()
    }


def test_rule_has_no_lift_and_no_hangover():
    rows = get_first_input(
        evaluate_picks(
            PAPER_TASKS[:3], lambda _, metadata: create_picks(metadata.rules["last stated partner"], metadata)
        )
    )
    assert (len(rows), set(rows["prompt_count"])) == (635, {3})
    # Three prompts count once.
    assert estimate_accuracy(rows) == pytest.approx(estimate_accuracy(rows, "rule"))
    assert estimate_lift(rows) == pytest.approx((0, -0.003, 0.003), abs=5e-4)
    slopes = estimate_degree_slopes(rows)
    assert slopes.difference == pytest.approx((0, -0.006, 0.006), abs=5e-4)
    assert not slopes.shows_hangover


def test_planted_hangover_and_cost_of_notes():
    def pick_by_degree(task, metadata):
        max_degree = 1 if "desc" in task.form.combination else 2
        return create_picks(np.array(metadata.measures["degree"]) <= max_degree, metadata)

    evaluation = evaluate_picks(PAPER_TASKS, pick_by_degree)
    rows = get_first_input(evaluation)
    degrees = rows["measure: degree"]
    slopes = estimate_degree_slopes(rows)
    assert slopes.difference.value == pytest.approx(np.polyfit(degrees, (degrees <= 2) - rows["rule"], 1)[0])
    assert slopes.shows_hangover
    comparisons = compare_notes_with_messages(evaluation.choice_answers)
    changes = [
        comparisons["AR ubuntu4", f"struct_{name}"].difference.value for name in ("summ", "desc", "summ_desc")
    ]
    assert changes == pytest.approx([0, -(degrees == 2).mean(), -(degrees == 2).mean()])


@pytest.mark.parametrize("skill", [-1, 0, 0.1])
def test_model_at_chance_has_no_slope(skill):
    assert (
        estimate_degree_slopes(
            generate_evaluation("a", [TASKS["mph_ar_ubuntu5_conv_struct_medium"]], skill).choice_answers
        )
        is None
    )


def test_slope_without_errors_is_uncertain():
    evaluation = evaluate_picks(
        [TASKS["mph_ar_synth5_conv_struct_medium"]], lambda _, metadata: metadata.gold, size=10
    )
    slope = estimate_degree_slopes(evaluation.choice_answers).model
    assert slope.value == pytest.approx(0, abs=1e-12)
    assert slope.high > 0.1


def test_partial_run_does_not_reduce_full_run():
    evaluation = merge_model_runs(
        generate_run("a", PAPER_TASKS[:1], 10), generate_run("a", PAPER_TASKS, 10, size=12)
    )
    rows = get_first_input(evaluation)
    assert (len(rows), set(rows["prompt_count"])) == (635, {1})


@pytest.mark.parametrize(
    ("picks", "same_person_rate", "name_rates", "recency_rates"),
    [([2, 1, 3], 0, [0, 1, 0], [1 / 3] * 3), ([1, 1, 1], 1, [1 / 3] * 3, [1, 0, 0])],
    ids=["always [CAM]", "always the latest speaker"],
)
def test_name_bias_differs_from_recency_bias(picks, same_person_rate, name_rates, recency_rates):
    task = TASKS["mph_ar_ubuntu4_conv_struct_medium_renamed"]
    answers = evaluate_picks([task], lambda *_: [picks] * 50, size=50).choice_answers
    rates = estimate_pick_rates(answers)
    assert summarize_rotations(answers).same_person_rate.value == same_person_rate
    assert [rate.value for rate in rates.by_name] == pytest.approx([0, *name_rates, 0])
    assert [rate.value for rate in rates.by_recency] == pytest.approx([0, *recency_rates, 0])
