import gzip
import json
import random
import unicodedata
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.chats import CSV_HEADER, build_dataset, generate_chat, read_directory_bytes, read_posts, save_csv
from support.reader_files import get_read_error, read_messages, write_file

from mph_tasks.errors import MphError
from mph_tasks.ingest.readers import sources
from mph_tasks.ingest.readers.tabular.tables import SAMPLE_ROW_COUNT

ROWS = generate_chat(120)
ROWS[30][4] = '"quoted" start, a comma; and\ttab'


def create_shuffled_rows(format_time):
    return [
        [message_id, format_time(time), *rest]
        for message_id, time, *rest in random.Random(0).sample(ROWS, len(ROWS))
    ]


def denormalize_name(name):
    return unicodedata.normalize("NFD", name).replace(" ", "\xa0")


def create_records():
    return [{name: value for name, value in zip(CSV_HEADER, row, strict=True) if value != ""} for row in ROWS]


def write_zip(path):
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
        archive.write(save_csv(path, ROWS), "../../outside.csv")
        archive.writestr("__MACOSX/._chat.csv", b"\0\5")
    return path.with_suffix(".zip")


def write_parquet(path):
    rows = [record | {"reply_to": float(record.get("reply_to", "nan"))} for record in create_records()]
    pq.write_table(pa.Table.from_pylist(rows), path.with_suffix(".parquet"))
    return path.with_suffix(".parquet")


def write_unquoted_tsv(path):
    lines = ["\t".join(str(cell).replace("\t", " ") for cell in row) for row in [CSV_HEADER, *ROWS]]
    return write_file(path.with_suffix(".tsv"), "\n".join(lines))


VARIANT_WRITERS = {
    "semicolons": lambda path: save_csv(path, ROWS, delimiter=";"),
    "tabs": lambda path: save_csv(path, ROWS, delimiter="\t"),
    "unquoted tabs": write_unquoted_tsv,
    "byte-order mark": lambda path: save_csv(path, ROWS, encoding="utf-8-sig"),
    "unix line ends": lambda path: save_csv(path, ROWS, lineterminator="\n"),
    "header case": lambda path: save_csv(
        path, ROWS, ["Message ID", "Timestamp", " AUTHOR", "Reply-To", "Content "]
    ),
    "empty rows": lambda path: save_csv(path, [[], *ROWS[:9], [""] * 5, CSV_HEADER, *ROWS[9:], []]),
    "title": lambda path: save_csv(path, ROWS, preamble="Our chat, January\r\n\r\n"),
    "line breaks": lambda path: save_csv(path, [[*row[:4], row[4].replace(" ", "\r\n", 1)] for row in ROWS]),
    "float ids": lambda path: save_csv(
        path, [[*row[:3], f"{row[3]}.0" if row[3] else "", row[4]] for row in ROWS]
    ),
    "newest first": lambda path: save_csv(
        path, [[message_id, f"{time:%F %H}:00", *rest] for message_id, time, *rest in ROWS[::-1]]
    ),
    "day first": lambda path: save_csv(path, create_shuffled_rows(lambda time: f"{time:%d/%m/%Y %H:%M}")),
    "month first": lambda path: save_csv(
        path, create_shuffled_rows(lambda time: f"{time:%m/%d/%y %I:%M %p}")
    ),
    "dots": lambda path: save_csv(path, create_shuffled_rows(lambda time: f"{time:%d.%m.%Y %H:%M:%S}")),
    "month names": lambda path: save_csv(
        path, create_shuffled_rows(lambda time: f"{time:%a, %d %b %Y %H:%M:%S} +0200")
    ),
    "spanish": lambda path: save_csv(
        path, create_shuffled_rows(lambda time: f"{time:%d/%m/%Y %I:%M} {'ap'[time.hour > 11]}. m.")
    ),
    "epoch": lambda path: save_csv(path, create_shuffled_rows(lambda time: time.timestamp())),
    "date and time": lambda path: save_csv(
        path,
        [
            [message_id, f"{time:%H:%M}", *rest, f"{time:%F}"]
            for message_id, time, *rest in create_shuffled_rows(lambda time: time)
        ],
        [*CSV_HEADER, "date"],
    ),
    "gzip": lambda path: write_file(
        path.with_suffix(".csv.gz"), gzip.compress(save_csv(path, ROWS).read_bytes())
    ),
    "zip": write_zip,
    "parquet": write_parquet,
    "json lines": lambda path: write_file(
        path.with_suffix(".jsonl"), "\n".join(json.dumps(record, default=str) for record in create_records())
    ),
    "json with nan": lambda path: write_file(
        path.with_suffix(".json"),
        json.dumps([{"reply_to": float("nan")} | record for record in create_records()], default=str),
    ),
    "an array as jsonl": lambda path: write_file(
        path.with_suffix(".jsonl"), json.dumps(create_records(), default=str, indent=1)
    ),
    "under messages": lambda path: write_file(
        path.with_suffix(".json"), json.dumps({"messages": create_records()}, default=str)
    ),
    "null as text": lambda path: save_csv(path, [[*row[:3], row[3] or "NULL", row[4]] for row in ROWS]),
    "unnormalized names": lambda path: save_csv(
        path, [[*row[:2], denormalize_name(row[2]) if row[0] % 2 else row[2], *row[3:]] for row in ROWS]
    ),
    "chinese dates": lambda path: save_csv(
        path, create_shuffled_rows(lambda time: f"{time.year}年{time.month}月{time.day}日 {time:%H:%M}")
    ),
    "json array": lambda path: write_file(
        path.with_name("conversations.json"), "\ufeff" + json.dumps(create_records(), default=str, indent=1)
    ),
}


