import pytest
from support.chats import read_posts
from support.reader_files import (
    format_json_lines,
    get_read_error,
    read_conversation_texts,
    read_exclusion_reasons,
    write_file,
)

from mph_tasks.ingest.readers.records import REASON_BOT, REASON_UNKNOWN_SPEAKER

CHAT = [
    {"role": "system", "name": "rules", "content": "be brief"},
    {"role": "user", "name": "Ann_Lee", "content": "q"},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "tool", "name": "search", "content": "found"},
    {
        "role": "User",
        "name": "bo",
        "content": [{"type": "text", "text": "Ann Lee, r"}, {"type": "image_url"}],
    },
    {"role": "assistant", "name": "planner", "content": "s"},
    {"role": "user", "content": "t"},
]


@pytest.mark.parametrize(
    ("name", "content", "chat_count"),
    [
        ("a.json", {"model": "m", "messages": CHAT}, 1),
        ("a.json", CHAT, 1),
        ("a.jsonl", format_json_lines(CHAT), 1),
        ("a.json", [{"messages": CHAT}] * 2, 2),
        ("a.jsonl", format_json_lines([{"messages": CHAT}] * 2), 2),
    ],
)
def test_container_layout(name, content, chat_count, tmp_path):
    path = write_file(tmp_path / name, content)
    assert (
        read_posts(path) == [("ann_lee", "", "q"), ("bo", "ann_lee", "r"), ("planner", "", "s")] * chat_count
    )
    assert len(read_conversation_texts(path)) == chat_count
    assert {REASON_BOT, REASON_UNKNOWN_SPEAKER} < set(read_exclusion_reasons(path))


def test_chat_without_names_is_rejected(tmp_path):
    chat = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "r"}]
    assert '"name"' in get_read_error(write_file(tmp_path / "a.json", {"messages": chat}))
