"""The input of every scoring strategy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Request:
    context: np.ndarray  # int32 token ids; not empty
    continuations: tuple[tuple[int, ...], ...]  # none is empty

    @classmethod
    def from_context(cls, context: np.ndarray) -> "Request":
        """Return a request for the model's output at the last token of `context` only."""
        return cls(context, ((0,),))

    @property
    def length(self) -> int:
        return len(self.context) + max(map(len, self.continuations))

    def pad_context(self, token_count: int) -> "Request":
        """Return a copy whose context has `token_count` more tokens, by repetition."""
        return Request(np.resize(self.context, len(self.context) + token_count), self.continuations)


def find_longest_request(requests: Iterable[Request]) -> Request:
    return max(requests, key=lambda request: request.length)


def count_shared_tokens(first: np.ndarray, second: np.ndarray) -> int:
    """Return the length of the longest common prefix."""
    length = min(len(first), len(second))
    mismatches = np.flatnonzero(first[:length] != second[:length])
    return int(mismatches[0]) if len(mismatches) else length


def argsort_contexts(contexts: Sequence[np.ndarray]) -> list[int]:
    """Return the order of indices in which each context shares the longest prefix with the previous one."""
    return sorted(range(len(contexts)), key=lambda index: contexts[index].tobytes())
