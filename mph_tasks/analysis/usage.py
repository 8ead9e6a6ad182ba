"""What generated replies took: requests, tokens and seconds; and how many gave no answer."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

MIN_REPORTED_MISSING_FRACTION = 0.1


class MissingAnswers(NamedTuple):
    fraction: float  # of the items, for which the model made no pick
    main_status: str  # the commonest reason


class UsageSummary(NamedTuple):
    """The token figures are NaN if the server reported none."""

    reply_count: int
    follow_up_count: int
    mean_seconds: float
    mean_tokens: tuple[float, float]  # input and output
    total_tokens: tuple[float, float]

    @property
    def has_tokens(self) -> bool:
        return not np.isnan(self.mean_tokens).any()


def find_missing_answers(statuses: np.ndarray) -> MissingAnswers | None:
    """Return None if they are too few to explain a low score."""
    counts = Counter(statuses[statuses != "answered"].tolist())
    fraction = counts.total() / len(statuses)
    return (
        MissingAnswers(fraction, counts.most_common(1)[0][0])
        if fraction >= MIN_REPORTED_MISSING_FRACTION
        else None
    )


def select_generated_answers(answers: pd.DataFrame) -> pd.DataFrame:
    return answers[answers["seconds"].notna()]


def get_follow_up_flags(rows: pd.DataFrame) -> np.ndarray:
    return rows["followed_up"].to_numpy() == 1 if "followed_up" in rows else np.zeros(len(rows), bool)


def summarize_usage(rows: pd.DataFrame) -> UsageSummary:
    """`rows` are from `select_generated_answers`, and must not be empty."""
    return UsageSummary(
        reply_count=len(rows),
        follow_up_count=int(get_follow_up_flags(rows).sum()),
        mean_seconds=rows["seconds"].mean(),
        mean_tokens=(rows["tokens_in"].mean(), rows["tokens_out"].mean()),
        total_tokens=(rows["tokens_in"].sum(), rows["tokens_out"].sum()),
    )
