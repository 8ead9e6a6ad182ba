"""Reads chats in the format of OpenAI's API: `messages`, each with a `role`, a `name` and a `content`."""

from collections.abc import Iterable, Sequence

import msgspec

from mph_tasks.ingest.readers.json_decoding import JsonObject
from mph_tasks.ingest.readers.person_ids import get_person_id
from mph_tasks.ingest.readers.records import (
    REASON_BOT,
    REASON_UNKNOWN_SPEAKER,
    ExportOrigin,
    RawMessage,
    RawPerson,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import SourceFile

NON_SPEAKER_ROLES = ("system", "developer", "tool", "function")
ROLES = ("user", "assistant", *NON_SPEAKER_ROLES)
MESSAGE_KEYS = {
    "role",
    "name",
    "content",
    "tool_calls",
    "tool_call_id",
    "function_call",
    "refusal",
    "audio",
    "weight",
}
REASON_NON_SPEAKER_ROLE = "instructions and tools' results"


class OpenAIContentPart(msgspec.Struct):
    text: str | None = None  # None for an image


class OpenAIMessage(msgspec.Struct):
    role: str
    name: str | None = None
    content: str | list[str | OpenAIContentPart] | None = None


class OpenAIChat(msgspec.Struct):
    messages: list[OpenAIMessage]


def are_messages(sample: Sequence[JsonObject]) -> bool:
    """At least one role must be in `ROLES`, because a table can also have roles, such as `teacher`."""
    has_api_role = any(str(record.get("role")).strip().lower() in ROLES for record in sample)
    return has_api_role and all("role" in record for record in sample)


def is_chat(record: JsonObject) -> bool:
    messages = record.get("messages")
    if not isinstance(messages, list):
        return False
    return all(isinstance(message, dict) and "role" in message for message in messages)


def read_chats(source: SourceFile, chats: Iterable[Iterable[OpenAIMessage]]) -> RecordIterator:
    yield ExportOrigin("chats in OpenAI's layout")
    has_named_speaker = False
    for chat_index, messages in enumerate(chats):
        conversation = (str(source.path), f"{chat_index:012}")
        for message in messages:
            role = message.role.strip().lower()
            name = "" if role in NON_SPEAKER_ROLES else (message.name or "").strip()
            speaker = get_person_id(name)
            if name:
                has_named_speaker = True
                # The API forbids spaces in `name`, but a text would spell it with them.
                yield RawPerson(speaker, tuple(dict.fromkeys((name, name.replace("_", " ")))))
            exclusion_reason = "" if name else _get_exclusion_reason(role)
            yield RawMessage(conversation, speaker, _get_text(message), exclusion_reason=exclusion_reason)
    if not has_named_speaker:
        raise ValueError('the messages have roles but no speakers. Add a "name" to each message')


def _get_exclusion_reason(role: str) -> str:
    """Return the reason for a message that has `role` and no speaker name."""
    if role in NON_SPEAKER_ROLES:
        return REASON_NON_SPEAKER_ROLE
    return REASON_BOT if role == "assistant" else REASON_UNKNOWN_SPEAKER


def _get_text(message: OpenAIMessage) -> str:
    parts = message.content if isinstance(message.content, list) else [message.content or ""]
    return " ".join(part if isinstance(part, str) else part.text or "" for part in parts)
