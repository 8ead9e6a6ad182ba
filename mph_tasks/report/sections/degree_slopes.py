"""How one model's accuracy changes with the next speaker's degree."""

from collections.abc import Iterator

import pandas as pd

from mph_tasks.analysis.degree_slopes import estimate_degree_slopes
from mph_tasks.analysis.grouping import get_group_value, has_values, list_groups
from mph_tasks.analysis.prompt_variants import InputGroups, iter_inputs
from mph_tasks.analysis.question_lookup import find_question
from mph_tasks.core.measures import DEGREE
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import MISSING, format_percent, format_percent_interval
from mph_tasks.report.sections.accuracy import describe_non_result


def create_section(inputs: InputGroups) -> Section:
    table_rows = [
        [heading, combination, *_format_slopes(rows)]
        for heading, combination, rows in iter_inputs(inputs)
        if has_values(rows, DEGREE.column)
    ]
    return Section(
        "The hangover",
        "Does the model lose track as the degree rises? The rule gets worse with it too, so what counts is "
        "whether the model falls, and falls faster. A positive difference is no merit: a model that is "
        "far below the rule gains on it just by staying flat.",
        [Table(["Task", "Input", "Model's slope", "Rule's slope", "Difference", "Hangover"], table_rows)],
    )


def _format_slopes(rows: pd.DataFrame) -> list[str]:
    if not (slopes := estimate_degree_slopes(rows)):
        return [describe_non_result(rows), MISSING, MISSING, MISSING]
    cells = [format_percent_interval(slope, signed=True) for slope in slopes]
    return [*cells, "yes" if slopes.shows_hangover else "none shown"]


def iter_findings(answers: pd.DataFrame) -> Iterator[str]:
    """Only the largest eligible task is tested, because one of many tests would be significant by luck."""
    phrases = {
        name: phrase
        for name in answers["question"].unique()
        if (phrase := find_question(name).success_phrase)
    }
    tasks = list_groups(answers[answers["question"].isin(phrases)], "task_index")
    rows = max((rows for rows in tasks if has_values(rows, DEGREE.column)), key=len, default=None)
    if rows is None or not (slopes := estimate_degree_slopes(rows)):
        return
    if slopes.model and slopes.model.high < 0:
        yield (
            f"On {get_group_value(rows, 'subset_label')}, it {phrases[get_group_value(rows, 'question')]} "
            f"{format_percent(-slopes.model.value)} points less often for each further person whom the "
            "speaker has talked with."
        )
