"""Reads Telegram Desktop's JSON export of one chat or of a whole account."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from mph_tasks.ingest.readers.json_decoding import JsonObject, RawArray, RawObject, decode_elements
from mph_tasks.ingest.readers.records import (
    REASON_NOTICE,
    REASON_UNKNOWN_SPEAKER,
    ExportOrigin,
    RawMessage,
    RawPerson,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import SourceFile

REASON_FORWARDED = "forwarded"  # its author and its addressee are both outside the chat
MIN_TOPIC_REPLY_COUNT = 10  # a message that is absent from the export starts a topic if it has this many


class TelegramTextEntity(msgspec.Struct):
    type: str = ""
    text: str = ""
    user_id: int | None = None  # set in a mention by name


class TelegramMessage(msgspec.Struct):
    id: int | None = None
    type: str = "message"
    sender: str | None = msgspec.field(name="from", default=None)
    from_id: str | int | None = None
    actor: str | None = None
    actor_id: str | int | None = None
    action: str | None = None
    forwarded_from: str | msgspec.UnsetType | None = msgspec.UNSET  # None for a deleted account
    members: list[str | None] = []
    text: str | list[str | TelegramTextEntity] | None = ""
    reply_to_message_id: int | None = None
    reply_to_peer_id: str | None = None  # set if the parent is in another chat


class TelegramChat(msgspec.Struct):
    id: int | None = None
    messages: RawArray = []


class TelegramContact(msgspec.Struct):
    first_name: str = ""
    last_name: str = ""
    username: str = ""


def is_export(export: RawObject, sample: Sequence[JsonObject]) -> bool:
    """`sample` contains the first messages if `export` is a single chat."""
    if "chats" in export:
        is_object = memoryview(export["chats"])[:1] == b"{"
        return is_object and "list" in msgspec.json.decode(export["chats"], type=RawObject)
    keys = {key for record in sample for key in record}
    has_user_ids = any(re.fullmatch(r"user\d+", str(record.get("from_id"))) for record in sample)
    if has_user_ids or keys & {"date_unixtime", "text_entities"}:
        return True
    has_integer_ids = all(isinstance(record.get("id"), int) for record in sample)
    return has_integer_ids and "id" in export and "text" in keys and bool(keys & {"from", "actor"})


def read_export(source: SourceFile, export: RawObject) -> RecordIterator:
    yield ExportOrigin("a Telegram export")
    owner = msgspec.json.decode(export.get("personal_information", b"{}"), type=TelegramContact)
    for contact in (owner, *_decode_section(export, "contacts", list[TelegramContact])):
        name = f"{contact.first_name} {contact.last_name}".strip()
        yield RawPerson(f"contact {name}", (name, contact.username))
    chats = _decode_section(export, "chats", list[TelegramChat])
    chats += _decode_section(export, "left_chats", list[TelegramChat])
    if "messages" in export:
        messages = msgspec.json.decode(export["messages"], type=RawArray)
        chat_id = msgspec.json.decode(export.get("id", b"null"), type=int | None, strict=False)
        chats.append(TelegramChat(chat_id, messages))
    for chat_index, chat in enumerate(chats):
        conversation = ("telegram", str(chat.id)) if chat.id else (str(source.path), str(chat_index))
        yield from _read_chat(conversation, decode_elements(source, chat.messages, TelegramMessage))


def _decode_section(export: RawObject, key: str, schema: Any) -> list[Any]:
    """Decode `export[key]["list"]` as `schema`, or return [] if it is absent."""
    section = msgspec.json.decode(export.get(key, b"{}"), type=RawObject)
    return msgspec.json.decode(section.get("list", b"[]"), type=schema)


def _read_chat(conversation: tuple[str, ...], messages: Iterator[TelegramMessage]) -> RecordIterator:
    raw_messages: list[RawMessage] = []
    topic_ids: set[str] = set()
    seen_senders: set[tuple[str, str]] = set()
    is_forum = False
    for message in messages:
        name = message.sender or message.actor or ""
        user_id = str(message.from_id or message.actor_id or "").removeprefix("user")
        speaker = user_id or name
        if speaker and (user_id, name) not in seen_senders:
            seen_senders.add((user_id, name))
            yield RawPerson(speaker, (name, user_id, f"user{user_id}") if user_id else (name,))
        yield from _iter_referenced_people(message)
        raw_messages.append(_convert_message(conversation, speaker, message))
        is_forum = is_forum or message.action in ("topic_created", "topic_edit")
        if message.action == "topic_created":
            topic_ids.add(str(message.id))
    yield from _split_topics(raw_messages, topic_ids, is_forum=is_forum)


def _split_topics(messages: list[RawMessage], topic_ids: set[str], *, is_forum: bool) -> Iterator[RawMessage]:
    """Append each message's topic id, if it has one, to its conversation key.

    A topic's id is that of its first message, and every later message replies to one in the same topic.
    An export of part of the history lacks the first messages of older topics.
    """
    message_ids = {message.id for message in messages} | {""}
    orphan_counts = Counter(message.reply_to for message in messages if message.reply_to not in message_ids)
    older_topic_ids = {
        parent_id for parent_id, count in orphan_counts.items() if is_forum or count >= MIN_TOPIC_REPLY_COUNT
    }
    topic_by_message_id = {topic_id: topic_id for topic_id in topic_ids | older_topic_ids}
    if topic_by_message_id:
        messages = sorted(messages, key=lambda message: message.time)
    for message in messages:
        if topic_id := topic_by_message_id.get(message.id) or topic_by_message_id.get(message.reply_to):
            topic_by_message_id[message.id] = topic_id
            message = replace(message, conversation=(*message.conversation, topic_id))
        yield message


def _iter_referenced_people(message: TelegramMessage) -> Iterator[RawPerson]:
    """Yield the people whom `message` names, other than its sender."""
    for name in (message.forwarded_from, *message.members):
        if name:
            yield RawPerson(f"contact {name}", (name,))
    if not isinstance(message.text, list):
        return
    for entity in message.text:
        if isinstance(entity, str):
            continue
        if entity.user_id:
            yield RawPerson(str(entity.user_id), (str(entity.user_id), entity.text))
        elif entity.type == "mention":  # the export does not map a username to its account
            yield RawPerson(entity.text, (entity.text,), is_nickname=True)


def _convert_message(conversation: tuple[str, ...], speaker: str, message: TelegramMessage) -> RawMessage:
    text = message.text or ""
    if isinstance(text, list):
        text = "".join(map(_format_text_entity, text))
    if message.type != "message":
        exclusion_reason = REASON_NOTICE
    elif message.forwarded_from is not msgspec.UNSET:
        exclusion_reason = REASON_FORWARDED
    else:
        exclusion_reason = "" if speaker else REASON_UNKNOWN_SPEAKER
    return RawMessage(
        conversation,
        speaker,
        text,
        id=str(message.id or ""),
        time=message.id or 0,
        reply_to="" if message.reply_to_peer_id else str(message.reply_to_message_id or ""),
        exclusion_reason=exclusion_reason,
    )


def _format_text_entity(entity: str | TelegramTextEntity) -> str:
    if isinstance(entity, str):
        return entity
    return f"@{entity.user_id}" if entity.user_id else entity.text
