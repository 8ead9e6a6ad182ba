"""Greedy decoding with our own batched decoder, which computes a shared prefix once."""

from collections.abc import Generator, Sequence

import numpy as np

from mph_tasks.models.backends.base import Backend
from mph_tasks.models.scoring import generation
from mph_tasks.models.strategy_selection import select_strategy

STOP_SEARCH_TOKENS = 16  # the suffix that is searched for the stop string at every step


class GreedyDecoder:
    def __init__(self, backend: Backend, stop: str | None, *, keep_reasoning_tags: bool = False) -> None:
        """Generation ends at an end token, or at `stop` unless that is in the leading whitespace."""
        lm = backend.lm
        self.end_token_ids = generation.get_end_token_ids(lm.model, lm.eot_token_id)
        self._backend = backend
        self._stop = stop
        self._keep_reasoning_tags = keep_reasoning_tags
        self._skipped_token_ids = set(self.end_token_ids)
        if keep_reasoning_tags:
            self._skipped_token_ids.update(
                token_id
                for token_id in lm.tokenizer.all_special_ids
                if "think" not in lm.tokenizer.decode([token_id]).lower()
            )

    def generate_tokens(
        self, contexts: Sequence[np.ndarray], max_new_tokens: int, batch_slots: int
    ) -> Generator[tuple[int, list[int]]]:
        """Yield each context's index and its new tokens, in order of completion."""
        longest_request = generation.create_longest_request(contexts, max_new_tokens)
        strategy = select_strategy(self._backend.identity, longest_request)
        model = self._backend.lm.model
        return generation.generate_completions(
            model, contexts, strategy, max_new_tokens, self.is_finished, batch_slots
        )

    def is_finished(self, token_ids: list[int]) -> bool:
        if token_ids[-1] in self.end_token_ids:
            return True
        if not self._stop:
            return False
        suffix = self._decode_tokens(token_ids[-STOP_SEARCH_TOKENS:])
        # A suffix that starts inside a character can garble all the byte tokens after it.
        may_have_stop = self._stop in suffix or "\N{REPLACEMENT CHARACTER}" in suffix
        return may_have_stop and self._stop in self._decode_tokens(token_ids).lstrip()

    def decode_text(self, token_ids: list[int]) -> str:
        """Return the text before the stop string, without leading whitespace."""
        text = self._decode_tokens(token_ids).lstrip()
        return text.partition(self._stop)[0] if self._stop else text

    def _decode_tokens(self, token_ids: list[int]) -> str:
        text_token_ids = [token_id for token_id in token_ids if token_id not in self._skipped_token_ids]
        tokenizer = self._backend.lm.tokenizer
        return tokenizer.decode(text_token_ids, skip_special_tokens=not self._keep_reasoning_tags)
