"""Drops a prompt's oldest turns until it fits the context window."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from mph_tasks.core.prompt import Prompt

if TYPE_CHECKING:
    from mph_tasks.models.backends.base import Backend, ScoringRequest

PLACEHOLDER_CONTINUATION = " ."  # a request needs at least one


class TruncatedPrompt(NamedTuple):
    request: ScoringRequest
    dropped_turns: int
    fits: bool  # false if it exceeds the context window even with `max_dropped_turns` dropped


def count_turns_to_drop(
    fits_window: Callable[[int], bool], max_dropped_turns: int, min_dropped_turns: int = 0
) -> int:
    """Return the smallest number of dropped turns for which `fits_window` is true, or else the maximum."""
    if fits_window(min_dropped_turns):  # the usual case needs no search
        return min_dropped_turns
    candidates = range(min_dropped_turns, max_dropped_turns)
    return min_dropped_turns + bisect_left(candidates, True, key=fits_window)


def truncate_prompt(
    backend: Backend,
    render_prompt: Callable[[int], Prompt],
    use_chat_template: bool,
    max_dropped_turns: int,
    max_new_tokens: int = 0,
    min_dropped_turns: int = 0,
) -> TruncatedPrompt:
    """Encode the longest version of a prompt that leaves `max_new_tokens` of the context window free.

    `render_prompt` takes the number of oldest turns to drop.
    """

    @cache
    def encode_prompt(dropped_turns: int) -> ScoringRequest:
        prompt = render_prompt(dropped_turns)
        context = backend.format_context(prompt, use_chat_template)
        return backend.encode_request(context, prompt.continuations or [PLACEHOLDER_CONTINUATION])

    def fits_window(dropped_turns: int) -> bool:
        return backend.count_tokens(encode_prompt(dropped_turns)) + max_new_tokens <= backend.context_window

    dropped_turns = count_turns_to_drop(fits_window, max_dropped_turns, min_dropped_turns)
    return TruncatedPrompt(encode_prompt(dropped_turns), dropped_turns, fits_window(dropped_turns))
