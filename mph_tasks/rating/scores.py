"""The numbers in a rating report: win rates of a pairwise study, and quality levels of a single one."""

import statistics
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mph_tasks.rating.criteria import CRITERIA_BY_MODE, QUALITY_LEVELS
from mph_tasks.rating.raters import RatingStudy
from mph_tasks.stats.classification import compute_fleiss_kappa
from mph_tasks.stats.intervals import Estimate, estimate_accuracy
from mph_tasks.stats.significance import compute_sign_flip_p_value

MIN_ACCEPTABLE_LEVEL = QUALITY_LEVELS.index("acceptable")


class PreferenceScores(NamedTuple):
    """The first model's results against the second's, on one criterion. Every count is of items."""

    criterion: str
    item_count: int
    win_rate: Estimate  # the mean over the items of their fractions of votes
    win_count: int
    tie_count: int
    loss_count: int
    p_value: float  # of a two-sided exact sign test on the items' majorities


class ModelQualityScores(NamedTuple):
    model_name: str
    reply_count: int
    acceptable_rate: Estimate  # of replies whose majority level is at least MIN_ACCEPTABLE_LEVEL
    level_counts: list[int]  # of replies, by majority level
    kappa: float | None


class QualityScores(NamedTuple):
    by_model: list[ModelQualityScores]  # without the models that have no rated reply
    reply_count: int
    kappa: float | None


def score_preferences(study: RatingStudy) -> Iterator[PreferenceScores]:
    """Yield the scores of every criterion that has a vote."""
    for criterion, sides_by_entry in _group_votes(study).items():
        if not sides_by_entry:
            continue
        vote_fractions = np.array(
            [
                np.mean([study.key.entries[entry_index].models[side] == 0 for side in sides])
                for entry_index, sides in sides_by_entry.items()
            ]
        )
        signs = np.sign(vote_fractions - 0.5)
        yield PreferenceScores(
            criterion=criterion,
            item_count=len(vote_fractions),
            win_rate=estimate_accuracy(vote_fractions),
            win_count=int((signs > 0).sum()),
            tie_count=int((signs == 0).sum()),
            loss_count=int((signs < 0).sum()),
            p_value=compute_sign_flip_p_value(signs),
        )


def score_quality(study: RatingStudy) -> QualityScores:
    levels_by_entry = _group_votes(study)["quality"]
    by_model = []
    for model_index, model_name in enumerate(study.key.models):
        levels_by_reply = [
            levels
            for entry_index, levels in levels_by_entry.items()
            if study.key.entries[entry_index].models == [model_index]
        ]
        if levels_by_reply:
            by_model.append(_score_model_quality(model_name, levels_by_reply))
    return QualityScores(by_model, len(levels_by_entry), _compute_kappa(levels_by_entry.values()))


def _group_votes(study: RatingStudy) -> dict[str, dict[int, list[int]]]:
    """Return all raters' choices, by criterion and entry index."""
    votes: dict[str, dict[int, list[int]]] = {criterion: {} for criterion in CRITERIA_BY_MODE[study.key.mode]}
    for rater in study.raters:
        for (entry_index, criterion), choice in rater.answers.items():
            votes[criterion].setdefault(entry_index, []).append(choice)
    return votes


def _score_model_quality(model_name: str, levels_by_reply: list[list[int]]) -> ModelQualityScores:
    majority_levels = np.array([_find_majority_level(levels) for levels in levels_by_reply])
    return ModelQualityScores(
        model_name=model_name,
        reply_count=len(levels_by_reply),
        acceptable_rate=estimate_accuracy((majority_levels >= MIN_ACCEPTABLE_LEVEL).astype(float)),
        level_counts=np.bincount(majority_levels, minlength=len(QUALITY_LEVELS)).tolist(),
        kappa=_compute_kappa(levels_by_reply),
    )


def _find_majority_level(levels: list[int]) -> int:
    """Return the mode of `levels`, or the low median of several modes."""
    return statistics.median_low(statistics.multimode(levels))


def _compute_kappa(levels_by_reply: Iterable[list[int]]) -> float | None:
    vote_counts = [np.bincount(levels, minlength=len(QUALITY_LEVELS)) for levels in levels_by_reply]
    return compute_fleiss_kappa(np.array(vote_counts))
