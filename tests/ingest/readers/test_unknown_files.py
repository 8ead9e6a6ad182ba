"""Format detection, and the remedies that its errors suggest."""

import pytest
from support.reader_files import (
    format_json_lines,
    get_read_error,
    list_records,
    read_exclusion_reasons,
    read_format_name,
    read_messages,
    read_names,
    write_file,
)

from mph_tasks.ingest import export
from mph_tasks.ingest.readers import sources
from mph_tasks.ingest.readers.records import RawMessage

NON_CHAT_FILES = {
    "messenger.json": {
        "participants": [{"name": "Zo\xc3\xab"}],
        "messages": [{"sender_name": "Zo\xc3\xab", "timestamp_ms": 1700000000000, "content": "hi"}],
    },
    "zulip.json": {
        "result": "success",
        "messages": [{"id": 1, "sender_id": 5, "sender_full_name": "Ann", "content": "<p>hi</p>"}],
    },
    "strings.json": {"messages": {"hello": "Hallo"}},
    "errors.json": {"messages": ["no such file"]},
    "list.json": {"chats": [{"title": "yard"}]},
    "2024-01-01.json": [{"sensor": 3, "value": 1.5}],
    "metrics.json": [{"ts": 1, "type": "cpu"}],
    "server.log": "[10:00:00] INFO: started\n[10:00:01] ERROR: no disk\n",
    "dated.log": "[14/03/2024 10:00:00] INFO: started\n[14/03/2024 10:00:01] WARN: no disk\n",
    "python.log": "2024-03-14 10:00:00 - app - INFO - disk: full\n",
    "page.txt": "<html>\n<p> hello </p>\n<p> there </p>\n</html>\n",
    "german.txt": "Zeit\tWer\tWas\n2024-01-08 10:01:00\tann\tq\n2024-01-08 10:00:00\tbo\tr\n",
    "spaced.txt": "2024-01-08 10:00:00\tann\tq\n2024-01-08 10:01:00\tBo Lee\tr\n",
    "wide.txt": "2024-01-08 10:00:00\tyard\tann\tq\n2024-01-08 10:01:00\tyard\tbo\tr\n",
    "linked.tsv": "1\tyard\tann\tq\t0\n2\tyard\tbo\tr\t1\n",
    "film.srt": "1\n00:00:01,000 --> 00:00:02,000\nAnn: hi\n",
}


@pytest.mark.parametrize("name", NON_CHAT_FILES)
def test_non_chat_file_is_rejected(name, tmp_path):
    message = get_read_error(write_file(tmp_path / name, NON_CHAT_FILES[name]))
    assert any(cause in message for cause in ("unknown format", "not supported", "no header"))


@pytest.mark.parametrize(
    ("name", "content", "expected_format"),
    [
        ("a.json", {"messages": [{"author": "ann", "body": "hi"}]}, "a table"),
        ("a.json", {"messages": [{"role": "user", "author": "ann", "content": "hi"}]}, "a table"),
        ("a.json", [{"role": "teacher", "name": "ann", "content": "hi"}], "a table"),
        ("a.json", [{"ts": 1, "type": "message", "speaker": "ann", "text": "hi"}], "a table"),
        ("2024-01-01.json", [{"author": "ann", "content": "hi"}], "a table"),
        ("a.jsonl", format_json_lines([{"speaker": "ann", "text": '"ctx_spk": 1'}]), "a table"),
        ("a.txt", "time,speaker,text\n2024-03-14 09:00,ann,yes - note: no\n", "a table"),
        ("a.log", "[10:00] <ann> send the id, name, text\n[10:01] <ann> now\n", "IRC logs"),
        ("a.log", "[2024-01-08 10:00:00] <ann> note: hi\n", "IRC logs"),
        ("a.log", "[08.01.2024 10:00:00] <ann> note: hi\n", "IRC logs"),
        ("a.log", "[2024-01-08 10:00:00] ann: hi\n", "IRC logs"),
        ("_chat.txt", "[2024-01-08 10:00:00] ann: hi\n", "a WhatsApp export"),
    ],
)
def test_ambiguous_format_is_detected(name, content, expected_format, tmp_path):
    path = write_file(tmp_path / name, content)
    assert read_format_name(path) == expected_format
    assert {speaker for speaker, _ in read_messages(path)} == {"ann"}


