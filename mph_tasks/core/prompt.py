"""Rendered prompts, one class for each layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, override

ChatMessage = dict[str, str]  # the keys are `role`, `content` and optionally `name`


@dataclass(frozen=True)
class Prompt:
    """A model's input, before any chat template is applied."""

    system: str
    user: str
    answer: str  # the start of the answer, which the model continues
    continuations: tuple[str, ...]  # each scored text, with one leading space

    @property
    def text(self) -> str:
        """The context for a model that gets no chat template."""
        return "\n\n".join(filter(None, [self.system, f"{self.user}\n\n{self.answer}"]))

    @property
    def messages(self) -> tuple[str, str]:
        """The user message and the prefilled assistant message, for a model with a chat template."""
        return self.user, self.answer

    @property
    def variants(self) -> Sequence[Prompt]:
        """The prompts that are scored: this one, or one for each candidate prefix."""
        return [self]

    def serialize(self) -> dict[str, Any]:
        """Return the input of `prompt_hash`. Stored runs hold that hash, so the keys and order are frozen."""
        return {
            "system": self.system,
            "user": self.user,
            "answer": self.answer,
            "continuations": self.continuations,
        }


@dataclass(frozen=True)
class LogPrompt(Prompt):
    """`user` is a chat log, and `answer` starts its next line."""

    request: str  # the instruction to continue the log, used only with a chat template
    is_prefilled: bool = False  # with a chat template, the log is in the assistant message, not the user's
    # If set, the line to insert before `answer` for each candidate. An empty string inserts none.
    candidate_prefixes: tuple[str, ...] = ()

    @property
    def variants(self) -> Sequence[Prompt]:
        answers = (
            f"{prefix}\n{self.answer}" if prefix else self.answer for prefix in self.candidate_prefixes
        )
        return [replace(self, answer=answer, candidate_prefixes=()) for answer in answers] or [self]

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, [self.system, self._log_and_answer]))

    @property
    def messages(self) -> tuple[str, str]:
        if self.is_prefilled:
            return self.request, self._log_and_answer
        return "\n\n".join(filter(None, [self.request, self.user])), self.answer

    @property
    def _log_and_answer(self) -> str:
        return f"{self.user}\n{self.answer}".lstrip("\n")

    @override
    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {
            "request": self.request,
            "continues": self.is_prefilled,
            "leads": self.candidate_prefixes,
        }


@dataclass(frozen=True)
class ChatPrompt(Prompt):
    """A generative prompt. `continuations` are the valid replies, and `answer` is only for a base model."""

    history: tuple[ChatMessage, ...]  # the messages before the last user message
    option_texts: tuple[str, ...]  # the candidates' texts, if the valid replies are letters

    @property
    def chat_messages(self) -> list[ChatMessage]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        return [*system, *self.history, {"role": "user", "content": self.user}]

    @property
    def text(self) -> str:
        return "\n".join([*(message["content"] for message in self.chat_messages), self.answer])

    @property
    def answers(self) -> list[str]:
        return [text.strip() for text in self.continuations]

    @override
    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {"before": self.history, "texts": self.option_texts}
