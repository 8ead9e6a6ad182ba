"""Adapts our metrics to lm-eval, which takes a value for each item and a function that aggregates them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mph_tasks.core import metrics
from mph_tasks.core.answer_columns import Columns
from mph_tasks.core.measures import Measure
from mph_tasks.core.metrics import Metric
from mph_tasks.protocols import load_protocols
from mph_tasks.task import Task

# An item's numerator, then any denominator, then, for a standard error, its cluster id.
# None if the metric excludes the item.
type ItemValue = float | tuple[float, ...] | None
type ItemValuesByKey = dict[str, dict[str, ItemValue]]  # by lm-eval's metric key, then by item id
type Aggregator = Callable[[Sequence[ItemValue]], float | str]

TRIMMED = Metric("trimmed", "trimmed", higher_is_better=False)
UNASKED = Metric("unasked", "unasked", higher_is_better=False)
NO_STANDARD_ERROR = "N/A"  # as lm-eval writes it


@dataclass(frozen=True)
class MetricRow:
    """A row of lm-eval's results table: `metric` over all items, or over those at `level` of `measure`."""

    name: str
    metric: Metric
    measure: Measure | None = None
    level: float = 0

    @property
    def stderr_key(self) -> str:
        return f"{self.name}_stderr"

    @property
    def aggregators(self) -> dict[str, Aggregator]:
        """lm-eval computes no standard error for a custom aggregator, but accepts one as the next key."""
        return {
            self.name: partial(_aggregate_value, self.metric),
            self.stderr_key: partial(_aggregate_standard_error, self.metric),
        }

    def compute_item_values(self, answer_columns: Columns) -> ItemValuesByKey:
        """Return the input of each of `aggregators`, for the items that this row includes."""
        selection: Any = slice(None)
        if self.measure:
            selection = self.measure.compute_levels(answer_columns[self.measure.column]) == self.level
        item_ids, *columns, cluster_ids = (
            answer_columns[name][selection].tolist() for name in ("item", *self.metric.columns, "cluster")
        )
        values = zip(*columns, strict=True) if self.metric.denominator else columns[0]
        clustered_values = zip(*columns, cluster_ids, strict=True)
        return {
            self.name: dict(zip(item_ids, values, strict=True)),
            self.stderr_key: dict(zip(item_ids, clustered_values, strict=True)),
        }


UNASKED_ROW = MetricRow(UNASKED.name, UNASKED)


def iter_metric_rows(task: Task, item_columns: Columns | None = None) -> Iterator[MetricRow]:
    """Yield a row for each metric of `task`, and one for each stratum that occurs in `item_columns`."""
    for metric in (*_list_metrics(task), TRIMMED):
        yield MetricRow(metric.name, metric)
        if not (metric.is_stratified and item_columns):
            continue
        for stratum, measure in task.question.strata.items():
            values = item_columns.get(measure.column, np.empty(0))
            for level in np.unique(measure.compute_levels(values)).tolist():
                yield MetricRow(
                    f"{metric.name}_{stratum}_{measure.format_key(level)}", metric, measure, level
                )


def _list_metrics(task: Task) -> list[Metric]:
    if not task.question.is_choice:
        return list(metrics.TEXT_METRICS)
    task_metrics = list(metrics.CHOICE_METRICS)
    if task.question.is_yes_or_no:
        task_metrics += metrics.BINARY_METRICS
    if load_protocols()[task.protocol].gives_scores:
        task_metrics += metrics.SCORE_METRICS
        if task.form.has_decoys:
            task_metrics.append(metrics.ACC_POSSIBLE)
        if task.has_prior:
            task_metrics.append(metrics.ACC_PMI)
        if task.question.is_yes_or_no:
            task_metrics.append(metrics.AUROC)
    else:
        task_metrics.append(metrics.UNPARSED)
    if task.form.rotates_names:
        task_metrics += metrics.ROTATION_METRICS
    return task_metrics


def _stack_columns(values: Sequence[ItemValue]) -> np.ndarray:
    """Return the values that are not None, as an array of shape (columns, items)."""
    included_values = [value for value in values if value is not None]
    if not included_values:
        return np.empty((0, 0))
    return np.array(included_values, float).reshape(len(included_values), -1).T


def _aggregate_value(metric: Metric, values: Sequence[ItemValue]) -> float:
    """Return NaN if all `values` are None."""
    columns = _stack_columns(values)
    return metric.aggregate(*columns).value if columns.size else math.nan


def _aggregate_standard_error(metric: Metric, values: Sequence[ItemValue]) -> float | str:
    stacked_columns = _stack_columns(values)
    if not stacked_columns.size or metric in (
        TRIMMED,
        UNASKED,
    ):  # these describe the run; they estimate nothing
        return NO_STANDARD_ERROR
    *columns, cluster_ids = stacked_columns
    standard_error = metric.aggregate(*columns, cluster_ids=cluster_ids.astype(int)).standard_error
    return NO_STANDARD_ERROR if standard_error is None else standard_error
