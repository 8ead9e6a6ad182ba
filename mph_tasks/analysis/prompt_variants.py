"""Compares one model's accuracy across the paper's inputs and prompt schemes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from mph_tasks.analysis.estimates import PairedComparison, compare_accuracies, estimate_accuracy
from mph_tasks.analysis.grouping import align_prompts, iter_groups, pair_rows, pool_prompts
from mph_tasks.core.question import LOG
from mph_tasks.prompts.grid import MAIN_COMBINATION, NOTE_COMBINATIONS
from mph_tasks.stats.intervals import Estimate
from mph_tasks.task import GENERATIVE

type InputKey = tuple[str, str]  # the heading and the combination
type InputGroups = dict[str, dict[str, pd.DataFrame]]  # rows by heading and combination


def group_by_input(answers: pd.DataFrame) -> InputGroups:
    """Return the rows of each input, pooled over its prompt schemes."""
    groups: InputGroups = defaultdict(dict)
    pooled = pool_prompts(answers, "heading", "combination")
    for (heading, combination), rows in iter_groups(pooled, "heading", "combination"):
        groups[heading][combination] = rows
    return groups


def iter_inputs(inputs: InputGroups) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield the heading, the combination and the rows of each input."""
    return (
        (heading, combination, rows)
        for heading, group in inputs.items()
        for combination, rows in group.items()
    )


def select_main_input(rows_by_combination: dict[str, pd.DataFrame]) -> str:
    """Return the combination with the most items. A tie goes to the default one."""
    return max(
        rows_by_combination,
        key=lambda name: (len(rows_by_combination[name]), name == LOG, name == MAIN_COMBINATION),
    )


def estimate_scheme_accuracies(answers: pd.DataFrame) -> dict[InputKey, dict[str, Estimate]]:
    """Return the accuracy by scheme, for each input that was scored under several."""
    aligned = align_prompts(answers[answers["protocol"] != GENERATIVE], "heading", "combination")
    keys = ("heading", "combination", "scheme")
    accuracies: dict[InputKey, dict[str, Estimate]] = defaultdict(dict)
    for (heading, combination, scheme), rows in iter_groups(
        aligned.loc[aligned["prompt_count"] > 1, [*keys, "cluster", "correct"]], *keys
    ):
        accuracies[heading, combination][scheme] = estimate_accuracy(rows)
    return accuracies


def compute_sensitivity(accuracies: Iterable[Estimate]) -> float:
    """Return the paper's prompt sensitivity: the relative gap between the best scheme and the mean."""
    values = [accuracy.value for accuracy in accuracies]
    return 1 - float(np.mean(values)) / max(values) if max(values) else 0.0


def compare_notes_with_messages(answers: pd.DataFrame) -> dict[InputKey, PairedComparison]:
    """Compare each input that has notes with the main one, which has the messages, under the same schemes."""
    with_notes = answers[answers["combination"].isin(NOTE_COMBINATIONS)]
    with_messages = answers[answers["combination"] == MAIN_COMBINATION]
    pairs = pool_prompts(pair_rows(with_notes, with_messages, "heading", "scheme"), "heading", "combination")
    return {key: compare_accuracies(rows) for key, rows in iter_groups(pairs, "heading", "combination")}
