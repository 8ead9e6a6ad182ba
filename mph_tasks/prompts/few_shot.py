"""Samples a prompt's few-shot examples, and its prior's context, from the subset's other conversations."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple

from mph_tasks.core.conversation import EVERYONE, OUTSIDER, Conversation, Turn, rename_people
from mph_tasks.core.stretch import Stretch
from mph_tasks.errors import MphError
from mph_tasks.prompts.speaker_names import NAME_POOLS, NamePool, draw_name_mapping

MAX_SHOTS = 50
PRIOR_CONTEXT_TURNS = 15
MAX_EXAMPLE_CHARACTERS = 500  # of a message, so that one long message does not lengthen every prompt
MIN_OVERLAP_WORDS = 6  # a shared message that is shorter, such as "thanks", is no evidence of overlap


class FewShotContext(NamedTuple):
    """Turns from other conversations, whose people have their names already."""

    examples: tuple[tuple[Turn, ...], ...] = ()  # each ends with its true next turn
    # One turn each from unrelated conversations, which gives the corpus's style without a topic.
    prior_context: tuple[Turn, ...] = ()


class FewShotSampler:
    """Uses the first of `chats` for every item, so that the items' prompts share a prefix.

    A later chat is used only instead of one that overlaps the item.
    """

    def __init__(
        self, chats: Iterable[Conversation | Stretch], shots: int, has_prior: bool, language: str = "en"
    ) -> None:
        if not 0 <= shots <= MAX_SHOTS:
            raise MphError(f"--num_fewshot must be from 0 to {MAX_SHOTS}, not {shots}.")
        self._shot_count = shots
        self._prior_turn_count = PRIOR_CONTEXT_TURNS if has_prior else 0
        self._pending_sources = (
            _ExampleSource(conversation, NAME_POOLS[language])
            for conversation in map(_convert_to_conversation, chats)
            if conversation.turns
        )
        self._loaded_sources: list[_ExampleSource] = []

    def sample_context(self, conversation: Conversation) -> FewShotContext:
        if not self._shot_count and not self._prior_turn_count:
            return FewShotContext()
        excluded_texts = _collect_excluded_texts(conversation)
        valid_examples = (
            source.example_turns
            for source in self._iter_other_sources(conversation)
            if source.is_valid_example(excluded_texts)
        )
        examples = tuple(islice(valid_examples, self._shot_count))
        if len(examples) < self._shot_count:
            raise MphError(
                f"The subset has too few other conversations for --num_fewshot {self._shot_count}."
            )
        last_turns = (
            source.last_turn
            for source in self._iter_other_sources(conversation)
            if source.last_text not in excluded_texts
        )
        return FewShotContext(examples, tuple(islice(last_turns, self._prior_turn_count)))

    def _iter_other_sources(self, conversation: Conversation) -> Iterator[_ExampleSource]:
        """Yield the sources that do not come from the row of `conversation`, loading them on demand."""
        for index in count():
            if index == len(self._loaded_sources):
                if (next_source := next(self._pending_sources, None)) is None:
                    return
                self._loaded_sources.append(next_source)
            source = self._loaded_sources[index]
            if _get_row_id(source.conversation) != _get_row_id(conversation):
                yield source


class _ExampleSource:
    """A conversation that can provide an example, or a turn of the prior's context."""

    def __init__(self, conversation: Conversation, pool: NamePool) -> None:
        self.conversation = conversation
        names = draw_name_mapping(conversation, pool.examples) | pool.words
        self._named_conversation = conversation.rename_people(names)
        self.last_turn = _truncate_turn(self._named_conversation.turns[-1])
        self.last_text = _normalize_text(conversation.turns[-1].text, conversation)

    @cached_property
    def example_turns(self) -> tuple[Turn, ...]:
        """Its turns, followed by the true next turn."""
        conversation = self._named_conversation
        next_turn = Turn(
            conversation.next_speaker,
            conversation.addressee,
            inferred=self.conversation.addressee in (OUTSIDER, EVERYONE),
            text=conversation.responses[conversation.response],
        )
        return tuple(map(_truncate_turn, (*conversation.turns, next_turn)))

    def is_valid_example(self, excluded_texts: set[str]) -> bool:
        return bool(self.conversation.responses) and self._normalized_texts.isdisjoint(excluded_texts)

    @cached_property
    def _normalized_texts(self) -> set[str]:
        conversation = self.conversation
        texts = [*(turn.text for turn in conversation.turns), conversation.responses[conversation.response]]
        return {_normalize_text(text, conversation) for text in texts}


def _convert_to_conversation(chat: Conversation | Stretch) -> Conversation:
    """Return a stretch's turns before its first asked turn. If it has none, return its first few turns."""
    if isinstance(chat, Conversation):
        return chat
    return chat.before(chat.asked.start if chat.asked else min(len(chat.turns) - 1, PRIOR_CONTEXT_TURNS))


def _get_row_id(conversation: Conversation) -> str:
    return (conversation.full_conversation or conversation).id


def _truncate_turn(turn: Turn) -> Turn:
    return replace(turn, text=turn.text[:MAX_EXAMPLE_CHARACTERS])


def _collect_excluded_texts(conversation: Conversation) -> set[str]:
    """Return the normalized texts that would leak `conversation` if an example contained them."""
    long_texts = [turn.text for turn in conversation.turns if len(turn.text.split()) >= MIN_OVERLAP_WORDS]
    return {_normalize_text(text, conversation) for text in [*long_texts, *conversation.responses]}


def _normalize_text(text: str, conversation: Conversation) -> str:
    """Remove mentions, because a person's id differs between windows of the same chat."""
    people = (*(conversation.full_conversation or conversation).people, OUTSIDER)
    return " ".join(rename_people(text, dict.fromkeys(people, " ")).split()).strip(" :,")
