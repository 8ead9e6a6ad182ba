"""The record types that a reader yields."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

# Values of `RawMessage.exclusion_reason`, which `mph build` prints. A reader may define more.
REASON_NOTICE = "joins, leaves and other notices"
REASON_BOT = "by bots"
REASON_UNKNOWN_SPEAKER = "by an unknown or deleted speaker"
REASON_MEDIA = "pictures, files, calls and polls"
REASON_DELETED = "deleted"

ADDRESSEE_EVERYONE = "everyone"  # the addressee of a message to the whole group


class RawMessage(msgspec.Struct, frozen=True, gc=False):
    """A message as the export stores it, before its addressee is resolved and its text is masked."""

    conversation: tuple[str, ...]  # a key, equal in every file that contains a part of the conversation
    speaker: str  # a `RawPerson.id`
    text: str
    id: str = ""
    time: float = 0  # a sort key; messages with equal times stay in the order in which they are yielded
    addressee: str = ""  # a person's id or name, or `ADDRESSEE_EVERYONE`
    reply_to: str = ""  # the parent's `id`; the message's own `id` if it is known to start a thread
    exclusion_reason: str = ""  # if set, the message is not a turn, but can still be a reply's parent
    in_thread: bool = False  # `reply_to` is the thread's first message, not necessarily the one answered
    is_labelled: bool = False  # annotators added `addressee` and `reply_to`; the participants saw neither
    should_answer: bool | None = None  # the user's label: should the assistant have answered it?


class RawPerson(NamedTuple):
    """Yielded for every speaker, and for anyone else whom the export names."""

    id: str
    names: tuple[str, ...]  # the strings to mask in message texts
    is_bot: bool | None = None  # None if the export does not say, so it is inferred from `names`
    is_nickname: bool = False  # `names` were freely chosen on a public service, so they may be any word
    is_relayed: bool = False  # a bot posts under `names` for another person, so they are private


class ExportOrigin(NamedTuple):
    """The provenance of an export, for the dataset card."""

    source: str
    credit: str = ""
    licence: str = ""


class ReaderRemark(NamedTuple):
    """A note for the user on how a file was read, such as which columns were used."""

    text: str


RecordIterator = Iterator[RawMessage | RawPerson | ExportOrigin | ReaderRemark]
