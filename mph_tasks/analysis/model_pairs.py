"""Pairs the answers of two models, item by item."""

from collections.abc import Iterator

import pandas as pd

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import list_groups, pair_rows, pool_prompts

SUBSET_KEYS = ("heading", "is_grid", "renamed")


def pair_choice_answers(first: Evaluation, second: Evaluation) -> pd.DataFrame:
    return pair_rows(first.choice_answers, second.choice_answers, "comparison_key")


def pool_by_subset(pairs: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the pairs of each question and subset, pooled over their prompts."""
    return list_groups(pool_prompts(pairs, *SUBSET_KEYS), *SUBSET_KEYS)


def pool_by_corpus(pairs: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the pairs of all of a corpus's subsets together, since one alone may be too small to decide.

    Only the prompts that all those subsets have are used.
    """
    for rows in list_groups(pairs[~pairs["renamed"]], "corpus_heading", "is_grid"):
        subset_count = rows["heading"].nunique()
        prompt_coverage = rows.groupby(["combination", "scheme"], observed=True)["heading"].transform(
            "nunique"
        )
        pooled = pool_prompts(rows[prompt_coverage == subset_count], "heading")
        if subset_count > 1 and pooled["prompt_count"].nunique() == 1:
            yield pooled
