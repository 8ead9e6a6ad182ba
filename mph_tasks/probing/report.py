"""Formats probe scores as a report."""

import string
from collections.abc import Sequence

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.probing.experiment import ProbeExperiment
from mph_tasks.probing.scores import (
    AccuracyComparison,
    ModelProbeScores,
    ProbeTaskScores,
    compare_addressee_probe_accuracies,
    compare_benchmark_accuracies,
    compute_mean_f1s,
    get_evaluation_pair,
    score_experiment,
)
from mph_tasks.report.document import Chart, Document, Section, Series, Table, drop_empty_sections
from mph_tasks.report.formatting import format_percent, format_percent_interval
from mph_tasks.report.sections import text_prediction
from mph_tasks.stats.intervals import Estimate


def create_probe_report(
    model_names: Sequence[str],
    experiments: Sequence[ProbeExperiment],
    evaluations: Sequence[Evaluation | None],
    warnings: list[str],
) -> Document:
    """`evaluations` holds the benchmark results of every model, or None for a model without any."""
    model_letters = list(string.ascii_uppercase[: len(model_names)])
    task_scores = list(map(score_experiment, experiments))
    sections = [_create_f1_section(task_scores, model_letters)]
    if any(evaluations):
        sections.append(_create_behaviour_section(evaluations, experiments, model_letters))
    if pair := get_evaluation_pair(evaluations):
        sections.append(text_prediction.create_comparison_sections(*pair)[0])
    sections.append(_create_controls_section(task_scores, model_letters))
    sections.append(_create_layers_section(task_scores, model_letters))
    legend = [f"{letter}: {name}" for letter, name in zip(model_letters, model_names, strict=True)]
    return Document("Probes", legend, warnings, drop_empty_sections(sections))


def _format_model_headers(model_letters: list[str]) -> list[str]:
    return [*model_letters, "B − A"] if len(model_letters) > 1 else model_letters


def _format_model_cells(cells_by_model: list[str], difference: Estimate | None) -> list[str]:
    """Return the cells under `_format_model_headers`."""
    if len(cells_by_model) > 1:
        return [*cells_by_model, format_percent_interval(difference, signed=True)]
    return cells_by_model


def _create_f1_section(task_scores: Sequence[ProbeTaskScores], model_letters: list[str]) -> Section:
    rows = []
    for task in task_scores:
        cells = _format_model_cells(
            [format_percent_interval(model.f1) for model in task.by_model], task.f1_difference
        )
        rows.append([task.task_name, *cells, format_percent_interval(task.bag_of_words_f1)])
    if len(task_scores) > 1:
        model_means, bag_of_words_mean = compute_mean_f1s(task_scores)
        cells = _format_model_cells(list(map(format_percent, model_means)), difference=None)
        rows.append(["mean", *cells, format_percent(bag_of_words_mean)])
    return Section(
        "Probes",
        "Macro-F1 in percent on conversations that the probe has not seen, with 95% intervals, at the "
        "layer that did best on validation. Only a score above the bag of words shows more than the words.",
        [Table(["Probe", *_format_model_headers(model_letters), "Bag of words"], rows)],
    )


def _create_behaviour_section(
    evaluations: Sequence[Evaluation | None], experiments: Sequence[ProbeExperiment], model_letters: list[str]
) -> Section:
    def format_row(comparison: AccuracyComparison, prefix: str = "") -> list[str]:
        cells = [format_percent_interval(accuracy) for accuracy in comparison.by_model]
        return [prefix + comparison.task_name, *_format_model_cells(cells, comparison.difference)]

    rows = [
        *(format_row(comparison) for comparison in compare_benchmark_accuracies(evaluations)),
        *(format_row(probe, "the probe ") for probe in compare_addressee_probe_accuracies(experiments)),
    ]
    return Section(
        "Behaviour",
        "Accuracy in the given runs, and that of the trained probes for the next addressee.",
        [Table(["Accuracy of", *_format_model_headers(model_letters)], rows)],
    )


def _create_controls_section(task_scores: Sequence[ProbeTaskScores], model_letters: list[str]) -> Section:
    header = ["Probe", "Examples", "Classes", "Majority", *(f"{letter} shuffled" for letter in model_letters)]
    rows = [
        [
            task.task_name,
            f"{task.example_count:,}",
            str(task.class_count),
            format_percent(task.majority_f1.value),
            *(format_percent_interval(model.shuffled_f1) for model in task.by_model),
        ]
        for task in task_scores
    ]
    return Section(
        "Controls",
        "What always answering the commonest class scores, and the same probe trained on shuffled labels.",
        [Table(header, rows)],
    )


def _create_layers_section(task_scores: Sequence[ProbeTaskScores], model_letters: list[str]) -> Section:
    def format_cell(model: ModelProbeScores) -> str:
        last_layer_f1 = format_percent(model.f1_by_layer[-1].value)
        return f"{last_layer_f1}; {model.median_layer_index} of {len(model.f1_by_layer) - 1}"

    rows = [[task.task_name, *map(format_cell, task.by_model)] for task in task_scores]
    return Section(
        "By layer",
        "The linear probe at the last layer, which is all that the paper reads; and the median of the "
        "chosen layers. Layer 0 is the embeddings.",
        [Table(["Probe", *model_letters], rows)],
        [_create_layer_chart(task, model_letters) for task in task_scores],
    )


def _create_layer_chart(task: ProbeTaskScores, model_letters: list[str]) -> Chart:
    series = [
        Series(letter, model.f1_by_layer) for letter, model in zip(model_letters, task.by_model, strict=True)
    ]
    series.append(Series("words", [task.bag_of_words_f1, task.bag_of_words_f1], is_baseline=True))
    return Chart(
        f"{task.task_name}: macro-F1",
        "depth of the layer",
        ["0", "¼", "½", "¾", "1"],
        series,
        is_dense=True,
        y_label="macro-F1 (%)",
    )
