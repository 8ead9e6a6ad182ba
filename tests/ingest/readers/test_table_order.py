"""The chronological order of a table's messages."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from support.chats import read_posts, save_csv
from support.reader_files import (
    format_json_lines,
    get_read_error,
    parse_suggested_columns,
    read_conversation_texts,
    read_remarks,
    write_file,
)

TIMES = [datetime(2024, 3, 12, 20, tzinfo=UTC) + timedelta(minutes=50 * step) for step in range(12)]
TEXTS = [f"t{step}" for step in range(12)]


def write_table(tmp_path, order, **columns):
    """`columns` have their values in chronological order. The rows are written in `order`."""
    rows = list(zip(["ann", "bo", "cy"] * 4, TEXTS, *columns.values(), strict=True))
    rows = {"oldest": rows, "newest": rows[::-1], "shuffled": random.Random(0).sample(rows, 12)}[order]
    return save_csv(tmp_path / "chat.csv", rows, ["sender", "content", *columns])


@pytest.mark.parametrize("order", ["oldest", "newest", "shuffled"])
@pytest.mark.parametrize(
    ("name", "format_time"),
    [
        ("createdDateTime", lambda time: f"{time:%FT%TZ}"),
        ("Gesendet", lambda time: f"{time:%d.%m.%Y %H:%M}"),
        ("x", lambda time: f"{time:%b %d, %Y %I:%M %p}"),
        ("送信日時", lambda time: f"{time:%Y/%m/%d %H:%M}"),
        ("timestamp_ms", lambda time: int(time.timestamp()) * 1000),
    ],
)
def test_time_column_is_detected_from_values(name, format_time, order, tmp_path):
    path = write_table(tmp_path, order, **{name: map(format_time, TIMES)})
    assert read_conversation_texts(path) == [TEXTS]
    assert f"time={name}" in read_remarks(path)[0]


@pytest.mark.parametrize(
    ("date_column", "time_column"), [("Datum", "Uhrzeit"), ("Datum", "time"), ("date", "Uhrzeit")]
)
def test_date_and_time_columns_are_joined(date_column, time_column, tmp_path):
    columns = {
        date_column: [f"{time:%d.%m.%Y}" for time in TIMES],
        time_column: [f"{time:%H:%M}" for time in TIMES],
    }
    assert read_conversation_texts(write_table(tmp_path, "newest", **columns)) == [TEXTS]
    shuffled_path = write_table(tmp_path, "shuffled", **columns)
    *sort_options, _ = parse_suggested_columns(get_read_error(shuffled_path))
    assert read_conversation_texts(shuffled_path, *sort_options) == [TEXTS]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("konto", TIMES[2::-1] * 4),
        ("editedAt", random.Random(1).sample(TIMES, 12)),
        ("phone", random.Random(1).sample(range(1_200_000_000, 1_900_000_000), 12)),
        ("length", [f"0:{seconds:02}" for seconds in random.Random(1).sample(range(60), 12)]),
        ("version", [f"4.{minor}.21" for minor in random.Random(1).sample(range(30), 12)]),
        ("note", [f"room {number} at 10:30" for number in random.Random(1).sample(range(60), 12)]),
    ],
)
def test_unrelated_time_like_column_is_ignored(name, values, tmp_path):
    assert read_conversation_texts(write_table(tmp_path, "oldest", **{name: values})) == [TEXTS]


def test_empty_time_column_is_replaced(tmp_path):
    assert read_conversation_texts(write_table(tmp_path, "newest", timestamp=[""] * 12, wann=TIMES)) == [
        TEXTS
    ]


def test_conflicting_time_columns_are_rejected(tmp_path):
    path = write_table(tmp_path, "newest", eins=TIMES[::-1], zwei=TIMES)
    assert "eins and zwei" in get_read_error(path)
    assert read_conversation_texts(path, "time=zwei") == [TEXTS]


@pytest.mark.parametrize("name", ["id", "turn number", "updated_at"])
@pytest.mark.parametrize("extra_columns", [{}, {"date": ["2024-03-12"] * 12}])
def test_descending_column_error_suggests_both_orders(name, extra_columns, tmp_path):
    path = write_table(
        tmp_path, "newest", **{name: TIMES if name == "updated_at" else range(12)}, **extra_columns
    )
    sort_option, row_order_option = parse_suggested_columns(get_read_error(path))
    assert read_conversation_texts(path, sort_option) == [TEXTS]
    assert read_conversation_texts(path, row_order_option) == [TEXTS[::-1]]


def test_unparseable_times_are_rejected(tmp_path):
    path = write_table(tmp_path, "newest", wann=[f"{time.day}. März 2024 {time:%H:%M}" for time in TIMES])
    (row_order_option,) = parse_suggested_columns(get_read_error(path))
    assert read_conversation_texts(path, row_order_option) == [TEXTS[::-1]]


def test_descending_times_across_midnight_are_rejected(tmp_path):
    assert "a new day" in get_read_error(
        write_table(tmp_path, "newest", time=[f"{time:%H:%M}" for time in TIMES])
    )


def test_tied_conversation_follows_table_direction(tmp_path):
    days = [f"2024-03-{day}" for day in (11, 11, 11, 12, 12, 12, *[13] * 6)]
    path = write_table(tmp_path, "newest", date=days, channel="aaaaaabbbbbb")
    assert read_conversation_texts(path) == [TEXTS[:6], TEXTS[6:]]


def write_utterances(tmp_path, *links, time=None):
    rows = [
        {"id": id, "speaker": f"s{id}", "text": id, "reply-to": parent, "timestamp": time}
        for id, parent in links
    ]
    return write_file(tmp_path / "utterances.jsonl", format_json_lines(rows))


@pytest.mark.parametrize("time", [None, 1_700_000_000])
def test_replies_before_parents_reverse_table(time, tmp_path):
    path = write_utterances(tmp_path, ("d", None), ("c", "b"), ("b", "a"), ("a", None), time=time)
    assert read_posts(path) == [("sa", "", "a"), ("sb", "sa", "b"), ("sc", "sb", "c"), ("sd", "", "d")]


def test_reply_moves_after_parent(tmp_path):
    path = write_utterances(tmp_path, ("a", None), ("c", "b"), ("b", "a"), ("d", "c"), ("e", "a"))
    assert read_conversation_texts(path) == [list("abcde")]


def test_reply_cycle_preserves_messages(tmp_path):
    assert read_conversation_texts(write_utterances(tmp_path, ("a", "b"), ("b", "a"), ("c", "c"))) == [
        list("abc")
    ]