@pytest.mark.parametrize("template", ["[10:00] <{}> {}", "(10:00:00) {}: {}"])
def test_irc_nick_may_contain_spaces(template, tmp_path):
    lines = [template.format("ann", "q"), "(10:00:00) Topic is: rakes", template.format("Bo van Lee", "r")]
    path = write_file(tmp_path / "a.log", "\n".join(lines))
    assert read_messages(path) == [("ann", "q"), ("bo van lee", "r")]
    assert read_names(path) == {"ann", "Bo van Lee"}


@pytest.mark.parametrize(
    ("name", "delimiter"), [("a.tsv", "\t"), ("a.csv", ","), ("a.csv", ";"), ("a.txt", "|")]
)
def test_headerless_table_is_read_by_column_number(name, delimiter, tmp_path):
    rows = [["a", "ann", "3"], ["a", "bo", '"r, or s"'], ["b", "2", "3"]]
    path = write_file(tmp_path / name, "".join(f"{delimiter.join(row)}\n" for row in rows))
    message = get_read_error(path)
    assert "--column speaker=NUMBER --column text=NUMBER" in message
    assert "NAME" not in message
    assert read_messages(path, "speaker=2", "text=3", "conversation=1") == [
        ("ann", "3"),
        ("bo", "r, or s"),
        ("2", "3"),
    ]


def test_numeric_header_names_columns(tmp_path):
    assert read_messages(write_file(tmp_path / "a.csv", "0,1\nann,hi\n"), "speaker=0", "text=1") == [
        ("ann", "hi")
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "wer;was\nann;hi\n"), ("a.json", {"messages": [{"wer": "ann", "was": "hi"}]})],
)
def test_unknown_header_is_read_by_column_name(name, content, tmp_path):
    path = write_file(tmp_path / name, content)
    assert "--column speaker=NAME --column text=NAME" in get_read_error(path)
    assert read_messages(path, "speaker=wer", "text=was") == [("ann", "hi")]


def test_misnamed_json_error_suggests_extension(tmp_path):
    path = write_file(tmp_path / "a.txt", format_json_lines([{"id": 1, "speaker": "ann", "text": "hi"}]))
    assert ".jsonl" in get_read_error(path)
    assert read_messages(path.rename(tmp_path / "a.jsonl")) == [("ann", "hi")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("b.csv", "speaker,text\nbo,café\n"), ("b.json", '[{"speaker": "bo", "text": "café"}]')],
)
def test_encoding_option_is_suggested_only_for_single_file(name, content, encoding, tmp_path):
    write_file(tmp_path / "a.csv", "speaker,text\nann,naïve\n")
    encoded_path = write_file(tmp_path / name, content, encoding)
    assert "--encoding" in get_read_error(encoded_path)
    assert read_messages(encoded_path, encoding=encoding) == [("bo", "café")]
    message = get_read_error(tmp_path)
    assert name in message and "as UTF-8" in message and "--encoding" not in message
    write_file(encoded_path, content)
    assert read_messages(tmp_path) == [("ann", "naïve"), ("bo", "café")]


LONG_TEXT = "word " * 30_000


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"speaker,text\nann,q\nbo,{LONG_TEXT}\ncy,r\n"),
        ("a.log", f"<ann> q\n<bo> {LONG_TEXT}\n<cy> r\n"),
        ("a.txt", f"1/2/24, 9:00 - ann: q\n1/2/24, 9:00 - bo: a\n{LONG_TEXT}\n1/2/24, 9:00 - cy: r\n"),
        (
            "a.json",
            [
                {"name": name, "role": "user", "content": text}
                for name, text in [("ann", "q"), ("bo", LONG_TEXT), ("cy", "r")]
            ],
        ),
    ],
    ids=["table", "irc", "whatsapp", "openai"],
)
def test_long_message_is_excluded(name, content, tmp_path):
    path = write_file(tmp_path / name, content)
    assert read_messages(path) == [("ann", "q"), ("cy", "r")]
    assert read_exclusion_reasons(path) == ["longer than 100,000 characters"]
    assert max(len(message.text) for message in list_records(path, RawMessage)) == 1


def test_long_line_is_rejected(tmp_path):
    path = write_file(tmp_path / "a.csv", f"speaker,text\nann,{'x' * sources.MAX_LINE_CHARACTERS}\n")
    assert "line 2: the line exceeds 10,000,000" in get_read_error(path)


def test_skipped_utf16_log_reports_encoding(tmp_path):
    write_file(tmp_path / "a.log", "<ann> q\n")
    write_file(tmp_path / "b.log", "<bo> r\n", "utf-16")
    (skipped_file,) = export.read_export([tmp_path], sources.ReaderOptions()).skipped_files
    assert skipped_file.endswith("b.log (UTF-16: save it as UTF-8)")
