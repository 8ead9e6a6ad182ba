"""Detects the format of a JSON file from its records, since many formats use the same top-level keys."""

import re
from itertools import chain, islice

import msgspec

from mph_tasks.ingest.readers import convokit, discord, matrix, openai, slack, telegram
from mph_tasks.ingest.readers.json_decoding import (
    JsonObject,
    RawArray,
    RawObject,
    decode_elements,
    decode_json,
    decode_json_lines,
)
from mph_tasks.ingest.readers.records import RecordIterator
from mph_tasks.ingest.readers.sources import ReaderOptions, SourceFile
from mph_tasks.ingest.readers.tabular.columns import is_header
from mph_tasks.ingest.readers.tabular.rows import Rows, convert_objects_to_rows
from mph_tasks.ingest.readers.tabular.tables import read_table
from mph_tasks.ingest.readers.ubuntu_corpora import HuConversation, read_hu_corpus

DETECTION_BYTE_COUNT = 1 << 16
DETECTION_RECORD_COUNT = 20
SINGLE_VALUE_START = re.compile(r"\[|\{\s*\n")
JSON_LINES_START = re.compile(r"\{.*\}[ \t\r]*\n\s*\{")
# Each app's top-level keys and record keys. The table reader would accept these exports, and misread them:
# Messenger's text is encoded twice, and Zulip's is HTML.
UNSUPPORTED_APPS = {
    "Messenger or Instagram": ({"participants"}, {"sender_name", "timestamp_ms"}),
    "Zulip": ({"result"}, {"sender_id", "sender_full_name"}),
}


def select_json_reader(source: SourceFile, slack_channels: slack.SlackChannelIndex) -> RecordIterator | None:
    """Return an iterator over the records of `source`, or None if no reader accepts it."""
    with source.open() as file:
        head = file.read(DETECTION_BYTE_COUNT).decode(source.options.encoding, "replace")
    head = head.lstrip("\ufeff \t\r\n")
    if not head:
        return None
    if JSON_LINES_START.match(head) or not (source.name.endswith(".json") or SINGLE_VALUE_START.match(head)):
        return _select_json_lines_reader(source)
    document = decode_json(source, RawObject | RawArray)
    if isinstance(document, dict):
        return _select_object_reader(source, document, slack_channels)
    return _select_array_reader(source, document, slack_channels)


def diagnose_unknown_json(source: SourceFile) -> str:
    """Return why `select_json_reader` rejects `source`, and the remedy."""
    document = decode_json(source, RawObject | RawArray)
    sample = _decode_sample(_get_messages(document) if isinstance(document, dict) else document)
    remedy = "Convert the file to a table with a speaker and a text column"
    if isinstance(document, dict) and (app := _detect_unsupported_app(document, sample)):
        return f"exports from {app} are not supported. {remedy}"
    if not sample:
        return f"unknown format: the file contains no list of messages. {remedy}"
    return (
        f"unknown format. The records have the keys {', '.join(islice(sample[0], 30))}. "
        "If two of those are a speaker and a text, pass them with --column speaker=NAME --column text=NAME"
    )


def _select_json_lines_reader(source: SourceFile) -> RecordIterator:
    sample = list(islice(decode_json_lines(source, JsonObject), DETECTION_RECORD_COUNT))
    source.position = 0
    if sample and "ctx_spk" in sample[0]:
        return read_hu_corpus(source, decode_json_lines(source, HuConversation))
    if sample and openai.is_chat(sample[0]):
        chats = decode_json_lines(source, openai.OpenAIChat)
        return openai.read_chats(source, (chat.messages for chat in chats))
    if _is_openai_message_list(source, sample):
        return openai.read_chats(source, [decode_json_lines(source, openai.OpenAIMessage)])
    return _read_json_table(source, convert_objects_to_rows(decode_json_lines(source, JsonObject)))


