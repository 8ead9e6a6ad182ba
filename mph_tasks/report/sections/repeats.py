"""How often a model's decision changes when an item is asked again."""

from collections.abc import Mapping

import pandas as pd

from mph_tasks.analysis.estimates import estimate_accuracy
from mph_tasks.analysis.grouping import get_group_value, has_values, list_groups
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import format_percent_interval, format_sentence_interval


def create_section(answers_by_model: Mapping[str, pd.DataFrame]) -> Section:
    table_rows = [
        [
            get_group_value(rows, "task_name").removeprefix("mph_"),
            label,
            f"{len(rows):,} × {get_group_value(rows, 'repeat_count'):g}",
            format_percent_interval(estimate_accuracy(rows, "disagreement")),
            format_percent_interval(estimate_accuracy(rows, "changed")),
        ]
        for label, answers in answers_by_model.items()
        for rows in list_groups(_select_repeated_answers(answers), "task_index")
    ]
    return Section(
        "Repeated requests",
        "The percentage of pairs of requests for one item that got different decisions, and of the items "
        "whose decision changed at least once. Every other figure is of each item's first reply.",
        [
            Table(
                ["Task", "Model", "Items × requests", "Two requests differ", "Ever changed"],
                sorted(table_rows),
            )
        ],
        is_summary=True,
    )


def list_findings(answers: pd.DataFrame, possessive: str = "its") -> list[str]:
    rows = _select_repeated_answers(answers)
    if rows.empty:
        return []
    rate = format_sentence_interval(estimate_accuracy(rows, "disagreement"), "% of the time")
    return [f"When an item is asked again, {possessive} decision changes {rate}."]


def _select_repeated_answers(answers: pd.DataFrame) -> pd.DataFrame:
    return answers[answers["changed"].notna()] if has_values(answers, "changed") else answers.iloc[:0]
