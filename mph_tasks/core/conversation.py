"""A conversation's turns, and the ground truth of its next turn.

A person is identified by a string that occurs in no text by chance, such as `<@U17>`. In a text, that string
is a mention. A model never sees it: it is replaced by a name when a prompt is rendered.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from mph_tasks.errors import MphError

Person = str
OUTSIDER: Person = "[OTHER]"  # anyone who is not a participant
EVERYONE: Person = "[ALL]"  # the addressee of a turn that is for nobody in particular
NO_TURN = "[NONE]"  # the parent of a turn that starts a thread
MAX_CACHED_TURNS = 4096


@dataclass(frozen=True, slots=True)
class Turn:
    speaker: Person
    addressee: Person
    inferred: bool  # the source states no addressee, so `addressee` is a guess
    text: str = ""  # empty if only the notes were published
    reply_to: int | None = None  # the index of the parent turn, if the source has reply links


@dataclass(frozen=True)
class Conversation:
    """A sequence of turns, after which `next_speaker` writes `responses[response]` to `addressee`."""

    id: str
    turns: tuple[Turn, ...]
    next_speaker: Person
    addressee: Person
    responses: tuple[str, ...] = ()  # the true response, and any distractors
    response: int = 0
    source: str = ""  # such as a channel; empty if no other conversation has the same source
    # The notes, keyed by the scheme of the prompt that generated them.
    summary: Mapping[str, str] | None = None
    description: Mapping[str, str] | None = None
    people: tuple[Person, ...] = ()  # the next speaker first; by default, then the others by recency
    # The stretch that this is a prefix of, if any. A person has one name in all items of a stretch.
    full_conversation: Conversation | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not self.people:
            object.__setattr__(self, "people", order_by_recency(self.turns, self.next_speaker))
        elif self.people[0] != self.next_speaker:
            raise MphError(
                f"Conversation {self.id!r}: people[0]={self.people[0]!r} must equal "
                f"next_speaker={self.next_speaker!r}."
            )

    def before(self, index: int) -> Conversation:
        """Return the conversation whose next turn is `turns[index]`."""
        turn = self.turns[index]
        return Conversation(
            f"{self.id}-{index}",
            self.turns[:index],
            turn.speaker,
            turn.addressee,
            (turn.text,),
            source=self.source or self.id,
        )

    def rename_people(self, names: Mapping[Person, Person]) -> Conversation:
        """Return a copy with each key of `names` replaced by its value, in texts and notes too."""

        def rename_notes(notes: Mapping[str, str] | None) -> Mapping[str, str] | None:
            if notes is None:
                return None
            return {scheme: rename_people(note, names) for scheme, note in notes.items()}

        return replace(
            self,
            turns=tuple(map(_get_turn_renamer(tuple(names.items())), self.turns)),
            next_speaker=names.get(self.next_speaker, self.next_speaker),
            addressee=names.get(self.addressee, self.addressee),
            responses=tuple(rename_people(response, names) for response in self.responses),
            summary=rename_notes(self.summary),
            description=rename_notes(self.description),
            people=tuple(names.get(person, person) for person in self.people),
        )


def order_by_recency(turns: Sequence[Turn], next_speaker: Person) -> tuple[Person, ...]:
    """Return `next_speaker`, the other speakers from the most recent, then those who were only addressed."""
    speakers = [turn.speaker for turn in reversed(turns)]
    addressees = [turn.addressee for turn in reversed(turns) if turn.addressee != OUTSIDER]
    return tuple(dict.fromkeys([next_speaker, *speakers, *addressees]))


def rename_people(text: str, names: Mapping[Person, Person]) -> str:
    """Replace each key of `names` in `text` by its value, in one pass, so that two people can be swapped."""
    if not names:
        return text
    return _compile_people_pattern(tuple(names)).sub(lambda match: names[match[0]], text)


@lru_cache(maxsize=4)
def _get_turn_renamer(name_pairs: tuple[tuple[Person, Person], ...]) -> Callable[[Turn], Turn]:
    """Return a cached function, because the items of a stretch share their names and most of their turns."""
    names = dict(name_pairs)

    @lru_cache(maxsize=MAX_CACHED_TURNS)
    def rename_turn(turn: Turn) -> Turn:
        speaker = names.get(turn.speaker, turn.speaker)
        addressee = names.get(turn.addressee, turn.addressee)
        return Turn(speaker, addressee, turn.inferred, rename_people(turn.text, names), turn.reply_to)

    return rename_turn


@lru_cache(maxsize=256)
def _compile_people_pattern(people: tuple[Person, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(people, key=len, reverse=True))))


def infer_addressee(speaker: Person, earlier_turns: Sequence[Turn]) -> Person:
    """Return the most recent speaker other than `speaker`: the paper's guess for an unstated addressee."""
    return next((turn.speaker for turn in reversed(earlier_turns) if turn.speaker != speaker), OUTSIDER)