@pytest.mark.parametrize("variant", VARIANT_WRITERS)
def test_file_variant_builds_identical_dataset(variant, tmp_path):
    expected = build_dataset(save_csv(tmp_path / "baseline.csv", ROWS), tmp_path / "baseline", "--window", 6)
    assert read_directory_bytes(
        build_dataset(VARIANT_WRITERS[variant](tmp_path / "chat.csv"), tmp_path / "out", "--window", 6)
    ) == read_directory_bytes(expected)
    assert not list(tmp_path.parent.parent.glob("outside.csv"))


def test_explicit_columns_and_encoding(tmp_path):
    path = save_csv(tmp_path / "utf16.csv", ROWS, ["id", "wann", "wer", "antwort", "was"], encoding="utf-16")
    columns = {"time": "Wann", "speaker": "wer", "reply_to": "antwort", "text": "was"}
    assert read_posts(path, columns=columns, encoding="utf-16") == read_posts(
        save_csv(tmp_path / "baseline.csv", ROWS)
    )


@pytest.mark.parametrize(
    ("column", "people", "addressee"),
    [("to", ["Ana Cruz", "b"], "ana"), ("to", [1, 2], "1.0"), ("reply_to", "ab", "A")],
)
def test_addressee_spelling_may_differ(column, people, addressee, tmp_path):
    rows = [[7, people[0], "", "q"], [8, people[1], addressee, "r"]]
    first, second = read_posts(save_csv(tmp_path / "chat.csv", rows, ["id", "speaker", column, "text"]))
    assert second[1] == first[0]


@pytest.mark.parametrize("role", ["addressee", "reply_to"])
def test_unknown_column_option_is_rejected(role, tmp_path):
    with pytest.raises(MphError, match=f"--column {role}=Typo"):
        read_posts(save_csv(tmp_path / "chat.csv", ROWS), columns={role: "Typo"})


