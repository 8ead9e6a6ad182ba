"""The section that breaks results down by the strata of one measure. Every report builds its own from it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd

from mph_tasks.analysis.grouping import get_group_value
from mph_tasks.analysis.strata import list_strata
from mph_tasks.core.answer_columns import Columns
from mph_tasks.core.measures import Measure
from mph_tasks.report.charts import create_chart_table, create_stratum_chart
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import LinkCell


class StratumColumns(NamedTuple):
    """The table columns that follow the stratum."""

    header: Sequence[str]
    format_cells: Callable[[Columns], Iterable[str]]


class StratifiedTask(NamedTuple):
    title: str
    series: Mapping[str, Columns]  # its chart has a line for each; the first one determines the strata
    columns: StratumColumns | None  # of the first series; None for a table of the chart's own numbers
    comparison_key: str = ""  # empty if its rows lead to no task of the viewer
    rule_name: str = ""  # empty for a text to predict, which gets no chart

    @classmethod
    def from_rows(
        cls, title: str, rows: pd.DataFrame, series: Mapping[str, Columns], columns: StratumColumns | None
    ) -> StratifiedTask:
        """`rows` are choice answers of the first series."""
        return cls(
            title,
            series,
            columns,
            get_group_value(rows, "comparison_key"),
            get_group_value(rows, "rule_name"),
        )


def create_stratum_section(
    measure: Measure, tasks: Iterable[StratifiedTask], *, title: str = "By {}", text: str = "Accuracy by {}."
) -> Section:
    """The measure is inserted into `title` and `text`."""
    return Section(
        title.format(measure.title),
        text.format(measure.description),
        [table for task in tasks if (table := _create_table(measure, task))],
        is_collapsed=not measure.is_prominent,
    )


def _create_table(measure: Measure, task: StratifiedTask) -> Table | None:
    """Return None if the items are in fewer than two strata."""
    first_name, first_rows = next(iter(task.series.items()))
    strata = list_strata(first_rows, measure)
    if len(strata) < 2:
        return None
    labels: list[str] = [LinkCell(stratum.label, task.comparison_key, stratum) for stratum in strata]
    strata_by_series = {
        name: [stratum.select_rows(rows) for stratum in strata] for name, rows in task.series.items()
    }
    create_chart = partial(
        create_stratum_chart, task.title, measure, labels, strata_by_series, task.rule_name
    )
    if not task.columns:
        return create_chart_table(create_chart(), task.title)
    chart = create_chart() if task.rule_name else None
    table_rows = [
        [label, *task.columns.format_cells(rows)]
        for label, rows in zip(labels, strata_by_series[first_name], strict=True)
    ]
    return Table([measure.title.capitalize(), *task.columns.header], table_rows, task.title, chart=chart)
