"""A hit is a span of text that may be a participant's name."""

from dataclasses import dataclass, field
from enum import Enum, auto

import msgspec

from mph_tasks.ingest.masking.forms import FormRole


class HitKind(Enum):
    """What the word lists alone say about a hit. The members' names are keys in `weights/names.tsv`."""

    NAME = auto()  # `Deepak`, `xk_42`
    MOSTLY_NAME = auto()  # `bob`
    MOSTLY_WORD = auto()  # `bill`
    WORD = auto()  # `kernel`, as a handle
    COMMON_WORD = auto()  # `windows`, as a handle
    MISSPELT = auto()  # not a word, and nearly a name
    SHORT_FORM = auto()  # a part or diminutive of a name: `seba`


@dataclass(slots=True)
class NameEntry:
    """A name form's key, and the ids of the people who have that form."""

    key: str
    role: FormRole
    is_public: bool  # every owner chose it as a nickname in a public channel, so it may be jargon
    owners: set[str] = field(default_factory=set)
    spellings: list[str] = field(default_factory=list)  # of a handle, with its punctuation; longest first
    relation: str = ""  # of a short form to its name, such as "prefix"


class Hit(msgspec.Struct, frozen=True, gc=False):
    start: int
    end: int
    entry: NameEntry
    kind: HitKind
