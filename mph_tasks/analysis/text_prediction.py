"""Perplexity and bits per byte, for the tasks in which a model predicts a text."""

import math
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from mph_tasks.analysis.estimates import count_items, get_cluster_ids, get_values
from mph_tasks.analysis.grouping import (
    PAIR_SUFFIX,
    Rows,
    get_group_value,
    iter_groups,
    list_groups,
    pair_rows,
)
from mph_tasks.core.question import Question
from mph_tasks.core.scores import MAX_EXPONENT
from mph_tasks.stats.intervals import Estimate, estimate_ratio


class TextGroup(NamedTuple):
    heading: str
    view: str
    rows: pd.DataFrame


class LossComparison(NamedTuple):
    """In bits per byte."""

    item_count: int
    first_loss: float
    second_loss: float
    difference: Estimate  # the first minus the second


class BestModels(NamedTuple):
    best_label: str
    second_label: str
    margin: Estimate  # in bits per byte


def to_perplexity(nats_per_token: Estimate) -> Estimate:
    return Estimate(*(math.exp(np.clip(value, 0, MAX_EXPONENT)) for value in nats_per_token))


def estimate_perplexity(rows: Rows, suffix: str = "") -> Estimate:
    """`suffix` is PAIR_SUFFIX for the second side of a pair."""
    nats = get_values(rows, f"nats{suffix}")
    return to_perplexity(estimate_ratio(nats, get_values(rows, f"tokens{suffix}"), get_cluster_ids(rows)))


def estimate_bits_per_byte(rows: Rows) -> Estimate:
    return _divide_by_bytes(get_values(rows, "bits"), rows).clip_bounds(0, math.inf)


def compare_losses(pairs: Rows) -> LossComparison:
    first = get_values(pairs, "bits")
    second = get_values(pairs, f"bits{PAIR_SUFFIX}")
    return LossComparison(
        count_items(pairs),
        _divide_by_bytes(first, pairs).value,
        _divide_by_bytes(second, pairs).value,
        _divide_by_bytes(first - second, pairs),
    )


def _divide_by_bytes(bits: np.ndarray, rows: Rows) -> Estimate:
    return estimate_ratio(bits, get_values(rows, "bytes"), get_cluster_ids(rows))


def pair_views(answers: pd.DataFrame, question: Question) -> pd.DataFrame:
    """Pair the answers in the two views of `question`."""
    answers = answers[answers["question"] == question.name]
    first, second = (answers[answers["combination"] == form.combination] for form in question.views.values())
    return pair_rows(first, second, "heading")


def group_by_corpus(rows: pd.DataFrame) -> Iterator[TextGroup]:
    """A corpus with a single subset gets that subset's heading."""
    for (corpus_heading, view), group in iter_groups(rows, "corpus_heading", "combination"):
        heading = corpus_heading if group["heading"].nunique() > 1 else get_group_value(group, "heading")
        yield TextGroup(heading, view, group)


def group_by_subset_and_corpus(rows: pd.DataFrame) -> Iterator[TextGroup]:
    """Yield each subset of a corpus, and then all of them together if there are several."""
    for corpus_rows in list_groups(rows, "corpus_heading"):
        for (heading, view), group in iter_groups(corpus_rows, "heading", "combination"):
            yield TextGroup(heading, view, group)
        yield from (group for group in group_by_corpus(corpus_rows) if group.rows["heading"].nunique() > 1)


def find_best_models(answers_by_model: Mapping[str, pd.DataFrame]) -> BestModels | None:
    """Compare the two models with the lowest loss on the items that all share, if there are enough."""
    indexed = {
        label: rows.set_index(["comparison_key", "item"])
        for label, rows in answers_by_model.items()
        if len(rows)
    }
    if len(indexed) < 2:
        return None
    shared_index = reduce(pd.Index.intersection, (rows.index for rows in indexed.values()))
    if len(shared_index) < 2:
        return None
    bits = {label: rows["bits"].loc[shared_index].to_numpy() for label, rows in indexed.items()}
    best, second, *_ = sorted(bits, key=lambda label: bits[label].sum())
    return BestModels(
        best, second, _divide_by_bytes(bits[second] - bits[best], indexed[best].loc[shared_index])
    )
