"""One model's per-item scores on one task: the input of aggregation and ranking."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mph_tasks.core.metrics import Metric
from mph_tasks.core.question import Question


@dataclass(frozen=True, eq=False)
class TaskScores:
    """It holds little besides the scores, because a leaderboard keeps those of hundreds of models."""

    name: str
    question: Question
    subset_label: str
    primary_metric: Metric  # the question's, or `acc` if the task lacks that
    counts_in_mean: bool
    # The arrays have one value for each item.
    item_ids: np.ndarray
    sources: np.ndarray
    correct: np.ndarray  # by `primary_metric`
    rule_correct: np.ndarray
    chance: np.ndarray
    # Only reports need the rest.
    information: np.ndarray = field(default_factory=lambda: np.full(1, np.nan))
    statuses: np.ndarray = field(default_factory=lambda: np.empty(0))  # "answered", or why there is no pick
    comparison_key: str = ""
    suite: str = ""  # empty if the task is in none

    @cached_property
    def cluster_ids(self) -> np.ndarray:
        return pd.factorize(self.sources)[0]

    def select_items(self, item_ids: np.ndarray) -> TaskScores:
        """`item_ids` must be a subset of its own."""
        if np.array_equal(item_ids, self.item_ids):
            return self
        indices = pd.Index(self.item_ids).get_indexer(item_ids)
        return replace(
            self,
            item_ids=item_ids,
            sources=self.sources[indices],
            correct=self.correct[indices],
            rule_correct=self.rule_correct[indices],
            chance=self.chance[indices],
            information=self.information[indices],
            statuses=self.statuses[indices],
        )
