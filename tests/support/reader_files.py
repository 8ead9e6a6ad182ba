"""Writes small exports, and reads them as `mph build` does."""

import json
import re
import shlex

import pytest

from mph_tasks.cli.exports import create_reader_options
from mph_tasks.errors import MphError
from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers import read_records
from mph_tasks.ingest.readers.records import ExportOrigin, RawMessage, RawPerson, ReaderRemark
from mph_tasks.ingest.readers.sources import ReaderOptions


def write_file(path, content, encoding="utf-8"):
    """Write `content` unchanged if it is `str` or `bytes`, and otherwise as JSON. Return `path`."""
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
    return path


def format_json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def list_records(path, record_type, *columns, encoding="utf-8"):
    """`columns` are values of `--column`, here and below."""
    records = read_records([path], create_reader_options(list(columns), encoding), [])
    return [record for record in records if isinstance(record, record_type)]


def read_messages(path, *columns, encoding="utf-8"):
    """Return the speaker and the text of each message that is not excluded."""
    messages = list_records(path, RawMessage, *columns, encoding=encoding)
    return [(message.speaker, message.text) for message in messages if not message.exclusion_reason]


def read_exclusion_reasons(path):
    messages = list_records(path, RawMessage)
    return [message.exclusion_reason for message in messages if message.exclusion_reason]


def read_names(path, *columns):
    return {name for person in list_records(path, RawPerson, *columns) for name in person.names if name}


def read_format_name(path):
    (origin,) = set(list_records(path, ExportOrigin))
    return origin.source


def read_remarks(path, *columns):
    return [remark.text for remark in list_records(path, ReaderRemark, *columns)]


def read_conversation_texts(path, *columns):
    export = read_export([path], create_reader_options(list(columns), "utf-8"))
    return [[message.text for message in conversation] for conversation in export.conversations]


def mask_text(path, text):
    """Mask the names of the people in the export at `path`."""
    return read_export([path], ReaderOptions()).participants.mask_text(text, {})


def get_read_error(path, *columns):
    with pytest.raises(MphError) as error:
        list_records(path, RawMessage, *columns)
    return str(error.value)


def parse_suggested_columns(error_message):
    """Return the value of each `--column` in `error_message`, as a shell would pass it."""
    return [shlex.split(value)[0] for value in re.findall(r"--column ('[^']*'|\w+=\w*)", error_message)]
