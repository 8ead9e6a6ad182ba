"""A model's score for a text."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

MAX_EXPONENT = 709  # `math.exp` overflows above it


class Score(NamedTuple):
    """A candidate's total log-probability given its prompt, and its token count."""

    logprob: float
    tokens: int

    @property
    def cppl(self) -> float:
        """The conditional perplexity."""
        exponent = -self.logprob / self.tokens
        return math.exp(exponent) if exponent < MAX_EXPONENT else math.inf


def pool_scores(scores: Sequence[Score]) -> Score:
    """Return the mean probability of `scores`, as the score of a single token."""
    max_logprob = max(score.logprob for score in scores)
    return Score(max_logprob + math.log(fmean(math.exp(score.logprob - max_logprob) for score in scores)), 1)
