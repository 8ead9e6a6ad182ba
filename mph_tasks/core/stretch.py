"""A stretch: a long excerpt of a chat, with items at many of its turns.

The prompts of its items share a prefix, which a model processes once for all of them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mph_tasks.core.conversation import OUTSIDER, Conversation, Person, Turn
from mph_tasks.utils.hashing import shuffle_by_hash

THREAD_START = -1  # the `reply_to` of a turn that starts a thread


class Label(NamedTuple):
    """The corpus's annotations of a turn, which no prompt shows. None means unknown."""

    addressee: Person | None = None  # EVERYONE if the turn is for nobody in particular
    reply_to: int | None = None  # the index of the parent turn in the stretch, or THREAD_START
    thread: int | None = None  # an id that is shared by turns that reply links connect
    is_from_link: bool = False  # the turn's stated addressee comes from its reply link, and was not typed


class UserLabels(NamedTuple):
    """The user's own answers to whether the assistant should have answered a turn. No prompt shows them."""

    by_turn: tuple[bool | None, ...]  # None for a turn that is only context
    majority_fraction: float  # the share of the commoner label in the whole dataset


class ScriptedQuestion(NamedTuple):
    """A question that a chat was generated to answer. It is asked after the last turn."""

    question: str  # a `Question.name`
    subject: str  # a person or an object
    answer: Person


@dataclass(frozen=True)
class Stretch:
    id: str
    source: str  # the conversation that it is an excerpt of
    turns: tuple[Turn, ...]  # as the participants saw them
    labels: tuple[Label, ...]
    asked: range  # the indices of the turns that give items. Later turns serve only as distractors.
    member: Person | None = None  # an assistant; if set, `speak` is asked only about it
    scripted_questions: tuple[ScriptedQuestion, ...] = ()
    quiet_weight: float = 0  # its share of the messages in those stretches that have none for `member`
    user_labels: UserLabels | None = None  # if set, they alone give the items of `speak`

    @cached_property
    def full_conversation(self) -> Conversation:
        """All turns, with `people` in order of first appearance, so that each has one name in all items."""
        participants = [person for turn in self.turns for person in (turn.speaker, turn.addressee)]
        people = tuple(
            person for person in dict.fromkeys([*participants, self.member]) if person and person != OUTSIDER
        )
        return Conversation(self.id, self.turns, people[0], OUTSIDER, source=self.source, people=people)

    def slice_until(self, end: int, next_speaker: Person, id_suffix: str = "") -> Conversation:
        """Return the conversation of `turns[:end]`. `id_suffix` distinguishes items with the same turns."""
        return Conversation(
            f"{self.id}-{end:03}{id_suffix}",
            self.turns[:end],
            next_speaker,
            OUTSIDER,
            source=self.source,
            full_conversation=self.full_conversation,
        )

    def before(self, index: int) -> Conversation:
        """Return the conversation whose next turn is `turns[index]`, with that turn's labelled addressee."""
        turn = self.turns[index]
        return Conversation(
            f"{self.id}-{index:03}",
            self.turns[:index],
            turn.speaker,
            self.labels[index].addressee or OUTSIDER,
            (turn.text,),
            source=self.source,
            full_conversation=self.full_conversation,
        )

    def shuffle_indices[T: int](self, values: Iterable[T], purpose: str) -> list[T]:
        """Return distinct integers in a pseudorandom order, seeded by this stretch's id and `purpose`."""
        return self.shuffle_by_key(values, purpose, str)

    def shuffle_by_key[T](self, values: Iterable[T], purpose: str, serialize: Callable[[T], str]) -> list[T]:
        """Like `shuffle_indices`, for any type. `serialize` must give each value a distinct, stable key."""
        return shuffle_by_hash(values, lambda value: f"{self.id} {purpose} {serialize(value)}")
