"""Ordinary names for a conversation's people, drawn so that a name is independent of the person's role."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

from mph_tasks.core.conversation import EVERYONE, NO_TURN, OUTSIDER, Conversation, Person
from mph_tasks.core.question import Item
from mph_tasks.core.tags import get_speaker_tags
from mph_tasks.utils.hashing import shuffle_by_hash
from mph_tasks.utils.resources import TEMPLATES_DIRECTORY


class NamePool(NamedTuple):
    """The names of one language."""

    people: tuple[str, ...]  # for the people of an item
    examples: tuple[str, ...]  # for the people of few-shot examples
    words: dict[str, str]  # for OUTSIDER, EVERYONE and NO_TURN

    def serialize(self) -> list[Any]:
        """Return its part of `prompt_hash`. Stored runs hold that hash, so the order is frozen."""
        return [self.people, self.examples, self.words]


def _load_name_pools() -> dict[str, NamePool]:
    tables = tomllib.loads((TEMPLATES_DIRECTORY / "prompts" / "names.toml").read_text(encoding="utf-8"))
    return {
        language: NamePool(
            people=tuple(table["people"]),
            examples=tuple(table["examples"]),
            words={OUTSIDER: table["outsider"], EVERYONE: table["everyone"], NO_TURN: table["no_turn"]},
        )
        for language, table in tables.items()
    }


NAME_POOLS = _load_name_pools()  # by language


def draw_names(conversation: Conversation, names: tuple[str, ...] = NAME_POOLS["en"].people) -> Sequence[str]:
    """Return one of `names` for each of `conversation.people`, excluding any that occurs in its texts.

    The draw depends only on `conversation`, so every question about it shows the same log.
    """
    texts = (*[turn.text for turn in conversation.turns], *conversation.responses)
    return _draw_unused_names(names, conversation.id, texts, len(conversation.people))


@lru_cache(maxsize=64)  # for the items of a stretch
def _draw_unused_names(
    names: tuple[str, ...], conversation_id: str, texts: tuple[str, ...], person_count: int
) -> Sequence[str]:
    text = " ".join(texts).lower()
    # This key determines the names in every prompt, so its format is frozen.
    shuffled_names = shuffle_by_hash(names, lambda name: f"{conversation_id} 0 {name}")
    unused_names = (name for name in shuffled_names if not _contains_name(text, name.lower()))
    drawn_names = list(islice(unused_names, person_count))
    return drawn_names if len(drawn_names) == person_count else _number_names(shuffled_names, person_count)


def draw_name_mapping(conversation: Conversation, names: tuple[str, ...]) -> dict[Person, str]:
    """Return each person's name. For a prefix of a stretch, they are drawn for the whole stretch."""
    full_conversation = conversation.full_conversation or conversation
    return dict(zip(full_conversation.people, draw_names(full_conversation, names), strict=True))


def _contains_name(text: str, name: str) -> bool:
    """An ASCII name must be a whole word. Any other may be in a script without spaces, and match anywhere."""
    return name in text and (not name.isascii() or bool(re.search(rf"\b{name}\b", text)))


def _number_names(names: Sequence[str], count: int) -> list[str]:
    """Return `count` names with a number each. Numbers are zero-padded, so no name is a prefix of another."""
    max_number = count // len(names) + 1
    width = len(str(max_number))
    return [f"{name}{number:0{width}}" for number, name in product(range(1, max_number + 1), names)][:count]


def assign_names(
    item: Item, language: str, rotation: int = 0, *, fixed_names: Mapping[Person, str] | None = None
) -> Item:
    """Return `item` with an ordinary name for each person. The other speakers' names shift by `rotation`.

    Anyone who drew one of `fixed_names` gets the name that its owner drew.
    """
    pool = NAME_POOLS[language]
    names = draw_name_mapping(item.conversation, pool.people)
    others = item.conversation.people[1:]
    rotated_names = [names[person] for person in others[rotation:] + others[:rotation]]
    names |= zip(others, rotated_names, strict=True)
    for owner, fixed_name in (fixed_names or {}).items():
        namesakes = [person for person, name in names.items() if name.casefold() == fixed_name.casefold()]
        names |= dict.fromkeys(namesakes, names[owner]) | {owner: fixed_name}
    return item.rename_people(names | pool.words)


def assign_tags(item: Item, rotation: int = 0) -> Item:
    """Return `item` with a speaker tag for each person. The other speakers' tags shift by `rotation`."""
    conversation = item.conversation
    next_speaker_tag, *other_tags = get_speaker_tags(len(conversation.people))
    tags = (next_speaker_tag, *other_tags[rotation:], *other_tags[:rotation])
    if tags == conversation.people:
        return item
    # A tag that a text already contains mentions nobody, so it is escaped.
    names: dict[Person, Person] = {tag: f"[ {tag[1:]}" for tag in tags}
    # A person of the stretch who has not appeared yet is an outsider.
    names |= dict.fromkeys((conversation.full_conversation or conversation).people, OUTSIDER)
    names |= zip(conversation.people, tags, strict=True)
    return item.rename_people(names)
