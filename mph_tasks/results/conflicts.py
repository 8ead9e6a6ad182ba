"""Finds runs that claim the same model and settings, but disagree on the same items."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from mph_tasks.core.records import Responses
from mph_tasks.results.schema import Run, TaskRecord

# With the same weights, rounding on another device or in another batch changes a few answers.
ROUNDING_FRACTION = 0.1
ROUNDING_COUNT = 2
# For a text to predict: the relative change in its log-probability that rounding can cause.
ROUNDING_TOLERANCE = 0.05


def group_consistent_runs(runs: Sequence[Run]) -> list[list[Run]]:
    """Partition one model's `runs`, so that no two in a group conflict. The order of `runs` has no effect."""
    if not any(_have_conflict(later, earlier) for earlier, later in combinations(runs, 2)):
        return [list(runs)]
    groups: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: (-_count_items(run), run.compute_id())):
        for group in groups:
            if not any(_have_conflict(run, other) for other in group):
                group.append(run)
                break
        else:
            groups.append([run])
    return groups


def _count_items(run: Run) -> int:
    return sum(record.count for record in run.tasks.values())


def _have_conflict(first: Run, second: Run) -> bool:
    second_records = {(record.spec, record.task_version): record for record in second.tasks.values()}
    return any(
        _records_disagree(record, other, has_weights=first.model.weights is not None)
        for record in first.tasks.values()
        if (other := second_records.get((record.spec, record.task_version)))
    )


def _records_disagree(first: TaskRecord, second: TaskRecord, *, has_weights: bool) -> bool:
    if has_weights and (first.get_total("trimmed") or second.get_total("trimmed")):
        return False  # the context window explains a difference, and merging keeps the less truncated result
    if first.scores and second.scores:
        different_count, shared_count = _count_different_answers(first.scores, second.scores)
    elif first.is_choice and first.count == second.count:  # one has only totals
        shared_count = first.count
        different_count = round(abs(first.get_total("acc") - second.get_total("acc")) * shared_count)
    else:
        return False
    return different_count > (max(ROUNDING_FRACTION * shared_count, ROUNDING_COUNT) if has_weights else 0)


def _count_different_answers(first: Responses, second: Responses) -> tuple[int, int]:
    """Return the number of shared items whose answers differ, and the number of shared items."""
    second_indices = {item_id: index for index, item_id in enumerate(second.ids)}
    differences = [
        _answers_differ(first, index, second, second_indices[item_id])
        for index, item_id in enumerate(first.ids)
        if item_id in second_indices
    ]
    return sum(differences), len(differences)


def _answers_differ(first: Responses, first_index: int, second: Responses, second_index: int) -> bool:
    if first.picks is not None and second.picks is not None:
        return first.picks[first_index] != second.picks[second_index]
    first_scores = _get_mean_logprobs(first, first_index)
    second_scores = _get_mean_logprobs(second, second_index)
    if len(first_scores) == len(second_scores) == 1:
        return not np.allclose(first_scores, second_scores, rtol=ROUNDING_TOLERANCE)
    return bool(first_scores.argmax() != second_scores.argmax())


def _get_mean_logprobs(responses: Responses, index: int) -> np.ndarray:
    if responses.logprobs is None or responses.tokens is None:
        return np.zeros(1)
    return np.divide(responses.logprobs[index], responses.tokens[index])
