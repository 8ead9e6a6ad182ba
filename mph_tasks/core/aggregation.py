"""Aggregates one model's scores on several tasks: the mean over questions of the mean over their tasks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mph_tasks.core.task_scores import TaskScores
from mph_tasks.stats.clustering import Z_CRITICAL
from mph_tasks.stats.intervals import (
    Estimate,
    bound_standard_error,
    compute_min_variance,
    estimate_accuracy,
    estimate_accuracy_difference,
)
from mph_tasks.stats.significance import ChanceRelation, compare_with_chance
from mph_tasks.stats.stratified_mean import StratifiedMean

MIN_ITEMS = 20  # over several tasks; with fewer, the mean is too far from normal


@dataclass(frozen=True, eq=False)
class AggregateScore:
    """For a single task, it is that task's accuracy."""

    tasks: Sequence[TaskScores]
    is_rescaled: bool = False  # so that chance is 0 and a perfect score is 1

    @classmethod
    def create_mean(cls, tasks: Sequence[TaskScores]) -> AggregateScore:
        """Return the score that ranks models. For a suite's tasks, it is the overall score."""
        counted_tasks = [task for task in tasks if task.counts_in_mean] or tasks
        return cls(counted_tasks, is_rescaled=len(counted_tasks) > 1)

    @property
    def single_task(self) -> TaskScores | None:
        return self.tasks[0] if len(self.tasks) == 1 else None

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """The scores of a model that is always wrong, and of one that is always right."""
        return self._compute_mean([np.zeros(len(task.correct)) for task in self.tasks]).value, 1.0

    @cached_property
    def item_count(self) -> int:
        """An item that is asked with several prompts counts once."""
        return sum(
            {(task.question.name, task.subset_label): len(task.correct) for task in self.tasks}.values()
        )

    @cached_property
    def score(self) -> Estimate:
        if task := self.single_task:
            return estimate_accuracy(task.correct, task.cluster_ids)
        return self._model_mean.estimate.clip_bounds(*self.value_range)

    @property
    def standard_error(self) -> float:
        """That of a mean over several tasks. It includes Student's correction, as lm-eval's rows do."""
        value, _, high = self._model_mean.estimate
        return bound_standard_error(value, (high - value) / Z_CRITICAL, self.item_count, self.value_range)

    @cached_property
    def rule_score(self) -> Estimate:
        if task := self.single_task:
            return estimate_accuracy(task.rule_correct, task.cluster_ids)
        return self._rule_mean.estimate.clip_bounds(*self.value_range)

    @cached_property
    def chance(self) -> float:
        return self._compute_mean([task.chance for task in self.tasks]).value

    @cached_property
    def lift(self) -> Estimate:
        if task := self.single_task:
            return estimate_accuracy_difference(task.correct - task.rule_correct, task.cluster_ids)
        return self._subtract_mean(self._rule_mean)

    @cached_property
    def information(self) -> StratifiedMean | None:
        """None for answers without scores."""
        values = [task.information for task in self.tasks]
        return (
            None if any(np.isnan(array).any() for array in values) else compute_macro_mean(self.tasks, values)
        )

    @property
    def statuses(self) -> np.ndarray:
        return np.concatenate([task.statuses for task in self.tasks])

    @property
    def has_enough_items(self) -> bool:
        return len(self.tasks) == 1 or self.item_count >= MIN_ITEMS

    @property
    def chance_relation(self) -> ChanceRelation:
        return (
            compare_with_chance(self.score, self.chance) if self.has_enough_items else ChanceRelation.UNCLEAR
        )

    @property
    def exceeds_chance(self) -> bool:
        return self.chance_relation is ChanceRelation.ABOVE

    def estimate_difference(self, other: AggregateScore) -> Estimate:
        """Return this score minus `other`, which must be over the same items."""
        if task := self.single_task:
            return estimate_accuracy_difference(task.correct - other.tasks[0].correct, task.cluster_ids)
        return self._subtract_mean(other._model_mean)

    def compare_information(self, other: AggregateScore) -> StratifiedMean | None:
        """Return this `information` minus that of `other`, if both have one."""
        return self.information - other.information if self.information and other.information else None

    @cached_property
    def _model_mean(self) -> StratifiedMean:
        return self._compute_mean([task.correct for task in self.tasks])

    @cached_property
    def _rule_mean(self) -> StratifiedMean:
        return self._compute_mean([task.rule_correct for task in self.tasks])

    def _compute_mean(self, accuracies: Sequence[np.ndarray]) -> StratifiedMean:
        values = []
        extra_variances = []
        for task, correct in zip(self.tasks, accuracies, strict=True):
            # Identical outcomes leave no residuals, but do not make the mean certain.
            variance = compute_min_variance(len(correct)) / len(correct) if correct.mean() in (0, 1) else 0.0
            if self.is_rescaled:
                scale = 1 - float(task.chance.mean()) or 1
                correct = (correct - task.chance) / scale
                variance /= scale**2
            values.append(correct)
            extra_variances.append(variance)
        return compute_macro_mean(self.tasks, values, extra_variances)

    def _subtract_mean(self, other_mean: StratifiedMean) -> Estimate:
        """The interval is no narrower than Agresti and Min's for two models that agree on every item."""
        value, _, high = (self._model_mean - other_mean).estimate
        minimum, maximum = self.value_range
        half_width = max(high - value, Z_CRITICAL / (self.item_count + 2))
        return Estimate.from_half_width(value, half_width).clip_bounds(minimum - maximum, maximum - minimum)


def compute_macro_mean(
    tasks: Sequence[TaskScores], values: Sequence[np.ndarray], extra_variances: Sequence[float] = ()
) -> StratifiedMean:
    """Average `values`, which has an array for each task. A source counts as one cluster across all tasks.

    `extra_variances`, if given, are added to the variances of the tasks' means.
    """
    task_counts = Counter(task.question.name for task in tasks)
    weights = [1 / (len(task_counts) * task_counts[task.question.name]) for task in tasks]
    mean = 0.0
    parts_by_subset = defaultdict(list)
    for task, task_values, weight in zip(tasks, values, weights, strict=True):
        mean += weight * float(task_values.mean())
        has_one_source = (task.sources == task.sources[0]).all()  # which shows no variance, so use the items
        item_residuals = weight * (task_values - task_values.mean()) / len(task_values)
        parts_by_subset[task.subset_label].append(
            (task.item_ids if has_one_source else task.sources, item_residuals)
        )
    residuals = {}
    for subset_label, parts in parts_by_subset.items():
        sources, item_residuals = map(np.concatenate, zip(*parts, strict=True))
        residuals[subset_label] = np.bincount(pd.factorize(sources)[0], item_residuals)
    extra_variance = sum(
        weight**2 * variance for weight, variance in zip(weights, extra_variances, strict=False)
    )
    return StratifiedMean(mean, residuals, extra_variance)


def aggregate_by_question(tasks: Sequence[TaskScores]) -> list[AggregateScore]:
    """Return each question's score, in the questions' display order."""
    tasks_by_question = defaultdict(list)
    for task in sorted(tasks, key=lambda task: task.question.display_order):
        tasks_by_question[task.question.name].append(task)
    return list(map(AggregateScore, tasks_by_question.values()))