def _select_object_reader(
    source: SourceFile, document: RawObject, slack_channels: slack.SlackChannelIndex
) -> RecordIterator | None:
    if source.name in convokit.SPEAKER_FILE_NAMES:
        return convokit.read_speakers(decode_json(source, JsonObject))
    if "ctx_spk" in document:
        return read_hu_corpus(source, [decode_json(source, HuConversation)])
    if {"guild", "channel", "messages"} <= document.keys():
        return discord.read_json_export(source, document)
    messages = _get_messages(document)
    sample = _decode_sample(messages)
    if telegram.is_export(document, sample):
        return telegram.read_export(source, document)
    if not _is_array(document.get("messages")) or _detect_unsupported_app(document, sample):
        return None
    if matrix.are_events(sample):
        return matrix.read_events(source, messages, matrix.list_metadata_names(document))
    if openai.are_messages(sample) and not source.options.columns and not _has_speaker_key(sample):
        return openai.read_chats(source, [decode_elements(source, messages, openai.OpenAIMessage)])
    return _select_array_reader(source, messages, slack_channels)


def _select_array_reader(
    source: SourceFile, elements: RawArray, slack_channels: slack.SlackChannelIndex
) -> RecordIterator | None:
    if not elements:
        return iter(())
    if not (sample := _decode_sample(elements)):
        return None
    if "ctx_spk" in sample[0]:
        return read_hu_corpus(source, decode_elements(source, elements, HuConversation))
    if slack.are_users(source, sample):
        return slack.read_users(source, elements)
    if slack.are_messages(source, sample):
        return slack.read_messages(source, elements, slack_channels.get_conversation_key(source))
    if matrix.are_events(sample):
        return matrix.read_events(source, elements)
    if openai.is_chat(sample[0]):
        chats = decode_elements(source, elements, openai.OpenAIChat)
        return openai.read_chats(source, (chat.messages for chat in chats))
    if _is_openai_message_list(source, sample):
        return openai.read_chats(source, [decode_elements(source, elements, openai.OpenAIMessage)])
    if any(is_header(list(record), source.options) for record in sample):
        objects = decode_elements(source, elements, JsonObject)
        return _read_json_table(source, convert_objects_to_rows(objects))
    return None


def _read_json_table(source: SourceFile, rows: Rows) -> RecordIterator:
    if source.name in convokit.UTTERANCE_FILE_NAMES:
        return convokit.read_utterances(source, rows)
    return read_table(source, rows)


def _is_openai_message_list(source: SourceFile, sample: list[JsonObject]) -> bool:
    """Records with any other key, such as a time or a conversation id, are read as a table."""
    has_only_openai_keys = openai.MESSAGE_KEYS.issuperset(chain.from_iterable(sample))
    return has_only_openai_keys and openai.are_messages(sample) and "speaker" not in source.options.columns


def _has_speaker_key(sample: list[JsonObject]) -> bool:
    """Return whether a key other than `name`, such as `author`, identifies the speaker."""
    keys = set(chain.from_iterable(sample)) - {"name"}
    return is_header(list(keys), ReaderOptions())


def _get_messages(document: RawObject) -> RawArray:
    if not _is_array(document.get("messages")):
        return []
    return msgspec.json.decode(document["messages"], type=RawArray)


def _is_array(value: msgspec.Raw | None) -> bool:
    return value is not None and memoryview(value)[:1] == b"["


def _decode_sample(elements: RawArray) -> list[JsonObject]:
    """Return the objects among the first `DETECTION_RECORD_COUNT` of `elements`."""
    values = map(msgspec.json.decode, elements[:DETECTION_RECORD_COUNT])
    return [value for value in values if isinstance(value, dict)]


def _detect_unsupported_app(document: RawObject, sample: list[JsonObject]) -> str | None:
    for app, (document_keys, record_keys) in UNSUPPORTED_APPS.items():
        if document_keys <= document.keys() and any(record_keys <= record.keys() for record in sample):
            return app
    return None