def test_addressee_source_precedence(tmp_path):
    rows = [
        [1, "ann", "", "", "hello"],
        [2, "Bob", "all", "", "Ann: hi"],
        [3, "cy", "", 1, "bob, look"],
        [4, "dee", "BOB", 1, "@cy ask @bob, please"],
        [5, "ann", "bob, cy", "", "@bob @cy both of you"],
        [6, "ann", "", 5, "and you @dee"],
        [7, "Slackbot", "", "", "beep"],
        [8, "cy", "", "", "note: mail ann@bob.org"],
    ]
    assert read_posts(
        save_csv(tmp_path / "chat.csv", rows, ["id", "speaker", "addressee", "reply_to", "text"])
    ) == [
        ("ann", "", "hello"),
        ("bob", "ann", "hi"),
        ("cy", "ann", "bob, look"),
        ("dee", "bob", "@cy ask please"),
        ("ann", "", "@bob @cy both of you"),
        ("ann", "dee", "and you"),
        ("cy", "", "note: mail ann@bob.org"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "error_pattern"),
    [
        ("a.csv", "speaker,text\nann,hi\nbob,well, no\n", r"a\.csv, line 3: the row has 3 cells"),
        ("a.csv", 'speaker,text\nann,"hi\nbob,no\n', "line 2: the quotes are unbalanced"),
        ("a.csv", "speaker,text\nann,two\nlines\n", "line 3: the row has only 1 of 2"),
        ("a.csv", b"speaker,text\nann,hi\nbob,caf\xe9\n", "line 3: .*utf-8.*--encoding"),
        ("a.csv", "speaker,text\nann,hi".encode("utf-16"), "--encoding"),
        ("source.csv", "wer,was\nann,hi\n", "'wer', 'was'.*--column speaker=NAME"),
        ("a.csv", "", "is empty"),
        ("a.csv", "speaker,text\n", "no message in"),
        ("a.csv", "speaker,message,body\nann,a,b\n", "message and body .*--column text=NAME"),
        ("a.csv", "speaker,text,time\nann,a,soon\n", "line 2: 'soon'.*--column time="),
        ("a.csv", "speaker,text,time\nann,a,01/02/2024\nbob,b,02/01/2024\n", "--day-first"),
        (
            "a.csv",
            "speaker,text,time\nann,a,13/02/2024\nbob,b,02/13/2024\n",
            "line 3: '02/13/2024'",
        ),
        ("a.csv", "speaker,text,time\nann,a,23:50\nbob,b,00:10\n", "a new day"),
        ("a.csv", "speaker,text,time\nann,a,Dec 31 23:50\nbob,b,Jan 1 00:10\n", "lack the date or the year"),
        ("a.tsv", 'speaker\ttext\tto\nann\t"a\nbob\tb\tann\ncy\t5"\tbob\n', "line 2: the quotes"),
        ("a.csv", "speaker,text,id\nann,a,4.59E+17\n", r"line 2: .*4\.59E\+17"),
        ("a.csv", "speaker,text,reply_to\nann,a,\nbob,b,1\n", "--column id=NAME"),
        ("a.jsonl", '{"speaker": "a", "text": "b"}\n{"speaker": \n', "line 2"),
        (
            "a.jsonl",
            '{"wer": "a", "text": "b"}\n{"text": "c"}\n',
            "wer, text.*--column speaker=NAME",
        ),
        ("a.csv", "speaker,text,Text\nann,a,b\n", "two columns .*'text'"),
        ("a.json", '{"messages": [\n{"from": "a"},\n{"from" "b"}]}', "line 3: JSON is malformed"),
        (
            "a.json",
            '{"id": 1, "messages": [{"id": 1, "from": "a"}, {"id": 2, "text": 3}]}',
            r"record 2: .*\$\.text",
        ),
        pytest.param("a.json", "[" * 10**6, "nested too deeply", id="deep"),
        ("a.zip", "not a zip", "not a zip file"),
        ("a.parquet", "not parquet", "Parquet"),
        ("a.csv.gz", "not gzip", "gzip"),
        ("a.xlsx", b"PK\3\4\xff", "not a valid workbook"),
    ],
)
def test_invalid_file_is_rejected_without_output(name, content, error_pattern, tmp_path):
    with pytest.raises(MphError, match=error_pattern):
        build_dataset(write_file(tmp_path / name, content), tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("variant", ["zip", "gzip"])
def test_uncompressed_size_limit(variant, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNCOMPRESSED_BYTES", 1000)
    with pytest.raises(MphError, match="uncompressed size"):
        read_posts(VARIANT_WRITERS[variant](tmp_path / "chat.csv"))


@pytest.mark.parametrize("date", ["13/02/2024", "13.02.24,", "2024-02-13"])
def test_times_sort_within_and_across_hours(date, tmp_path):
    times = ["9:59:59", "10:00", "10:00:01", "10:00:01.5", "10:59", "11:00:00"]
    rows = [["ann", time, f"{date} {time}"] for time in random.Random(0).sample(times, len(times))]
    path = save_csv(tmp_path / "chat.csv", rows, ["speaker", "text", "time"])
    assert [text for _, text in read_messages(path)] == times


@pytest.mark.parametrize("row_number", [1, SAMPLE_ROW_COUNT, SAMPLE_ROW_COUNT + 1])
def test_error_reports_line_within_and_after_sample(row_number, tmp_path):
    rows = [[index, "ann", "hi"] for index in range(SAMPLE_ROW_COUNT + 10)]
    rows[row_number - 1][0] = "4.59E+17"
    path = save_csv(tmp_path / "chat.csv", rows, ["id", "speaker", "text"])
    assert f"line {row_number + 1}:" in get_read_error(path)
