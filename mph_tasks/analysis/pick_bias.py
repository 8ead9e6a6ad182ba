"""Whether a model's picks follow a person's name, or how recently that person spoke."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mph_tasks.analysis.estimates import estimate_accuracy, get_cluster_ids
from mph_tasks.stats import intervals
from mph_tasks.stats.intervals import Estimate


class RotationSummary(NamedTuple):
    unrotated_accuracy: Estimate
    averaged_accuracy: Estimate
    same_person_rate: Estimate


class PickRates(NamedTuple):
    """Each list has a value for each candidate: the next speaker, the others, and then the outsider."""

    by_name: list[Estimate]  # the others are in the order of their tags
    by_recency: list[Estimate]
    gold_by_recency: list[float]


def summarize_rotations(rows: pd.DataFrame) -> RotationSummary:
    """`rows` are of a task that rotates the names."""
    unrotated_picks = np.array([picks[0] for picks in rows["picks"]])
    return RotationSummary(
        estimate_accuracy(rows.assign(correct=unrotated_picks == rows["gold"])),
        estimate_accuracy(rows),
        estimate_accuracy(rows, "same_person"),
    )


def estimate_pick_rates(rows: pd.DataFrame) -> PickRates:
    """`rows` are of a task that rotates the tags, and all have the same number of speakers."""
    picks = np.stack(rows["picks"].tolist())  # by item and rotation
    other_count = picks.shape[1]
    # Under rotation r, the person of recency rank k has the tag at index k + r.
    is_other = (picks >= 1) & (picks <= other_count)
    picked_names = np.where(is_other, (picks - 1 + np.arange(other_count)) % other_count + 1, picks)
    indices = range(other_count + 2)

    def estimate_rates(choices: np.ndarray) -> list[Estimate]:
        return [
            intervals.estimate_accuracy((choices == index).mean(1), get_cluster_ids(rows))
            for index in indices
        ]

    gold_rates = [(rows["gold"] == index).mean() for index in indices]
    return PickRates(estimate_rates(picked_names), estimate_rates(picks), gold_rates)


def compute_index_rates(indices: pd.Series, count: int) -> list[float]:
    """Return the fraction of `indices` that equals each index below `count`."""
    return [(indices == index).mean() for index in range(count)]


def compute_tag_rates(indices: pd.Series, candidate_counts: pd.Series) -> list[float]:
    """Return the fraction of `indices` for each tag, and last for the outsider: an item's last candidate."""
    is_outsider = indices == candidate_counts - 1
    return [*compute_index_rates(indices.mask(is_outsider), candidate_counts.max() - 1), is_outsider.mean()]
