"""Groups the readers' messages into ordered conversations, and resolves each message's addressee."""

import difflib
import gc
import sys
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from mph_tasks.errors import MphError
from mph_tasks.ingest import readers
from mph_tasks.ingest.mentions import find_mentions, select_addressee
from mph_tasks.ingest.name_matching import fold_case, replace_spans
from mph_tasks.ingest.normalization import normalize_text
from mph_tasks.ingest.participant_detection import create_participants, merge_persons
from mph_tasks.ingest.participants import (
    ADDRESSEE_PUNCTUATION,
    NO_SINGLE_ADDRESSEE,
    Corrections,
    Participants,
)
from mph_tasks.ingest.quotations import QuotationRemover
from mph_tasks.ingest.readers.records import (
    ADDRESSEE_EVERYONE,
    REASON_BOT,
    REASON_NOTICE,
    ExportOrigin,
    RawMessage,
    RawPerson,
    ReaderRemark,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import ReaderOptions

NO_CORRECTIONS = Corrections()
SIMILAR_NAME_RATIO = 0.75
REASON_NO_TEXT = "without text"
REASON_OWN_MESSAGE = "the assistant's own messages"


class Post(NamedTuple):
    """A normalized, unmasked message. `speaker` and `addressee` are person ids."""

    speaker: str
    addressee: str  # empty if none is stated
    text: str


class PostFlag(IntEnum):
    """Bit masks. They are not an `IntFlag`, whose operators are much slower than those of `int`."""

    FROM_LABEL = 1  # its addressee comes from a corpus's labels, and was not visible to the participants
    FROM_LINK = 2  # its addressee comes from a reply link, and was not typed
    IN_THREAD = 4  # its link only identifies its thread
    TO_ALL = 8  # a corpus labels it as addressed to everyone
    THREAD_START = 16  # a corpus labels it as the start of a thread
    SHOULD_ANSWER = 32  # the user labels it as one that the assistant should have answered
    SHOULD_NOT_ANSWER = 64


@dataclass
class Export:
    """The content of one or more files."""

    participants: Participants
    origins: list[ExportOrigin]
    remarks: list[str]  # on how the files were read
    skipped_files: list[str] = field(default_factory=list)  # files of no known format
    conversations: list[list[Post]] = field(default_factory=list)
    # By post: the distance to its parent, or 0.
    parent_distances: list[array[int]] = field(default_factory=list)
    flags: list[bytearray] = field(default_factory=list)  # by post: its `PostFlag` bits
    excluded_counts: Counter[str] = field(default_factory=Counter)  # messages, by reason
    addressee_source_counts: Counter[str] = field(default_factory=Counter)  # posts
    ignored_label_counts: Counter[str] = field(default_factory=Counter)  # the user's labels, by reason
    # Only with the user's labels: by conversation and post index, each text that lost a mention, as typed.
    typed_texts: dict[tuple[int, int], str] | None = None


def read_export(
    paths: Sequence[Path], options: ReaderOptions, corrections: Corrections = NO_CORRECTIONS
) -> Export:
    skipped: list[str] = []
    with pause_garbage_collection():
        export = create_export(readers.read_records(paths, options, skipped), corrections)
    if not export.conversations:
        hint = f" These are in no known format: {', '.join(skipped[:5])}." if skipped else ""
        raise MphError(f"There is no message in {', '.join(map(str, paths))}.{hint}")
    export.skipped_files = skipped
    return export


def create_export(records: RecordIterator, corrections: Corrections, *, keep_empty: bool = False) -> Export:
    """A message that has no text besides its addressee's name is dropped, unless `keep_empty` is true."""
    messages_by_conversation: dict[tuple[str, ...], list[RawMessage]] = {}
    persons: dict[str, RawPerson] = {}
    merged_records: set[RawPerson] = set()
    origins: set[ExportOrigin] = set()
    remarks: list[str] = []
    for record in records:
        if isinstance(record, RawMessage):
            messages_by_conversation.setdefault(record.conversation, []).append(record)
        elif isinstance(record, ExportOrigin):
            origins.add(record)
        elif isinstance(record, ReaderRemark):
            remarks.append(record.text)
        elif record not in merged_records:
            merged_records.add(record)
            persons[record.id] = merge_persons(persons.get(record.id, record), record)
    all_messages = chain.from_iterable(messages_by_conversation.values())
    has_labels = bool(corrections.assistant) and any(
        message.should_answer is not None for message in all_messages
    )
    if has_labels:
        remarks += _add_silent_assistant(persons, corrections.assistant)
    conversations = [
        messages_by_conversation.pop(key) for key in sorted(messages_by_conversation, reverse=True)
    ]
    for messages in conversations:
        messages.sort(key=attrgetter("time"))

    participants = create_participants(persons, conversations, corrections)
    export = Export(
        participants, sorted(origins), list(dict.fromkeys(remarks)), typed_texts={} if has_labels else None
    )
    global_directory = participants.build_directory(participants.persons)
    bot_texts = [  # a bot can post a secret that a person then repeats
        normalize_text(message.text)
        for messages in conversations
        for message in messages
        if message.speaker in participants.bot_ids or message.exclusion_reason == REASON_BOT
    ]
    while conversations:  # popping frees each conversation's messages early
        _add_conversation(export, conversations.pop(), global_directory, keep_empty)
    text_groups = [*([post.text for post in posts] for posts in export.conversations), bot_texts]
    if export.typed_texts:  # they are stored too, and a secret is found by the whole text that it is in
        text_groups += [
            [
                export.typed_texts.get((conversation_index, index), post.text)
                for index, post in enumerate(posts)
            ]
            for conversation_index, posts in enumerate(export.conversations)
        ]
    participants.masker.collect_secrets(text_groups)
    return export


def _add_silent_assistant(persons: dict[str, RawPerson], assistant: str) -> list[str]:
    """Add the assistant to `persons` if it is absent, as a bot is before its launch. Return remarks."""
    names = {fold_case(name): name for person in persons.values() for name in person.names}
    if fold_case(assistant) in names:
        return []
    persons[assistant] = RawPerson(assistant, (assistant,))
    similar_names = difflib.get_close_matches(fold_case(assistant), names, n=1, cutoff=SIMILAR_NAME_RATIO)
    hint = f" Did you mean {names[similar_names[0]]}?" if similar_names else ""
    return [f"Warning: the assistant {assistant} wrote none of these messages.{hint}"]


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """An export has millions of long-lived objects without cycles, which every collection would traverse."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _add_conversation(
    export: Export, messages: list[RawMessage], global_directory: Mapping[str, str], keep_empty: bool
) -> None:
    participants = export.participants
    speaker_ids = {message.speaker for message in messages} - {""}
    local_directory = participants.build_directory(speaker_ids | participants.assistant_ids)
    quotation_remover = QuotationRemover()
    posts: list[Post] = []
    parent_distances = array("i")
    flags = bytearray()
    message_index_by_id: dict[str, int] = {}
    post_index_by_message_index: dict[int, int] = {}
    for index, message in enumerate(messages):
        parent_index = message_index_by_id.get(message.reply_to)
        duplicate_index = message_index_by_id.get(message.id)
        if duplicate_index is not None and messages[duplicate_index] == message:
            export.excluded_counts["repeated"] += 1
            continue
        if message.id:
            message_index_by_id[message.id] = index
        text, quoted_index = quotation_remover.remove_quotations(index, message.text)
        is_excludable = message.exclusion_reason or message.speaker in participants.bot_ids
        if is_excludable and (reason := _get_exclusion_reason(message, participants)):
            export.excluded_counts[reason] += 1
            export.ignored_label_counts[reason] += message.should_answer is not None
            continue
        should_answer = message.should_answer
        if should_answer is not None and message.speaker in participants.assistant_ids:
            export.ignored_label_counts[REASON_OWN_MESSAGE] += 1
            should_answer = None
        link_source = "a reply link"
        if parent_index is None and quoted_index is not None:
            parent_index = quoted_index
            link_source = "a quotation"
        field_addressee = link_addressee = ""
        if message.addressee:
            field_addressee = _resolve_addressee_field(
                participants, message.addressee, local_directory, global_directory
            )
        has_addressee_label = message.is_labelled and bool(message.addressee)
        if parent_index is not None and not has_addressee_label:
            parent = messages[parent_index]
            link_addressee = "" if parent.exclusion_reason == REASON_NOTICE else parent.speaker
        mentions = find_mentions(participants, text, local_directory, global_directory)
        if field_addressee and field_addressee != message.speaker:
            source, addressee = "a field", field_addressee
        elif link_addressee and link_addressee != message.speaker:
            source, addressee = link_source, link_addressee
        elif mentions and (mentioned_id := select_addressee(mentions)) and mentioned_id != message.speaker:
            source, addressee = "a mention", mentioned_id
        else:
            source = addressee = ""
        addressee_spans = [(start, end, "") for start, end, id in mentions if id == addressee]
        if addressee_spans:
            typed_text = text
            text = normalize_text(replace_spans(text, addressee_spans))
            if export.typed_texts is not None:
                text = text or typed_text  # a bare mention is a message that a bot may have to answer
                export.typed_texts[len(export.conversations), len(posts)] = typed_text
        if not text and not keep_empty:
            export.excluded_counts[REASON_NO_TEXT] += 1
            export.ignored_label_counts[REASON_NO_TEXT] += should_answer is not None
            continue
        export.addressee_source_counts[source] += 1
        post_flags = _compute_flags(
            message, is_typed=bool(addressee_spans), is_from_link=source == link_source
        )
        if should_answer is not None:
            post_flags |= PostFlag.SHOULD_ANSWER if should_answer else PostFlag.SHOULD_NOT_ANSWER
        flags.append(post_flags)
        post_index_by_message_index[index] = len(posts)
        if parent_index in post_index_by_message_index:
            parent_distances.append(len(posts) - post_index_by_message_index[parent_index])
        else:
            parent_distances.append(0)
        posts.append(Post(sys.intern(message.speaker), sys.intern(addressee), text))
    export.conversations.append(posts)
    export.parent_distances.append(parent_distances)
    export.flags.append(flags)


def _get_exclusion_reason(message: RawMessage, participants: Participants) -> str:
    """Return "" for a bot's message that stays: the assistant's, or one that the user labelled."""
    reason = message.exclusion_reason or REASON_BOT
    is_needed = message.speaker in participants.assistant_ids or message.should_answer is not None
    return "" if reason == REASON_BOT and message.speaker and is_needed else reason


def _compute_flags(message: RawMessage, *, is_typed: bool, is_from_link: bool) -> int:
    """`is_typed` says whether the message's text mentions its addressee."""
    flags = 0
    if message.is_labelled:
        if not is_typed:
            flags |= PostFlag.FROM_LABEL
        if message.addressee == ADDRESSEE_EVERYONE:
            flags |= PostFlag.TO_ALL
        if message.reply_to == message.id:
            flags |= PostFlag.THREAD_START
    else:
        if is_from_link and not is_typed:
            flags |= PostFlag.FROM_LINK
        if message.in_thread:
            flags |= PostFlag.IN_THREAD
    return flags


def _resolve_addressee_field(
    participants: Participants,
    cell: str,
    local_directory: Mapping[str, str],
    global_directory: Mapping[str, str],
) -> str:
    """Return the id of the person whom an addressee field names, or ""."""
    if cell in participants.persons:
        return cell
    name = fold_case(cell.strip(ADDRESSEE_PUNCTUATION))
    if local_id := local_directory.get(name):
        return local_id
    return "" if NO_SINGLE_ADDRESSEE.fullmatch(name) else global_directory.get(name, "")
