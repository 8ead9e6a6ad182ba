"""Ranks models on the items that they share. Reports and the leaderboard both use it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mph_tasks.core.aggregation import AggregateScore, aggregate_by_question
from mph_tasks.core.metrics import Metric
from mph_tasks.core.question import Question
from mph_tasks.core.task_scores import TaskScores
from mph_tasks.stats.intervals import Estimate
from mph_tasks.stats.significance import RankRange, compute_rank_ranges, compute_win_matrix
from mph_tasks.suites import list_complete_suites

type ItemCounts = Mapping[str, int]  # by comparison key


class ModelDifference(NamedTuple):
    """The paired difference of two models' mean scores: the first minus the second."""

    first_label: str
    second_label: str
    score: Estimate
    information: Estimate | None  # None for answers without scores
    better_label: str | None  # None unless the difference is significant


@dataclass(frozen=True)
class ScoreColumn:
    """Each model's score on the same items."""

    key: str  # the name of its question or task; empty for the mean over the tasks
    heading: str
    scores: list[AggregateScore]

    @property
    def question(self) -> Question:
        """That of its first task."""
        return self.scores[0].tasks[0].question

    @property
    def metrics(self) -> list[Metric]:
        """The distinct primary metrics of its tasks."""
        return list(dict.fromkeys(task.primary_metric for task in self.scores[0].tasks))

    @cached_property
    def differences(self) -> dict[tuple[int, int], Estimate]:
        """[i, j] is the score of model i minus that of model j, for i < j."""
        return {
            (first, second): self.scores[first].estimate_difference(self.scores[second])
            for first, second in combinations(range(len(self.scores)), 2)
        }

    @cached_property
    def win_matrix(self) -> np.ndarray:
        """[i, j] is true if model i is significantly better than model j."""
        if task := self.scores[0].single_task:
            correct = np.array([score.tasks[0].correct for score in self.scores])
            return compute_win_matrix(correct, task.cluster_ids)
        wins = np.zeros((len(self.scores), len(self.scores)), bool)
        if self.scores[0].has_enough_items:
            for (first, second), difference in self.differences.items():
                wins[first, second] = difference.low > 0
                wins[second, first] = difference.high < 0
        return wins

    @cached_property
    def ranks(self) -> list[RankRange]:
        return compute_rank_ranges(self.win_matrix)


@dataclass(frozen=True)
class Ranking:
    """Every model has the same items of the same tasks. `rank_models` puts the best first."""

    tasks_by_model: dict[str, list[TaskScores]]

    @property
    def labels(self) -> list[str]:
        return list(self.tasks_by_model)

    @property
    def tasks(self) -> list[TaskScores]:
        """Those of the first model."""
        return self.tasks_by_model[self.labels[0]]

    @property
    def suite_name(self) -> str:
        """The suite that consists of exactly its tasks, or an empty string."""
        names = [task.suite for task in self.tasks]
        return names[0] if len(set(names)) == 1 and list_complete_suites(names) else ""

    @cached_property
    def mean_column(self) -> ScoreColumn:
        """The scores that decide the ranks. Only a whole suite's are called overall."""
        scores = list(map(AggregateScore.create_mean, self.tasks_by_model.values()))
        if self.suite_name:
            return ScoreColumn("", "Overall", scores)
        task_count = len(scores[0].tasks)
        return ScoreColumn("", f"Mean of {task_count}" if task_count > 1 else "Accuracy", scores)

    @cached_property
    def question_columns(self) -> list[ScoreColumn]:
        columns = []
        for scores in zip(*map(aggregate_by_question, self.tasks_by_model.values()), strict=True):
            question = scores[0].tasks[0].question
            columns.append(ScoreColumn(question.name, question.heading or question.title, list(scores)))
        return columns

    @cached_property
    def task_columns(self) -> list[ScoreColumn]:
        return list(map(create_task_column, zip(*self.tasks_by_model.values(), strict=True)))

    def list_differences(self) -> list[ModelDifference]:
        """Return every pair of models, in the order of `labels`."""
        column = self.mean_column
        labels = self.labels
        differences = []
        for (first, second), score in column.differences.items():
            information = column.scores[first].compare_information(column.scores[second])
            winners = (labels[a] for a, b in ((first, second), (second, first)) if column.win_matrix[a, b])
            differences.append(
                ModelDifference(
                    labels[first],
                    labels[second],
                    score,
                    information.estimate if information else None,
                    next(winners, None),
                )
            )
        return differences

    def select_complete_suite(self) -> Ranking:
        """Return the ranking on a complete suite's tasks alone, as on the leaderboard; or else itself."""
        suites = list_complete_suites(task.suite for task in self.tasks)
        if not suites or all(task.suite == suites[0] for task in self.tasks):
            return self
        return rank_models(
            {
                label: [task for task in tasks if task.suite == suites[0]]
                for label, tasks in self.tasks_by_model.items()
            }
        )


