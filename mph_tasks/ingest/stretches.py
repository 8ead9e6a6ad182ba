"""Splits conversations into stretches, which may have any number of speakers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mph_tasks.core.conversation import EVERYONE, Person, Turn, infer_addressee
from mph_tasks.core.stretch import THREAD_START, Label, Stretch

MAX_TURN_CHARACTERS = 500  # a longer text is truncated
TRAILING_TURNS = 25  # follow the asked turns, and supply false responses
TURN_OVERHEAD_BYTES = 26  # for a turn's names and punctuation
CONTEXT_BYTE_SHARE = 0.45  # of `max_bytes`, for the turns before the first asked turn
MIN_CONTEXT_TURNS = 2
# Replaces each name in a text by its owner's entry in the mapping, and leaves no other name.
MaskFunction = Callable[[str, Mapping[str, Person]], str]


class LabelledMessage(NamedTuple):
    speaker: str
    text: str
    stated_addressee: str = ""  # as the participants could see it
    labelled_addressee: str | None = None  # from the corpus's labels; may be EVERYONE
    parent_index: int | None = None  # the index of the message that it replies to, or THREAD_START
    is_from_link: bool = False  # `stated_addressee` comes from a visible reply link
    replies_to_parent: bool = True  # if false, `parent` only identifies the thread


class StretchSpan(NamedTuple):
    """A stretch's indices in its conversation."""

    start: int
    asked_start: int
    asked_end: int


@dataclass(frozen=True)
class StretchConfig:
    """The size limits of a stretch. With the defaults, English text takes under 1,024 tokens."""

    context_turns: int = 15  # before the first asked turn
    asked_turns: int = 25
    max_bytes: int = 3000

    def get_first_asked_index(self, message_count: int) -> int:
        """A conversation with a small `message_count` gets fewer than `context_turns` turns of context."""
        return min(self.context_turns, max(message_count // 3, MIN_CONTEXT_TURNS))

    def iter_spans(self, texts: Sequence[str], min_asked_index: int = 0) -> Iterator[StretchSpan]:
        """Yield spans whose asked ranges partition `texts` from `min_asked_index` on."""
        first_asked = max(min_asked_index, self.get_first_asked_index(len(texts)))
        while first_asked < len(texts):
            span = self.compute_span(texts, first_asked)
            yield span
            first_asked = span.asked_end

    def compute_span(self, texts: Sequence[str], first_asked: int) -> StretchSpan:
        start = end = first_asked
        byte_count = 0
        min_start = max(first_asked - self.context_turns, 0)
        while start > min_start and byte_count < CONTEXT_BYTE_SHARE * self.max_bytes:
            start -= 1
            byte_count += _count_turn_bytes(texts[start])
        while end < min(first_asked + self.asked_turns, len(texts)):
            byte_count += _count_turn_bytes(texts[end])
            if byte_count > self.max_bytes and end > first_asked:
                break
            end += 1
        return StretchSpan(start, first_asked, end)


def resolve_link_addressees(messages: Sequence[LabelledMessage]) -> list[LabelledMessage]:
    """Fill in each missing `labelled_addressee` from the message's parent.

    A reply addresses its parent's speaker. A reply to one's own message inherits that message's addressee.
    """
    resolved: list[LabelledMessage] = []
    for message in messages:
        if message.labelled_addressee is None and message.parent_index == THREAD_START:
            message = message._replace(labelled_addressee=EVERYONE)
        elif (
            message.labelled_addressee is None
            and message.parent_index is not None
            and message.replies_to_parent
        ):
            parent = resolved[message.parent_index]
            if parent.speaker == message.speaker:
                addressee = parent.stated_addressee or parent.labelled_addressee
            else:
                addressee = parent.speaker
            message = message._replace(labelled_addressee=addressee)
        resolved.append(message)
    return resolved


def select_evenly(count: int, total: int) -> list[int]:
    """Return `count` evenly spaced indices in `range(total)`, or all of them if `count` is too large."""
    if count >= total:
        return list(range(total))
    return [(2 * index + 1) * total // (2 * count) for index in range(count)]


def create_stretch(
    name: str,
    source: str,
    messages: Sequence[LabelledMessage],
    span: StretchSpan,
    mask: MaskFunction,
    member: str = "",
) -> Stretch:
    """Return the stretch with the id `name`. `member` is the assistant's speaker id, if there is one."""
    included_messages = messages[span.start : span.asked_end + TRAILING_TURNS]
    ids = [id for message in included_messages for id in (message.speaker, message.stated_addressee)]
    distinct_ids = dict.fromkeys(filter(None, [*ids, member]))
    people = {id: f"<@{number}>" for number, id in enumerate(distinct_ids, 1)}
    turns: list[Turn] = []
    for message in included_messages:
        speaker = people[message.speaker]
        is_inferred = not message.stated_addressee
        addressee = infer_addressee(speaker, turns) if is_inferred else people[message.stated_addressee]
        turns.append(Turn(speaker, addressee, is_inferred, _truncate_text(mask(message.text, people))))
    indices = range(span.start, span.start + len(included_messages))
    labels = tuple(_create_label(messages, index, span.start, people) for index in indices)
    asked = range(span.asked_start - span.start, span.asked_end - span.start)
    return Stretch(name, source, tuple(turns), labels, asked, people.get(member))


def _count_turn_bytes(text: str) -> int:
    return len(text[:MAX_TURN_CHARACTERS].encode()) + TURN_OVERHEAD_BYTES


def _truncate_text(text: str) -> str:
    """Truncate at a word boundary, so that no person's placeholder is split."""
    if len(text) <= MAX_TURN_CHARACTERS:
        return text
    prefix = text[:MAX_TURN_CHARACTERS]
    return (prefix.rpartition(" ")[0] or prefix.partition("<@")[0]) + " …"


def _create_label(
    messages: Sequence[LabelledMessage], index: int, stretch_start: int, people: Mapping[str, Person]
) -> Label:
    message = messages[index]
    addressee_id = message.stated_addressee or message.labelled_addressee
    addressee = EVERYONE if addressee_id == EVERYONE else people.get(addressee_id or "")
    if message.parent_index is None:
        return Label(addressee)
    reply_to = None
    if message.replies_to_parent and message.parent_index == THREAD_START:
        reply_to = THREAD_START
    elif message.replies_to_parent and message.parent_index >= stretch_start:
        reply_to = message.parent_index - stretch_start
    return Label(addressee, reply_to, _find_thread_root(messages, index), message.is_from_link)


def _find_thread_root(messages: Sequence[LabelledMessage], index: int) -> int:
    while (parent := messages[index].parent_index) is not None and parent != THREAD_START:
        index = parent
    return index
