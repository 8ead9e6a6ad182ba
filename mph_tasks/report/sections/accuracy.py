"""One model's accuracy: on each task, beside the baselines, and by stratum."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import pandas as pd

from mph_tasks.analysis.estimates import (
    compute_chance,
    count_items,
    estimate_accuracy,
    estimate_gold_prob,
    estimate_lift,
    get_chance_relation,
)
from mph_tasks.analysis.grouping import extract_arrays, get_group_value, list_rule_names
from mph_tasks.analysis.prompt_variants import InputGroups, iter_inputs, select_main_input
from mph_tasks.analysis.usage import find_missing_answers
from mph_tasks.core.answer_columns import RULE_PREFIX, Columns
from mph_tasks.core.measures import Measure
from mph_tasks.report.charts import create_chart_table, create_input_chart
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import (
    CHANCE_LABEL,
    CHANCE_RELATION_LABELS,
    MISSING,
    IntervalCell,
    LinkCell,
    describe_sign,
    format_percent,
    format_percent_interval,
)
from mph_tasks.report.sections.strata import StratifiedTask, StratumColumns, create_stratum_section


def create_section(model_label: str, inputs: InputGroups) -> Section:
    table_rows = []
    for heading, combination, rows in iter_inputs(inputs):
        lift = estimate_lift(rows)
        table_rows.append(
            [
                heading,
                LinkCell(combination, get_group_value(rows, "comparison_key")),
                get_group_value(rows, "metric"),
                f"{len(rows)} × {get_group_value(rows, 'prompt_count')}",
                format_percent_interval(estimate_accuracy(rows)),
                format_percent(compute_chance(rows)),
                format_percent_interval(lift, signed=True),
                describe_non_result(rows) or describe_sign(lift, positive="better", negative="worse"),
            ]
        )
    header = ["Task", "Input", "Metric", "Items × schemes", "Accuracy", "Chance", "Lift", "Against the rule"]
    charts = [
        create_input_chart(heading, model_label, group) for heading, group in inputs.items() if len(group) > 1
    ]
    return Section(
        "Accuracy",
        "Each task's accuracy, in percent. Where an input was run under several schemes or history formats, "
        "this is their mean.",
        [Table(header, table_rows), *map(create_chart_table, charts)],
    )


def describe_non_result(rows: pd.DataFrame) -> str:
    """Return why `rows` support no conclusion, or an empty string if they are above chance."""
    label = CHANCE_RELATION_LABELS.get(get_chance_relation(rows), "")
    if label and (missing := find_missing_answers(rows["status"].to_numpy())):
        return f"{missing.fraction:.0%} unanswered"
    return label


def create_baselines_section(inputs: InputGroups) -> Section:
    inputs_by_question = defaultdict(list)
    for group in inputs.values():
        rows = group[select_main_input(group)]
        inputs_by_question[get_group_value(rows, "question_title")].append(rows)
    return Section(
        "Baselines",
        "The accuracy of answers that need no model, on the same items. Lift is over the one with a *.",
        [_create_baselines_table(title, main_inputs) for title, main_inputs in inputs_by_question.items()],
    )


def _create_baselines_table(title: str, inputs: list[pd.DataFrame]) -> Table:
    columns = [
        {"model": format_percent_interval(estimate_accuracy(rows))}
        | {rule_name: _format_rule_accuracy(rows, rule_name) for rule_name in list_rule_names(rows)}
        for rows in inputs
    ]
    row_names = dict.fromkeys(name for cells in columns for name in cells)
    table_rows = [[name, *(cells.get(name, MISSING) for cells in columns)] for name in row_names]
    table_rows.append([CHANCE_LABEL, *(format_percent(compute_chance(rows)) for rows in inputs)])
    if any(get_group_value(rows, "decoys") for rows in inputs):
        guesses = (format_percent((1 / rows["candidates"]).mean()) for rows in inputs)
        table_rows.append(["a guess that may pick an impossible answer", *guesses])
    headings = (
        f"{get_group_value(rows, 'subset_label')} {get_group_value(rows, 'combination')}" for rows in inputs
    )
    return Table(["", *headings], table_rows, title)


def _format_rule_accuracy(rows: pd.DataFrame, rule_name: str) -> str:
    value, low, high = map(format_percent, estimate_accuracy(rows, RULE_PREFIX + rule_name))
    return IntervalCell(f"{value}*" if rule_name == get_group_value(rows, "rule_name") else value, low, high)


def create_stratum_sections(
    model_label: str, inputs: InputGroups, measures: Iterable[Measure]
) -> Iterator[Section]:
    """A task that was run with several inputs has a series for each, as in the paper."""
    columns = StratumColumns(["Items", "Accuracy", "Best rule", "Chance", "gold_prob"], _format_stratum_cells)
    tasks = []
    for heading, group in inputs.items():
        main_input = select_main_input(group)
        rows = group[main_input]
        if len(group) > 1:
            series = {name: extract_arrays(group[name]) for name in dict.fromkeys([main_input, *group])}
            tasks.append(StratifiedTask.from_rows(f"{model_label}, {heading}", rows, series, None))
        else:
            series = {model_label: extract_arrays(rows)}
            tasks.append(StratifiedTask.from_rows(f"{heading} {main_input}", rows, series, columns))
    return (create_stratum_section(measure, tasks) for measure in measures)


def _format_stratum_cells(rows: Columns) -> list[str]:
    return [
        str(count_items(rows)),
        format_percent_interval(estimate_accuracy(rows)),
        format_percent_interval(estimate_accuracy(rows, "rule")),
        format_percent(compute_chance(rows)),
        format_percent_interval(estimate_gold_prob(rows)),
    ]
