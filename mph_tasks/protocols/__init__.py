"""A protocol gets a model's responses to items. A module defines one as `PROTOCOL`.

Listing tasks imports these modules, so they import a model's runtime only inside `ask`.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from mph_tasks.core import plugins
from mph_tasks.core.prompt import Prompt
from mph_tasks.core.question import Item
from mph_tasks.models.declarations import GENERAL_STRATEGY
from mph_tasks.models.generation.options import DEFAULT_OPTIONS, GenerationOptions
from mph_tasks.prompts.few_shot import FewShotContext
from mph_tasks.task import Task

if TYPE_CHECKING:
    from mph_tasks.models.backends.base import Backend


@dataclass(frozen=True, slots=True)
class ItemRequest:
    """One item of a task, under one rotation of the speakers' names."""

    task: Task
    item: Item
    rotation: int = 0
    use_chat_template: bool = False
    instruction: str | None = None  # the user's system instruction, which precedes our system prompt
    few_shot: FewShotContext | None = None
    generation: GenerationOptions = DEFAULT_OPTIONS

    def prompt(
        self, special_tokens: Iterable[str] = (), dropped_turns: int = 0, prior: bool = False
    ) -> Prompt:
        """Render the prompt, with `special_tokens` escaped and without the oldest `dropped_turns` turns.

        If `prior` is true, render the prompt that measures the candidates' prior probabilities.
        """
        prompt = self.task.render_prompt(
            self.item, special_tokens, dropped_turns, self.rotation, self.few_shot, prior
        )
        if not self.instruction:
            return prompt
        return replace(prompt, system="\n\n".join(filter(None, [self.instruction, prompt.system])))

    def truncate_texts(self, max_characters: int | None) -> Self:
        """Return a copy whose texts have at most `max_characters` characters. None means no limit."""
        return replace(self, item=self.item.truncate_texts(max_characters)) if max_characters else self


class Entry(dict[str, Any]):
    """An element of a response. --log_samples serializes it with `str`, so that returns JSON."""

    __slots__ = ()

    def __str__(self) -> str:
        return json.dumps(self, ensure_ascii=False)


class Response(NamedTuple):
    """A model's response to one `ItemRequest`.

    `entries` has one of three forms:
    - an entry for each candidate, with `logprob`, `tokens` and optionally `prior`;
    - one entry with `pick` (a candidate's index, or None) and `status`;
    - one entry with `unasked`, the reason why the item was skipped.
    """

    entries: list[Entry]
    dropped_turns: int = 0
    strategy: str = GENERAL_STRATEGY  # the scoring strategy that computed it
    max_text_characters: int | None = None  # set if dropping turns was not enough to fit the context window

    @classmethod
    def from_skip_reason(cls, reason: str) -> Response:
        return cls([Entry(unasked=reason)])

    @property
    def is_trimmed(self) -> bool:
        return bool(self.dropped_turns or self.max_text_characters)


class Protocol(ABC):
    name: str  # the suffix of its tasks' names
    gives_scores: bool  # True if its entries hold log-probabilities, False if they hold a pick

    @abstractmethod
    def ask(self, backend: Backend, requests: Sequence[ItemRequest]) -> list[Response]:
        """Return a response to each request. It gets all of a run's requests, so that they can share work."""

    def validate(self) -> None:
        """Raise if the definition is invalid. This runs before any model is loaded."""
        if self.gives_scores not in (True, False):
            raise ValueError(f"gives_scores must be True or False, not {self.gives_scores!r}")

    def supports_task(self, task: Task) -> bool:
        """Return whether the likelihood task `task` has a variant with this protocol."""
        return task.question.is_choice and not task.form.suffix

    def list_variants(self, task: Task) -> Iterable[Task]:
        return [replace(task, protocol=self.name)] if self.supports_task(task) else []

    def format_logged_prompt(
        self, backend: Backend, request: ItemRequest, response: Response
    ) -> tuple[str, list[str]]:
        """Return the context and the continuations that the model received, for lm-eval's sample log."""
        truncated_request = request.truncate_texts(response.max_text_characters)
        prompt = truncated_request.prompt(backend.special_tokens, response.dropped_turns)
        return backend.format_context(prompt, request.use_chat_template), list(prompt.continuations)


def load_protocols() -> dict[str, Protocol]:
    return plugins.discover_definitions("PROTOCOL", Protocol, __name__)
