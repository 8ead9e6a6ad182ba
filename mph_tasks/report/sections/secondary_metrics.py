"""The metrics that only some tasks have besides `acc`."""

from collections.abc import Iterable

import pandas as pd

from mph_tasks.analysis.prompt_variants import InputGroups, iter_inputs
from mph_tasks.analysis.secondary_metrics import SecondaryMetric, list_secondary_metrics
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import (
    BITS_DECIMALS,
    format_number,
    format_number_interval,
    format_p_value,
    format_percent,
    format_percent_interval,
)
from mph_tasks.stats.intervals import Estimate


def format_metric_estimate(secondary: SecondaryMetric, estimate: Estimate, signed: bool = False) -> str:
    if secondary.is_accuracy:
        return format_percent_interval(estimate, signed)
    return format_number_interval(estimate, BITS_DECIMALS, signed=True)


def format_metric_value(secondary: SecondaryMetric, value: float) -> str:
    return format_percent(value) if secondary.is_accuracy else format_number(value, BITS_DECIMALS)


def create_model_section(inputs: InputGroups) -> Section:
    table_rows = [
        [
            heading,
            combination,
            secondary.metric.name,
            format_metric_estimate(secondary, secondary.estimate_value(rows)),
            format_metric_value(secondary, secondary.compute_chance(rows)),
        ]
        for heading, combination, rows in iter_inputs(inputs)
        for secondary in list_secondary_metrics(rows)
    ]
    text = "Other ways to score the same answers, each beside what a guess would get."
    return Section(
        "Further scores", text, [Table(["Task", "Input", "Score", "Value", "A guess"], table_rows)]
    )


def create_pair_section(titled_pairs: Iterable[tuple[str, pd.DataFrame]]) -> Section:
    table_rows = []
    for title, pairs in titled_pairs:
        for secondary in list_secondary_metrics(pairs):
            comparison = secondary.compare_sides(pairs)
            table_rows.append(
                [
                    title,
                    secondary.metric.name,
                    str(comparison.item_count),
                    format_metric_value(secondary, comparison.first_mean),
                    format_metric_value(secondary, comparison.second_mean),
                    format_metric_estimate(secondary, comparison.difference, signed=True),
                    format_p_value(comparison.p_value),
                ]
            )
    table = Table(["Task", "Score", "Items", "A", "B", "A − B", "p"], table_rows)
    return Section(
        "The difference in further scores",
        "The same comparison, by other ways to score the answers.",
        [table],
    )
