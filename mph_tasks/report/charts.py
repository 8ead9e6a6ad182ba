"""Builds the charts of accuracy, each with the best rule and chance as baselines."""

from collections.abc import Mapping, Sequence

import pandas as pd

from mph_tasks.analysis.estimates import compute_chance, count_items, estimate_accuracy
from mph_tasks.analysis.grouping import get_group_value
from mph_tasks.analysis.ranking import Ranking, ScoreColumn
from mph_tasks.core.answer_columns import Columns
from mph_tasks.core.measures import PAPER_MEASURES, Measure
from mph_tasks.report.document import Chart, Series, Table
from mph_tasks.report.formatting import CHANCE_LABEL, RULE_LABEL, format_percent_interval
from mph_tasks.stats.intervals import Estimate

MAX_CHARTED_MODELS = 20


def create_chart_table(chart: Chart, title: str = "") -> Table:
    """Return the table of `chart`, with a row for each series."""
    rows = [[series.name, *map(format_percent_interval, series.points)] for series in chart.series]
    if chart.item_counts:
        rows.append(["items", *map(str, chart.item_counts)])
    return Table([chart.x_label.capitalize(), *chart.tick_labels], rows, title or chart.title, chart=chart)


def create_stratum_chart(
    title: str,
    measure: Measure,
    stratum_labels: list[str],
    strata_by_series: Mapping[str, Sequence[Columns]],
    rule_name: str,
) -> Chart:
    """The item counts, the rule and chance are those of the first series."""
    first_strata = next(iter(strata_by_series.values()))
    series = [
        Series(name, [estimate_accuracy(rows) if count_items(rows) else None for rows in strata])
        for name, strata in strata_by_series.items()
    ]
    series += _create_baselines(
        [estimate_accuracy(rows, "rule") for rows in first_strata],
        list(map(compute_chance, first_strata)),
        rule_name,
    )
    return Chart(
        f"{title}: accuracy",
        measure.title,
        stratum_labels,
        series,
        item_counts=list(map(count_items, first_strata)),
        is_ordered=measure.is_ordered,
        is_for_papers=measure in PAPER_MEASURES,
    )


def create_input_chart(
    title: str, model_label: str, rows_by_combination: Mapping[str, pd.DataFrame]
) -> Chart:
    inputs = list(rows_by_combination.values())
    series = [Series(model_label, list(map(estimate_accuracy, inputs)))]
    series += _create_baselines(
        [estimate_accuracy(rows, "rule") for rows in inputs],
        list(map(compute_chance, inputs)),
        rule_name=get_group_value(inputs[0], "rule_name"),
    )
    return Chart(
        f"{title}: accuracy", "input", list(rows_by_combination), series, is_ordered=False, is_for_papers=True
    )


def create_question_chart(ranking: Ranking) -> Chart:
    columns = ranking.question_columns
    series = [
        Series(label, [column.scores[index].score for column in columns])
        for index, label in enumerate(ranking.labels[:MAX_CHARTED_MODELS])
    ]
    series += _create_baselines(
        [column.scores[0].rule_score for column in columns], [column.scores[0].chance for column in columns]
    )
    headings = [column.heading for column in columns]
    return Chart("Accuracy by question", "", headings, series, is_ordered=False, is_for_papers=True)


def create_mean_chart(column: ScoreColumn, labels: Sequence[str]) -> Chart:
    """Plot the best models in `column`, whose labels are `labels`."""
    scores = column.scores[:MAX_CHARTED_MODELS]
    series = [Series(_describe_axis(column), [aggregate.score for aggregate in scores])]
    series += _create_baselines([scores[0].rule_score] * len(scores), [scores[0].chance] * len(scores))
    return Chart(
        column.heading,
        "model",
        list(labels[: len(scores)]),
        series,
        is_ordered=False,
        y_label=_describe_axis(column),
    )


def _describe_axis(column: ScoreColumn) -> str:
    return "score (chance is 0)" if column.scores[0].is_rescaled else "accuracy (%)"


def create_checkpoint_chart(
    column: ScoreColumn, labels: Sequence[str], checkpoints: Mapping[str, Mapping[int, str]]
) -> Chart:
    """`labels` are those of the models in `column`. `checkpoints` has labels by model and step."""
    steps = sorted({step for labels_by_step in checkpoints.values() for step in labels_by_step})
    scores = {label: aggregate.score for label, aggregate in zip(labels, column.scores, strict=True)}
    series = [
        Series(
            model_name, [scores[labels_by_step[step]] if step in labels_by_step else None for step in steps]
        )
        for model_name, labels_by_step in checkpoints.items()
    ]
    best = column.scores[0]
    series += _create_baselines([best.rule_score] * len(steps), [best.chance] * len(steps))
    return Chart(
        column.heading,
        "training step",
        [f"{step:,}" for step in steps],
        series,
        tick_positions=steps,
        y_label=_describe_axis(column),
        is_for_papers=True,
    )


def _create_baselines(
    rule_scores: Sequence[Estimate], chance_levels: Sequence[float], rule_name: str = ""
) -> list[Series]:
    return [
        Series(f"{RULE_LABEL}: {rule_name}" if rule_name else RULE_LABEL, rule_scores, is_baseline=True),
        Series(CHANCE_LABEL, list(map(Estimate.from_exact, chance_levels)), is_baseline=True),
    ]
