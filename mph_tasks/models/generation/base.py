"""The base class of text generators. It caches each reply as it arrives, and generates none twice."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

from tqdm import tqdm

from mph_tasks.core.prompt import ChatPrompt
from mph_tasks.core.question import BEYOND_WINDOW
from mph_tasks.core.reply import FINISHED, Reply
from mph_tasks.models.backends.base import Backend
from mph_tasks.models.generation.options import GenerationSettings


class GenerationRequest(NamedTuple):
    render_prompt: Callable[[int], ChatPrompt]  # takes the number of oldest turns to drop
    max_dropped_turns: int


class TextGenerator(ABC):
    def __init__(self, backend: Backend, settings: GenerationSettings) -> None:
        self.backend = backend
        self.settings = settings

    def truncate_prompt(self, request: GenerationRequest) -> tuple[ChatPrompt, int]:
        """Return the prompt, and how many of its oldest turns were dropped to fit the context window."""
        return request.render_prompt(0), 0

    def generate_replies(self, prompts: Sequence[ChatPrompt], progress: tqdm) -> list[Reply]:
        keys = list(map(self._compute_key, prompts))
        prompt_by_key = dict(zip(keys, prompts, strict=True))
        distinct_prompts = list(prompt_by_key.values())
        progress.update(len(keys) - len(distinct_prompts))

        def compute_entries(indices: list[int]) -> Generator[tuple[int, tuple[Any, ...]]]:
            for index, reply in self._generate_uncached([distinct_prompts[index] for index in indices]):
                yield index, reply.serialize()

        entries = self.backend.cache.get_or_compute(
            list(prompt_by_key), compute_entries, progress, _is_reusable
        )
        reply_by_key = dict(zip(prompt_by_key, map(Reply.deserialize, entries), strict=True))
        return [reply_by_key[key] for key in keys]

    def _compute_key(self, prompt: ChatPrompt) -> bytes:
        fields = self._get_key_fields(prompt)
        if user_settings := self.settings.to_dict():
            fields.append(user_settings)
        if self.settings.repeat_index:
            fields.append(f"repeat {self.settings.repeat_index}")
        return json.dumps(fields).encode()

    @abstractmethod
    def get_applied_settings(self) -> Sequence[str]:
        """Return the settings of the replies so far, as `name=value`, for the run file."""

    @abstractmethod
    def _get_key_fields(self, prompt: ChatPrompt) -> list[Any]:
        """Return all that the reply depends on, besides the model and `settings`."""

    @abstractmethod
    def _generate_uncached(self, prompts: Sequence[ChatPrompt]) -> Generator[tuple[int, Reply]]:
        """Yield each prompt's index and its reply, in order of completion."""


def _is_reusable(entry: tuple[Any, ...]) -> bool:
    """The context window may have grown since, and an empty reply may come from a server failure."""
    reply = Reply.deserialize(entry)
    is_empty = reply.finish_reason == FINISHED and not reply.text.strip()
    return reply.finish_reason != BEYOND_WINDOW and not is_empty
