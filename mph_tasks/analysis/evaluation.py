"""One model's merged results, with their answer table. Every analysis starts here."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from mph_tasks.analysis.answer_table import create_answer_table
from mph_tasks.analysis.grouping import list_groups
from mph_tasks.results.merging import MergedRun, merge_runs, select_current_data
from mph_tasks.results.run_files import read_runs
from mph_tasks.results.schema import Run
from mph_tasks.results.task_index import TaskIndex
from mph_tasks.suites import list_complete_suites


@dataclass(frozen=True)
class Evaluation(MergedRun):
    @cached_property
    def answers(self) -> pd.DataFrame:
        """The answers with lm-eval's definition of each column, for export and for validation."""
        return create_answer_table(self.results)

    @cached_property
    def choice_answers(self) -> pd.DataFrame:
        """The answers of the tasks that have an accuracy, by each task's primary metric."""
        return self._primary_answers[self._primary_answers["is_choice"]]

    @cached_property
    def text_answers(self) -> pd.DataFrame:
        """The answers of the tasks that have a perplexity."""
        return self._primary_answers[~self._primary_answers["is_choice"]]

    @cached_property
    def _primary_answers(self) -> pd.DataFrame:
        return create_answer_table(self.results, by_primary_metric=True)

    @cached_property
    def complete_suites(self) -> list[str]:
        """The suites for all of whose tasks it has per-item scores."""
        return list_complete_suites(record.suite for _, record, _ in self.results if record.scores)

    def select_headline_answers(self) -> pd.DataFrame:
        """Return the answers that a verdict is based on: a complete suite's, or the largest protocol's."""
        rows = self.choice_answers
        if self.complete_suites:
            return rows[rows["suite"] == self.complete_suites[0]]
        if not rows["renamed"].all():
            rows = rows[~rows["renamed"]]
        return max(list_groups(rows, "protocol"), key=len, default=rows)


def create_evaluations(runs: Iterable[Run], task_index: TaskIndex) -> list[Evaluation]:
    """Return one evaluation for each model in `runs`."""
    return [
        Evaluation(merged.model, merged.results, merged.notices) for merged in merge_runs(runs, task_index)
    ]


def load_evaluations(paths: Iterable[Path], task_index: TaskIndex) -> list[Evaluation]:
    """Read the runs at `paths`. If a subset was run on several versions of its data, keep the current one."""
    evaluations = create_evaluations(read_runs(paths), task_index)
    return [select_current_data(evaluation, task_index) for evaluation in evaluations]
