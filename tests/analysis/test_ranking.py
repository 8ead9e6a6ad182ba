import numpy as np
import pytest
from generate_runs import generate_run
from support.built_in import STANDARD_TASKS, TASKS, merge_model_runs
from support.runs import generate_evaluation

from mph_tasks.analysis.estimates import compare_accuracies, estimate_difference
from mph_tasks.analysis.model_pairs import pair_choice_answers, pool_by_corpus, pool_by_subset
from mph_tasks.analysis.ranking import rank_on_shared_items
from mph_tasks.analysis.task_scores import extract_task_scores
from mph_tasks.stats.intervals import estimate_accuracy_difference
from mph_tasks.stats.significance import compute_sign_flip_p_value

pytestmark = pytest.mark.usefixtures("release")
TWO_TASKS = [TASKS["mph_ar_ubuntu5"], TASKS["mph_rs_ubuntu5"]]


def rank_evaluations(*evaluations):
    return rank_on_shared_items(
        {evaluation.model.name: extract_task_scores(evaluation.choice_answers) for evaluation in evaluations}
    )


def test_similar_models_share_rank_range():
    ranking = rank_evaluations(
        generate_evaluation("low", TWO_TASKS, 0.9),
        generate_evaluation("high", TWO_TASKS, 2.5, seed=1),
        generate_evaluation("similar", TWO_TASKS, 0.9, seed=2),
    )
    assert ranking.labels[0] == "high"
    assert ranking.mean_column.ranks == [(1, 1), (2, 3), (2, 3)]
    assert {column.key: column.ranks[0] for column in ranking.task_columns} == {
        task.name: (1, 1) for task in TWO_TASKS
    }


def test_ranking_excludes_partial_run():
    ranking = rank_evaluations(
        generate_evaluation("a", TWO_TASKS, 2),
        generate_evaluation("b", TWO_TASKS, 1, seed=1),
        generate_evaluation("partial", TWO_TASKS, 3, size=30),
    )
    assert ranking.labels == ["a", "b"]
    assert ranking.mean_column.scores[0].item_count == 2 * 520


def test_comparison_uses_shared_items():
    full = generate_evaluation("a", TWO_TASKS, 2)
    partial = generate_evaluation("partial", TWO_TASKS, 3, size=30)
    ranking = rank_evaluations(full, partial)
    for task, partial_task in zip(
        ranking.tasks_by_model["a"], extract_task_scores(partial.choice_answers), strict=True
    ):
        rows = (
            full.answers[full.answers["task_name"] == task.name].set_index("item").loc[partial_task.item_ids]
        )
        assert task.item_ids.tolist() == partial_task.item_ids.tolist()
        assert task.correct.tolist() == rows[task.primary_metric.numerator].tolist()
        assert task.rule_correct.tolist() == partial_task.rule_correct.tolist()


def test_other_prompt_is_not_compared():
    first, second = (generate_run(name, TWO_TASKS[:1], 1, size=20) for name in "ab")
    second.tasks["mph_ar_ubuntu5"] = second.tasks["mph_ar_ubuntu5"].model_copy(
        update={"prompt_hash": "other"}
    )
    assert rank_evaluations(merge_model_runs(first), merge_model_runs(second)) is None


def test_complete_suite_alone_decides_ranks():
    tasks = [*STANDARD_TASKS, TASKS["mph_ar_synth3"]]
    ranking = rank_evaluations(*(generate_evaluation(name, tasks, 1, size=20) for name in "ab"))
    assert len(ranking.tasks) == len(tasks)
    assert {task.name for task in ranking.select_complete_suite().tasks} == {
        task.name for task in STANDARD_TASKS
    }


def test_models_are_paired_by_item():
    first = generate_evaluation("a", TWO_TASKS[:1], 1.0)
    second = generate_evaluation("b", TWO_TASKS[:1], 0.9, seed=1)
    first_correct, second_correct = (
        evaluation.answers["correct"].to_numpy() for evaluation in (first, second)
    )
    (pairs,) = pool_by_subset(pair_choice_answers(first, second))
    assert compare_accuracies(pairs) == (
        520,
        first_correct.mean(),
        second_correct.mean(),
        estimate_accuracy_difference(first_correct - second_correct),
        compute_sign_flip_p_value(first_correct - second_correct),
    )


def test_corpus_is_pooled_over_shared_prompts():
    tasks = [
        TASKS[f"mph_ar_ubuntu{name}"]
        for name in ("3_conv_struct_medium", "4_conv_struct_medium", "4_struct_concise")
    ]
    first = generate_evaluation("a", tasks, 2, size=10)
    pairs = pair_choice_answers(first, generate_evaluation("b", tasks, 0, seed=1, size=10))
    assert [set(rows["prompt_count"]) for rows in pool_by_subset(pairs)] == [{1}, {2}]
    (pooled,) = pool_by_corpus(pairs)
    comparison = compare_accuracies(pooled)
    assert comparison.item_count == 20
    assert comparison.first_mean == first.answers.query("combination == 'conv_struct'")["correct"].mean()


def test_sources_of_any_run_cluster_the_comparison():
    unsourced, other = (
        generate_run(name, [TASKS["mph_ar_synth3"]], 1, seed) for seed, name in enumerate("ab")
    )
    ((key, metadata),) = unsourced.facts.items()
    # Each source's items are all correct or all wrong.
    sources = [
        f"{correct} {index % 6}"
        for index, correct in enumerate(merge_model_runs(unsourced).answers["correct"])
    ]
    sourced = unsourced.model_copy(update={"facts": {key: metadata.model_copy(update={"sources": sources})}})

    def measure_interval_width(first_runs, second_runs):
        pairs = pair_choice_answers(merge_model_runs(*first_runs), merge_model_runs(*second_runs))
        return np.ptp(estimate_difference(pairs))

    for runs in ([unsourced, sourced], [sourced, unsourced]):
        width = measure_interval_width(runs, [other])
        assert width == pytest.approx(measure_interval_width([other], runs))
        assert width > 3 * measure_interval_width([unsourced], [other])