def create_task_column(model_scores: Iterable[TaskScores]) -> ScoreColumn:
    """`model_scores` has each model's scores on the same items of one task."""
    scores = [AggregateScore([task]) for task in model_scores]
    name = scores[0].tasks[0].name
    return ScoreColumn(name, name.removeprefix("mph_"), scores)


def rank_models(tasks_by_model: Mapping[str, list[TaskScores]]) -> Ranking:
    """Every model must have the same items of the same tasks."""

    def get_sort_key(label: str) -> tuple[float, str]:
        return -AggregateScore.create_mean(tasks_by_model[label]).score.value, label

    return Ranking({label: tasks_by_model[label] for label in sorted(tasks_by_model, key=get_sort_key)})


def rank_on_shared_items(tasks_by_model: Mapping[str, list[TaskScores]]) -> Ranking | None:
    """Rank the models and items that together have the most answers, which excludes a short partial run.

    Return None if no two models share an item.
    """
    tasks_by_key = {
        label: {task.comparison_key: task for task in tasks} for label, tasks in tasks_by_model.items()
    }
    counts_by_model = {
        label: {key: len(task.item_ids) for key, task in tasks.items()}
        for label, tasks in tasks_by_key.items()
    }

    def list_covering_models(required_counts: ItemCounts) -> list[str]:
        return [
            label
            for label, counts in counts_by_model.items()
            if all(counts.get(key, 0) >= count for key, count in required_counts.items())
        ]

    distinct_counts = list({tuple(counts.items()): counts for counts in counts_by_model.values()}.values())
    options = [reduce(_intersect_counts, distinct_counts)]
    options += [_intersect_counts(first, second) for first in distinct_counts for second in distinct_counts]
    options = [counts for counts in options if counts and len(list_covering_models(counts)) > 1]
    if not options:
        return None
    best_counts = max(options, key=lambda counts: len(list_covering_models(counts)) * sum(counts.values()))
    labels = list_covering_models(best_counts)
    aligned: dict[str, list[TaskScores]] = {label: [] for label in labels}
    for key in best_counts:
        for label, task in _align_items({label: tasks_by_key[label][key] for label in labels}).items():
            aligned[label].append(task)
    return rank_models(aligned) if aligned[labels[0]] else None


def _intersect_counts(first: ItemCounts, second: ItemCounts) -> dict[str, int]:
    return {key: min(count, second[key]) for key, count in first.items() if key in second}


def _align_items(scores_by_model: Mapping[str, TaskScores]) -> dict[str, TaskScores]:
    """Keep the items that all models have. All get the same sources, from a run that recorded them."""
    shared_ids = set.intersection(*(set(task.item_ids) for task in scores_by_model.values()))
    if not shared_ids:
        return {}
    item_ids = np.array(sorted(shared_ids), object)
    aligned = {label: task.select_items(item_ids) for label, task in scores_by_model.items()}
    sources = min((task.sources for task in aligned.values()), key=lambda sources: len(set(sources)))
    return {label: replace(task, sources=sources) for label, task in aligned.items()}
