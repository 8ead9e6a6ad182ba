from dataclasses import replace

import numpy as np
import pytest
from support.built_in import STANDARD_TASKS, TASKS, merge_model_runs
from support.runs import generate_evaluation, read_fixture

from mph_tasks.analysis.ranking import rank_models
from mph_tasks.analysis.task_scores import extract_task_scores
from mph_tasks.core.aggregation import AggregateScore, compute_macro_mean
from mph_tasks.core.metrics import ACC, ACC_PMI, ACC_SUM
from mph_tasks.stats.intervals import estimate_accuracy

pytestmark = pytest.mark.usefixtures("release")


def generate_task_scores(tasks, skill, size=None):
    return extract_task_scores(generate_evaluation("a", tasks, skill, size=size).choice_answers)


@pytest.fixture(scope="module")
def suite_scores(release):
    return generate_task_scores(STANDARD_TASKS, 0)


def test_task_interval_coverage_with_suite_sources(suite_scores):
    rng = np.random.default_rng(0)
    outcomes = []
    for _ in range(600):
        cluster_accuracies = rng.beta(4, 4, 1 + max(task.cluster_ids.max() for task in suite_scores))
        is_covered = []
        for task in suite_scores:
            correct = (rng.random(len(task.item_ids)) < cluster_accuracies[task.cluster_ids]).astype(float)
            estimate = estimate_accuracy(correct, task.cluster_ids)
            value, error = ACC.aggregate(correct, cluster_ids=task.cluster_ids)
            is_covered += [estimate.low < 0.5 < estimate.high, abs(value - 0.5) < 1.96 * error]
        outcomes.append(is_covered)
    assert np.mean(outcomes, 0) == pytest.approx([0.95] * 2 * len(suite_scores), abs=0.035)


def test_overall_interval_coverage(suite_scores):
    """A source is equally hard in every task, and the true accuracy is 0.5."""
    rng = np.random.default_rng(0)
    sources = sorted({source for task in suite_scores for source in task.sources})
    outcomes = []
    for _ in range(400):
        accuracies = dict(zip(sources, rng.beta(4, 4, len(sources)), strict=True))
        values = [
            (rng.random(len(task.sources)) < [accuracies[source] for source in task.sources]).astype(float)
            for task in suite_scores
        ]
        estimate = compute_macro_mean(suite_scores, values).estimate
        outcomes.append(estimate.low < 0.5 < estimate.high)
    assert np.mean(outcomes) == pytest.approx(0.95, abs=0.03)


def test_overall_score_is_0_at_chance_and_1_when_perfect(suite_scores):
    guessing = AggregateScore.create_mean(suite_scores)
    assert guessing.score.low < 0 < guessing.score.high
    assert guessing.chance == 0
    assert AggregateScore.create_mean(generate_task_scores(STANDARD_TASKS, 15)).score.value == pytest.approx(
        1
    )


def test_only_whole_suite_is_called_overall(suite_scores):
    whole, part = (rank_models({"a": tasks}) for tasks in (suite_scores, suite_scores[1:]))
    assert (whole.suite_name, whole.mean_column.heading) == ("mph_standard", "Overall")
    assert (part.suite_name, part.mean_column.heading) == ("", f"Mean of {len(suite_scores) - 1}")


def test_mean_excludes_quotations_that_text_search_answers():
    names = ("mph_ar_channels", "mph_said_channels", "mph_said_ladder_short")
    tasks = generate_task_scores([TASKS[name] for name in names], 1, size=30)
    assert [task.name for task in AggregateScore.create_mean(tasks).tasks] == [names[0], names[2]]
    assert AggregateScore.create_mean(tasks[1:2]).single_task.name == names[1]


@pytest.mark.parametrize("size", [1, 3, 30])
@pytest.mark.parametrize("skill", [-12, 0, 12])
def test_intervals_are_possible_and_never_zero_width(size, skill):
    aggregate = AggregateScore.create_mean(generate_task_scores(STANDARD_TASKS[:3], skill, size))
    minimum, maximum = aggregate.value_range
    assert minimum <= aggregate.score.low < aggregate.score.high <= maximum
    for difference in (aggregate.lift, aggregate.estimate_difference(aggregate)):
        assert minimum - maximum <= difference.low < difference.high <= maximum - minimum


@pytest.mark.parametrize("size", [1, 2, 10, 40])
def test_guessing_rarely_exceeds_chance(size):
    rng = np.random.default_rng(0)
    tasks = generate_task_scores(STANDARD_TASKS[::3], 0, size)
    false_positive_count = sum(
        AggregateScore.create_mean(
            [
                replace(task, correct=(rng.random(len(task.chance)) < task.chance).astype(float))
                for task in tasks
            ]
        ).exceeds_chance
        for _ in range(200)
    )
    assert false_positive_count <= 12


@pytest.mark.parametrize("skill", [-12, 12])
def test_identical_outcomes_keep_wide_interval(skill):
    tasks = generate_task_scores([TASKS["mph_ar_ubuntu5"], TASKS["mph_rs_ubuntu5"]], skill, size=15)
    score = AggregateScore.create_mean(tasks).score
    assert score.high - score.low > 0.1


def test_chance_excludes_decoys():
    (task,) = generate_task_scores([TASKS["mph_ar_ubuntu5_conv_struct_medium"]], 0.1)
    aggregate = AggregateScore([task])
    assert aggregate.chance == pytest.approx(1 / 4)
    assert aggregate.score.value > 1 / 6
    assert not aggregate.exceeds_chance


def test_primary_metric_is_declared_by_question(monkeypatch):
    tasks = [TASKS[name] for name in ("mph_ar_synth4", "mph_rs_synth4", "mph_rs_synth4_conv_medium")]
    assert [task.primary_metric for task in generate_task_scores(tasks, 1, size=5)] == [ACC, ACC_PMI, ACC]
    monkeypatch.setattr(tasks[0].question, "primary_metric", ACC_SUM, raising=False)
    assert generate_task_scores(tasks, 1, size=5)[0].primary_metric == ACC_SUM


def test_question_of_unloaded_plugin_keeps_stored_title():
    questions = {
        task.question.name: task.question
        for task in extract_task_scores(merge_model_runs(read_fixture(3)).choice_answers)
    }
    assert questions["speaker"].title == "Who wrote it?"
