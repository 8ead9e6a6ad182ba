"""Adds a suite's overall score, and its score on each question, to lm-eval's results as groups.

A suite is a tag, since a group would conflict with any wildcard or tag that selects one of its tasks. So the
groups are created after the evaluation, for each suite all of whose tasks were run.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol, override, runtime_checkable

from lm_eval import evaluator
from lm_eval.api.group import Group

from mph_tasks.core.aggregation import AggregateScore, aggregate_by_question
from mph_tasks.core.task_scores import TaskScores
from mph_tasks.suites import list_complete_suites

OVERALL = "overall"


@runtime_checkable
class SuiteTask(Protocol):
    """What this module needs of `ChoiceTask`, which imports it."""

    suite: str

    def collect_scores(self, raw_metrics: Mapping[tuple[str, str], list[Any]]) -> TaskScores: ...


class ScoreGroup(Group):
    """A group with one metric, whose value is given."""

    def __init__(
        self, name: str, metric_name: str, aggregate: AggregateScore, children: Sequence[Any]
    ) -> None:
        super().__init__(name)
        self.metric_name = metric_name
        self._aggregate = aggregate
        for child in children:
            self.add(child)

    @property
    @override
    def has_aggregation(self) -> bool:
        return True

    @override
    def aggregate(self, task_metrics: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
        value_key = f"{self.metric_name},none"
        error_key = f"{self.metric_name}_stderr,none"
        task = self._aggregate.single_task
        return {
            "name": self.name,
            "alias": self.name,
            "sample_len": self._aggregate.item_count,
            value_key: self._aggregate.score.value,
            error_key: task_metrics[task.name][error_key] if task else self._aggregate.standard_error,
        }


def install_suite_groups() -> None:
    """Patch the function through which lm-eval aggregates, after it has gathered all ranks, once."""
    original = evaluator._process_results
    if original.__module__ == __name__:
        return

    def process_results(
        accumulators: Mapping[str, Any], groups: Mapping[str, Group] | None, *args: Any
    ) -> Any:
        suite_groups = {group.name: group for group in _iter_suite_groups(accumulators)}
        results = original(accumulators, {**(groups or {}), **suite_groups}, *args)
        # A question's group inherits this from its tasks.
        results.higher_is_better |= {
            name: {OVERALL: True} for name, group in suite_groups.items() if group.metric_name == OVERALL
        }
        return results

    evaluator._process_results = process_results


def _iter_suite_groups(accumulators: Mapping[str, Any]) -> Iterator[ScoreGroup]:
    """`accumulators` has lm-eval's `task` and `raw_metrics` for each task name."""
    tasks = {
        name: entry["task"] for name, entry in accumulators.items() if isinstance(entry["task"], SuiteTask)
    }
    for suite in list_complete_suites(task.suite for task in tasks.values()):
        scores = [
            task.collect_scores(accumulators[name]["raw_metrics"])
            for name, task in tasks.items()
            if task.suite == suite
        ]
        question_groups = [
            ScoreGroup(
                f"{suite}:{aggregate.tasks[0].question.name}",
                aggregate.tasks[0].primary_metric.name,
                aggregate,
                children=[tasks[task.name] for task in aggregate.tasks],
            )
            for aggregate in aggregate_by_question(scores)
        ]
        yield ScoreGroup(suite, OVERALL, AggregateScore.create_mean(scores), question_groups)
        yield from question_groups
