"""Compares the history formats of a generative task: the ways in which turns become chat messages."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mph_tasks.analysis.estimates import (
    PairedComparison,
    compare_accuracies,
    compute_chance,
    estimate_accuracy,
)
from mph_tasks.analysis.grouping import align_prompts, has_values, iter_groups, pair_rows
from mph_tasks.analysis.usage import get_follow_up_flags
from mph_tasks.prompts.chat_prompt import NAME, PREFIX
from mph_tasks.stats.clustering import ALPHA
from mph_tasks.stats.intervals import Estimate
from mph_tasks.task import GENERATIVE

# A prefix takes at least two tokens, the name and a colon. A name field that is read takes about as many.
MIN_TOKENS_PER_DROPPED_NAME = 1.5


class FormatScore(NamedTuple):
    accuracy: Estimate
    unparsed_fraction: float
    has_joined_messages: bool
    # None for the best format. Its p-value has Bonferroni's correction, since the best is chosen post hoc.
    comparison_with_best: PairedComparison | None

    @property
    def is_worse(self) -> bool:
        return self.comparison_with_best is not None and self.comparison_with_best.p_value < ALPHA


class FormatComparison(NamedTuple):
    scores: dict[str, FormatScore]  # by format
    best_format: str
    drops_name_field: bool


def compare_history_formats(answers: pd.DataFrame) -> dict[str, FormatComparison]:
    """Return a comparison for each heading that was run in several formats."""
    aligned = align_prompts(answers[answers["protocol"] == GENERATIVE], "heading")
    return {
        heading: _compare_formats(dict(iter_groups(rows, "scheme")))
        for heading, rows in iter_groups(aligned[aligned["prompt_count"] > 1], "heading")
    }


def _compare_formats(rows_by_format: Mapping[str, pd.DataFrame]) -> FormatComparison:
    best_format = max(rows_by_format, key=lambda name: rows_by_format[name]["correct"].mean())
    pair_count = math.comb(len(rows_by_format), 2)
    scores = {}
    for name, rows in rows_by_format.items():
        comparison = None
        if name != best_format:
            pairs = pair_rows(rows, rows_by_format[best_format], "heading").assign(prompt_count=1)
            comparison = compare_accuracies(pairs)
            comparison = comparison._replace(p_value=min(pair_count * comparison.p_value, 1))
        has_joined_messages = bool(has_values(rows, "joined") and rows["joined"].any())
        scores[name] = FormatScore(
            estimate_accuracy(rows), rows["unparsed"].mean(), has_joined_messages, comparison
        )
    return FormatComparison(scores, best_format, _drops_name_field(rows_by_format))


def _drops_name_field(rows_by_format: Mapping[str, pd.DataFrame]) -> bool:
    """Judge by the input tokens. If they are unknown, by whether only that format is at chance."""
    if NAME not in rows_by_format or PREFIX not in rows_by_format:
        return False
    named = rows_by_format[NAME]
    prefixed = rows_by_format[PREFIX]
    # A follow-up adds tokens.
    is_single_request = ~(get_follow_up_flags(named) | get_follow_up_flags(prefixed))
    if has_values(named, "tokens_in") and has_values(prefixed, "tokens_in") and is_single_request.any():
        missing_tokens = prefixed["tokens_in"].to_numpy() - named["tokens_in"].to_numpy()
        turn_counts = np.maximum(named["messages"].to_numpy() - 2, 1)
        return bool(
            np.nanmean((missing_tokens / turn_counts)[is_single_request]) > MIN_TOKENS_PER_DROPPED_NAME
        )
    return estimate_accuracy(named).low < compute_chance(named) < estimate_accuracy(prefixed).low
