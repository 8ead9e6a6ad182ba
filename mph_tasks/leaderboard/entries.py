"""Reduces a model's results to what the leaderboard needs, and decides which of them are ranked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from mph_tasks.analysis.estimates import (
    compute_chance,
    estimate_accuracy,
    estimate_lift,
    estimate_total_accuracy,
)
from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import get_task_row_indices, take_rows
from mph_tasks.analysis.question_lookup import get_primary_metric
from mph_tasks.analysis.secondary_metrics import SECONDARY_METRICS, SecondaryMetric, list_secondary_metrics
from mph_tasks.analysis.task_scores import extract_task_scores
from mph_tasks.core.answer_columns import RULE_PREFIX, Columns
from mph_tasks.core.metrics import Metric
from mph_tasks.core.task_scores import TaskScores
from mph_tasks.report.caveats import list_caveats
from mph_tasks.results.ordering import get_sort_key
from mph_tasks.results.schema import ModelInfo, TaskRecord
from mph_tasks.results.task_index import TaskIndex
from mph_tasks.stats.intervals import Estimate
from mph_tasks.suites import list_complete_suites
from mph_tasks.task import Task

SCORED_COLUMNS = ("cluster", "correct", "lift", "chance")


class RowScores(NamedTuple):
    """The numbers in one row of a task's table: a model's, a rule's or those of chance."""

    accuracy: Estimate  # by the task's primary metric, like `lift`
    lift: Estimate | None = None
    secondary: Mapping[SecondaryMetric, Estimate] = {}


class RankedResult(NamedTuple):
    """Validation has shown that all models' results on a task have the same items, answers and rules."""

    sort_key: tuple[object, ...]
    task_scores: TaskScores
    row_scores: RowScores
    rule_accuracies: dict[str, Estimate]
    chance_scores: RowScores


class UnrankedResult(NamedTuple):
    model: ModelInfo
    task_name: str
    metric: Metric  # the task's primary one
    accuracy: Estimate
    reason: str


@dataclass(frozen=True)
class LeaderboardEntry:
    model: ModelInfo
    ranked: dict[Task, RankedResult]
    unranked: list[UnrankedResult]

    def get_suite_scores(self, suite: str) -> list[TaskScores]:
        """Return the scores on those tasks of `suite` on which the model is ranked."""
        return [result.task_scores for result in self.ranked.values() if result.task_scores.suite == suite]

    def has_complete_suite(self, suite: str) -> bool:
        return suite in list_complete_suites(result.task_scores.suite for result in self.ranked.values())


def create_entry(evaluation: Evaluation, task_index: TaskIndex) -> LeaderboardEntry:
    answers = evaluation.choice_answers
    row_indices = get_task_row_indices(answers)
    scores_by_key = {scores.comparison_key: scores for scores in extract_task_scores(answers)}
    column_names = [*SCORED_COLUMNS, *(secondary.metric.numerator for secondary in SECONDARY_METRICS)]
    column_names += [name for name in answers if name.startswith(RULE_PREFIX)]
    columns = {name: answers[name].to_numpy() for name in column_names}
    entry = LeaderboardEntry(evaluation.model, {}, [])
    for index, (name, record, metadata) in enumerate(evaluation.results):
        if not record.is_choice:
            continue
        task = task_index.find_task(record)
        reasons = _list_version_mismatches(record, task_index) + list_caveats(evaluation.model, record)
        if evaluation.model.prompt:
            reasons.append("a prompt of its own")
        if reasons or not task or not metadata:
            metric = get_primary_metric(record)
            accuracy = (
                estimate_accuracy(take_rows(columns, row_indices[index]))
                if metadata
                else estimate_total_accuracy(record)
            )
            entry.unranked.append(
                UnrankedResult(evaluation.model, name, metric, accuracy, ", ".join(reasons))
            )
            continue
        rows = take_rows(columns, row_indices[index])
        entry.ranked[task] = RankedResult(
            get_sort_key(record),
            scores_by_key[record.comparison_key],
            _estimate_model_scores(rows),
            {rule_name: estimate_accuracy(rows, RULE_PREFIX + rule_name) for rule_name in metadata.rules},
            _compute_chance_scores(rows),
        )
    return entry


def _list_version_mismatches(record: TaskRecord, task_index: TaskIndex) -> list[str]:
    task = task_index.find_task(record)
    if not task or not task.is_pinned:
        return ["not a built-in task"]
    if record.version != task.version:
        return [f"task version {record.version}, not {task.version}"]
    return [] if task_index.is_current(record) else ["changed data or prompts"]


def _estimate_model_scores(rows: Columns) -> RowScores:
    estimates = {secondary: secondary.estimate_value(rows) for secondary in list_secondary_metrics(rows)}
    return RowScores(estimate_accuracy(rows), estimate_lift(rows), estimates)


def _compute_chance_scores(rows: Columns) -> RowScores:
    levels = {
        secondary: Estimate.from_exact(secondary.compute_chance(rows))
        for secondary in list_secondary_metrics(rows)
    }
    return RowScores(Estimate.from_exact(compute_chance(rows)), secondary=levels)
