"""The leaderboard's tables: one for each suite, and one for each task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mph_tasks.analysis.ranking import Ranking, create_task_column, rank_models
from mph_tasks.analysis.secondary_metrics import SecondaryMetric
from mph_tasks.core.corpus import STANDARD_SUITE
from mph_tasks.core.metrics import ACC, Metric
from mph_tasks.corpora import load_corpora
from mph_tasks.leaderboard.entries import LeaderboardEntry, RankedResult, RowScores
from mph_tasks.report.charts import create_mean_chart
from mph_tasks.report.document import Chart
from mph_tasks.report.formatting import (
    CHANCE_LABEL,
    describe_question,
)
from mph_tasks.report.sections.secondary_metrics import format_metric_estimate, format_metric_value
from mph_tasks.report.verdict import describe_ranking
from mph_tasks.results.model_labels import create_model_labels
from mph_tasks.results.schema import ModelInfo
from mph_tasks.stats.significance import RankRange
from mph_tasks.suites import SUITES_BY_PROTOCOL
from mph_tasks.task import GENERATIVE, Task


@dataclass(frozen=True)
class SuiteTable:
    name: str
    ranking: Ranking
    models: list[ModelInfo]  # in the order of `ranking`
    partial_models: list[ModelInfo]  # ranked on only some of the suite's tasks

    @property
    def verdict(self) -> list[str]:
        return describe_ranking(self.ranking)

    @property
    def chart(self) -> Chart:
        return create_mean_chart(self.ranking.mean_column, self.ranking.labels)


@dataclass(frozen=True)
class TaskRow:
    name: str
    scores: RowScores
    model: ModelInfo | None = None  # None for a baseline
    ranks: RankRange | None = None

    def format_secondary(self, secondary: SecondaryMetric) -> str:
        """Chance has an exact value, and a rule has none."""
        if not (estimate := self.scores.secondary.get(secondary)):
            return ""
        return (
            format_metric_estimate(secondary, estimate)
            if self.model
            else format_metric_value(secondary, estimate.value)
        )


@dataclass(frozen=True)
class TaskTable:
    name: str
    question_name: str
    description: str
    rows: list[TaskRow]
    secondary_metrics: list[SecondaryMetric]
    primary_metric: Metric


def create_suite_tables(entries: Sequence[LeaderboardEntry]) -> Iterator[SuiteTable]:
    for suite in SUITES_BY_PROTOCOL.values():
        complete_entries = [entry for entry in entries if entry.has_complete_suite(suite)]
        if not complete_entries:
            continue
        labels = create_model_labels([entry.model for entry in complete_entries])
        entries_by_label = dict(zip(labels, complete_entries, strict=True))
        ranking = rank_models(
            {label: entry.get_suite_scores(suite) for label, entry in entries_by_label.items()}
        )
        partial_models = [
            entry.model
            for entry in entries
            if entry.get_suite_scores(suite) and not entry.has_complete_suite(suite)
        ]
        yield SuiteTable(
            suite, ranking, [entries_by_label[label].model for label in ranking.labels], partial_models
        )


def create_task_tables(entries: Sequence[LeaderboardEntry]) -> list[TaskTable]:
    results_by_task: dict[Task, dict[ModelInfo, RankedResult]] = defaultdict(dict)
    for entry in entries:
        for task, result in entry.ranked.items():
            results_by_task[task][entry.model] = result

    def get_sort_key(task: Task) -> tuple[object, ...]:
        is_synthetic = load_corpora()[task.subset.corpus].is_synthetic
        any_result = next(iter(results_by_task[task].values()))
        return STANDARD_SUITE not in task.tags, not task.form.is_log, is_synthetic, any_result.sort_key

    return [
        _create_task_table(task, results_by_task[task]) for task in sorted(results_by_task, key=get_sort_key)
    ]


def _create_task_table(task: Task, results: Mapping[ModelInfo, RankedResult]) -> TaskTable:
    column = create_task_column(result.task_scores for result in results.values())
    rows = [
        TaskRow(model.name, result.row_scores, model, ranks)
        for (model, result), ranks in zip(results.items(), column.ranks, strict=True)
    ]
    any_result = next(iter(results.values()))
    baselines = [(name, RowScores(accuracy)) for name, accuracy in any_result.rule_accuracies.items()]
    baselines.append((CHANCE_LABEL, any_result.chance_scores))
    rows += [TaskRow(name, scores) for name, scores in baselines]
    return TaskTable(
        task.name,
        task.question.name,
        _describe_task(task, any_result),
        sorted(rows, key=lambda row: (-row.scores.accuracy.value, row.name)),
        list(any_result.row_scores.secondary),
        any_result.task_scores.primary_metric,
    )


def _describe_task(task: Task, result: RankedResult) -> str:
    if task.protocol == GENERATIVE:
        prompt = f"a question in words, with the history format {task.spec_fields['scheme']}"
    elif task.form.is_log:
        prompt = "a plain chat log"
    else:
        prompt = f"the input {task.form.combination} and the {task.form.scheme} scheme"
    description = (
        f"{describe_question(task.question)} {len(result.task_scores.item_ids)} items, asked with {prompt}; "
        f'task version {task.version}. The best rule is "{task.question.get_rules(task.subset).strongest}".'
    )
    metric = result.task_scores.primary_metric
    return description if metric == ACC else f"{description} Accuracy, lift and ranks are by {metric.name}."
