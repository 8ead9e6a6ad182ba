"""The numbers in a probe report. Every difference is the second model's score minus the first's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mph_tasks.analysis.estimates import estimate_difference, estimate_total_accuracy
from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import iter_groups
from mph_tasks.analysis.model_pairs import pair_choice_answers
from mph_tasks.probing.experiment import ProbeExperiment
from mph_tasks.stats.intervals import Estimate, estimate_accuracy, estimate_accuracy_difference


class ModelProbeScores(NamedTuple):
    f1: Estimate  # at the layers that were selected on the validation sets
    shuffled_f1: Estimate
    f1_by_layer: list[Estimate]
    median_layer_index: int  # of the selected layers


class ProbeTaskScores(NamedTuple):
    task_name: str
    example_count: int
    class_count: int
    majority_f1: Estimate
    bag_of_words_f1: Estimate
    by_model: list[ModelProbeScores]
    f1_difference: Estimate | None  # None with one model


class AccuracyComparison(NamedTuple):
    task_name: str
    by_model: list[Estimate | None]  # None for a model without a result
    difference: Estimate | None


def score_experiment(experiment: ProbeExperiment) -> ProbeTaskScores:
    predictions_by_model = experiment.predictions_by_model
    f1_difference = None
    if len(predictions_by_model) > 1:
        first, second = predictions_by_model[:2]
        f1_difference = experiment.estimate_f1_difference(second.best_layer, first.best_layer)
    return ProbeTaskScores(
        task_name=experiment.task.name,
        example_count=len(experiment.examples),
        class_count=len(experiment.classes),
        majority_f1=experiment.estimate_f1(experiment.majority_predictions),
        bag_of_words_f1=experiment.estimate_f1(experiment.bag_of_words_predictions),
        by_model=[
            ModelProbeScores(
                f1=experiment.estimate_f1(predictions.best_layer),
                shuffled_f1=experiment.estimate_f1(predictions.shuffled_control),
                f1_by_layer=list(map(experiment.estimate_f1, predictions.by_layer)),
                median_layer_index=int(np.median(predictions.best_layer_indices)),
            )
            for predictions in predictions_by_model
        ],
        f1_difference=f1_difference,
    )


def compute_mean_f1s(task_scores: Sequence[ProbeTaskScores]) -> tuple[list[float], float]:
    """Return the mean F1 over the tasks of every model, and that of the bag of words."""
    scores_by_model = zip(*(task.by_model for task in task_scores), strict=True)
    return (
        [float(np.mean([scores.f1.value for scores in model_scores])) for model_scores in scores_by_model],
        float(np.mean([task.bag_of_words_f1.value for task in task_scores])),
    )


def get_evaluation_pair(evaluations: Sequence[Evaluation | None]) -> tuple[Evaluation, Evaluation] | None:
    """Return the evaluations of the first two models, if both have one."""
    if len(evaluations) < 2:
        return None
    first, second = evaluations[:2]
    return (first, second) if first and second else None


def compare_benchmark_accuracies(evaluations: Sequence[Evaluation | None]) -> Iterator[AccuracyComparison]:
    """Yield a comparison for every multiple-choice task in `evaluations`, which is indexed by model."""
    results_by_model = [
        {result.record.comparison_key: result for result in evaluation.results if result.record.is_choice}
        if evaluation
        else {}
        for evaluation in evaluations
    ]
    task_names = {key: result.name for results in results_by_model for key, result in results.items()}
    paired_answers = {}
    if pair := get_evaluation_pair(evaluations):
        first, second = pair
        paired_answers = dict(iter_groups(pair_choice_answers(second, first), "comparison_key"))
    for key, task_name in task_names.items():
        yield AccuracyComparison(
            task_name,
            [
                estimate_total_accuracy(results[key].record) if key in results else None
                for results in results_by_model
            ],
            estimate_difference(paired_answers[key]) if key in paired_answers else None,
        )


def compare_addressee_probe_accuracies(
    experiments: Sequence[ProbeExperiment],
) -> Iterator[AccuracyComparison]:
    """Yield a comparison for every probe that predicts the next addressee, as the benchmark's models do."""
    for experiment in experiments:
        task = experiment.task
        if not task.benchmark_task or task.name != f"{task.benchmark_task.subset.name}_addressee":
            continue
        correct = [
            (predictions.best_layer == experiment.labels).astype(float)
            for predictions in experiment.predictions_by_model
        ]
        difference = estimate_accuracy_difference(correct[1] - correct[0]) if len(correct) > 1 else None
        yield AccuracyComparison(task.name, list(map(estimate_accuracy, correct)), difference)
