"""Accuracy by chat size on the ladder, and the largest chat that a model follows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mph_tasks.analysis.estimates import compute_chance, estimate_accuracy
from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import has_values, iter_groups
from mph_tasks.core.measures import SPEAKERS, TURNS
from mph_tasks.core.question import BEYOND_WINDOW
from mph_tasks.results.schema import TaskResult
from mph_tasks.stats.intervals import Estimate

MIN_PASSING_ACCURACY = 0.75


class ChatSize(NamedTuple):
    people: int
    turns: int


class SizeScore(NamedTuple):
    accuracy: Estimate
    chance: float

    @property
    def is_passing(self) -> bool:
        return bool(self.accuracy.value >= MIN_PASSING_ACCURACY and self.accuracy.low > self.chance)


type LadderScores = Mapping[ChatSize, SizeScore | None]  # None if an item exceeded the context window


def compute_ladder_scores(evaluation: Evaluation) -> dict[str, LadderScores]:
    """Return the scores of each task whose items have numbers of speakers and turns, by the task's name."""
    answers = evaluation.choice_answers
    if not (has_values(answers, TURNS.column) and has_values(answers, SPEAKERS.column)):
        return {}
    answers = answers[answers[TURNS.column].notna() & answers[SPEAKERS.column].notna()]
    return {
        evaluation.results[task_index].name: _score_sizes(rows, evaluation.results[task_index])
        for task_index, rows in iter_groups(answers, "task_index")
    }


def find_largest_followed_size(scores: LadderScores) -> ChatSize | None:
    """Return the largest size that passes together with every smaller size."""
    failed_sizes = [size for size, score in scores.items() if not (score and score.is_passing)]
    followed_sizes = (
        size
        for size in scores
        if not any(failed.people <= size.people and failed.turns <= size.turns for failed in failed_sizes)
    )
    return max(followed_sizes, key=lambda size: (size.people * size.turns, size.people), default=None)


def _score_sizes(rows: pd.DataFrame, result: TaskResult) -> LadderScores:
    scores = {
        ChatSize(int(people), int(turns)): SizeScore(estimate_accuracy(group), compute_chance(group))
        for (people, turns), group in iter_groups(rows, SPEAKERS.column, TURNS.column)
    }
    return scores | dict.fromkeys(_find_oversized(result))


def _find_oversized(result: TaskResult) -> set[ChatSize]:
    """Return the sizes at which any item exceeded the context window."""
    _, record, metadata = result
    if not metadata or not record.scores:
        return set()
    is_oversized = [record.scores.unasked.get(item_id) == BEYOND_WINDOW for item_id in metadata.ids]
    sizes = np.array([metadata.measures[SPEAKERS.name], metadata.measures[TURNS.name]], int).T
    return {ChatSize(*size) for size in sizes[is_oversized].tolist()}
