"""Creates an item of `speak` from a live chat, which is read by the same code as an export."""

import zlib
from collections.abc import Sequence

from mph_tasks.core.question import Item
from mph_tasks.errors import MphError
from mph_tasks.ingest import stretches
from mph_tasks.ingest.export import create_export
from mph_tasks.ingest.participants import Corrections
from mph_tasks.ingest.readers.person_ids import get_person_id
from mph_tasks.ingest.readers.records import RawMessage, RawPerson, RecordIterator
from mph_tasks.ingest.readers.sources import MAX_MESSAGE_CHARACTERS
from mph_tasks.ingest.stretches import LabelledMessage, StretchConfig, StretchSpan
from mph_tasks.questions import speaking_up

ChatTurn = Sequence[str]  # (speaker, text) or (speaker, text, addressee)
ANCHOR_LOOKBACK = 500  # turns
STRIDE_MULTIPLE = 5  # keeps the stride constant while a short chat grows
HISTORY_LENGTH = 60  # turns before the log that supply participants, quoted texts and secrets


def create_item(turns: Sequence[ChatTurn], member: str) -> Item:
    """Return the item that asks whether the last of `turns` is for `member`."""
    if not isinstance(member, str) or not member.strip():
        raise MphError(f"member must be a speaker's name, not {member!r}.")
    if not turns:
        raise MphError("turns is empty: there is no message to ask about.")
    recent_turns = [
        _validate_turn(turns[index], index)
        for index in range(max(len(turns) - ANCHOR_LOOKBACK, 0), len(turns))
    ]
    log_start = select_log_start(recent_turns)
    records = _create_records(recent_turns[max(log_start - HISTORY_LENGTH, 0) :], member)
    export = create_export(records, Corrections(assistant=member), keep_empty=True)
    bot_ids = export.participants.bot_ids
    post_count = sum(get_person_id(speaker) not in bot_ids for speaker, _, _ in recent_turns[log_start:])
    *context, last_post = export.conversations[0][-post_count:]
    posts = [*(post for post in context if post.text), last_post]
    messages = [LabelledMessage(post.speaker, post.text, post.addressee) for post in posts]
    last_index = len(messages) - 1
    span = StretchSpan(0, last_index, last_index + 1)
    stretch = stretches.create_stretch(
        "live", "", messages, span, export.participants.mask_text, get_person_id(member)
    )
    assert stretch.member
    return speaking_up.create_unlabelled_item(stretch, last_index, stretch.member)


def select_log_start(turns: Sequence[tuple[str, str, str]]) -> int:
    """Return the index of the first turn to show, such that the log has 16 to 40 turns if `turns` has.

    The KV cache is reusable only while the log starts with the same message. Starts are therefore counted
    from an anchor, the turn with the smallest checksum, instead of from index 0. The anchor rarely changes,
    whether the caller appends to a list or passes a sliding window, and it needs no state between calls.
    """
    max_start = len(turns) - StretchConfig.context_turns - 1
    stride = min((max_start + 1) // STRIDE_MULTIPLE * STRIDE_MULTIPLE, StretchConfig.asked_turns)
    if stride <= 0:
        return 0
    checksums = [
        zlib.crc32(f"{speaker} {text[: stretches.MAX_TURN_CHARACTERS]}".encode(errors="replace"))
        for speaker, text, _ in turns
    ]
    anchor = checksums.index(min(checksums))
    return max_start - (max_start - anchor) % stride


def _validate_turn(turn: ChatTurn, index: int) -> tuple[str, str, str]:
    if isinstance(turn, Sequence) and not isinstance(turn, str) and len(turn) in (2, 3):
        speaker, text, addressee = (*turn, "")[:3]
        addressee = addressee or ""
        if all(isinstance(field, str) for field in (speaker, text, addressee)) and speaker.strip():
            return speaker, text, addressee
    raise MphError(f"Turn {index} must be (speaker, text) or (speaker, text, addressee), not {turn!r:.80}.")


def _create_records(turns: Sequence[tuple[str, str, str]], member: str) -> RecordIterator:
    for name in dict.fromkeys([member, *(speaker for speaker, _, _ in turns)]):
        # Other bots' messages are dropped, as in an export, but the message in question never is.
        is_last_speaker = get_person_id(name) == get_person_id(turns[-1][0])
        yield RawPerson(get_person_id(name), (name,), is_bot=False if is_last_speaker else None)
    for speaker, text, addressee in turns:
        yield RawMessage(
            (), get_person_id(speaker), text[:MAX_MESSAGE_CHARACTERS], addressee=get_person_id(addressee)
        )
