import pytest
from support.chats import read_posts
from support.reader_files import mask_text, read_conversation_texts, write_file


def test_telegram_export(tmp_path):
    mention = {"type": "mention_name", "text": "Анечка", "user_id": 111}
    messages = [
        {
            "id": 1,
            "type": "service",
            "actor": "Аня",
            "actor_id": "user111",
            "members": ["Quillon"],
            "text": "",
        },
        {"id": 2, "from": "Аня", "from_id": "user111", "text": "q"},
        {
            "id": 3,
            "from": "Bob",
            "from_id": "user222",
            "text": [mention, ", ", {"type": "bold", "text": "r"}],
        },
        {"id": 4, "from": "Cy", "from_id": "user333", "text": "s", "reply_to_message_id": 3},
        {"id": 5, "from": "Cy", "from_id": "user333", "text": "t", "reply_to_message_id": 1},
    ]
    path = write_file(tmp_path / "result.json", {"id": 1, "messages": messages})
    assert read_posts(path) == [
        ("111", "", "q"),
        ("222", "111", "r"),
        ("333", "222", "s"),
        ("333", "", "t"),
    ]
    assert mask_text(path, "анечка, quillon, @unlisted") == "[OTHER], [OTHER], [OTHER]"


def create_message(id, parent=None, **overrides):
    sender = {"from": f"P{id}", "from_id": f"user{id}"}
    return {"id": id, "type": "message", "text": f"t{id}", "reply_to_message_id": parent} | sender | overrides


def create_topic(id):
    return {"id": id, "type": "service", "action": "topic_created", "actor": "Ann", "text": ""}


def test_forum_topics_are_conversations(tmp_path):
    messages = [
        create_topic(2),
        create_topic(3),
        create_message(4, 2),
        create_message(5, 3),
        create_message(6),
        create_message(7, 4),
        create_message(8, 7),
        create_message(9, 1),
    ]
    path = write_file(tmp_path / "result.json", {"id": 1, "messages": messages})
    assert sorted(read_conversation_texts(path)) == [["t4", "t7", "t8"], ["t5"], ["t6"], ["t9"]]
    assert {text: addressee for _, addressee, text in read_posts(path) if addressee} == {"t7": "4", "t8": "7"}


def test_topics_older_than_export(tmp_path):
    messages = [create_message(id, 2 + id % 2) for id in range(100, 120)] + [
        create_message(120),
        create_message(121, 99),
    ]
    conversations = read_conversation_texts(
        write_file(tmp_path / "result.json", {"id": 1, "messages": messages})
    )
    assert sorted(map(len, conversations)) == [2, 10, 10]


@pytest.mark.parametrize("original_author", ["Post Office", None])
@pytest.mark.parametrize(
    "text", ["P1, your parcel is here", ["for ", {"type": "mention_name", "user_id": 1}]]
)
def test_forwarded_message_is_excluded(original_author, text, tmp_path):
    messages = [
        create_message(1),
        create_message(2, text=text, forwarded_from=original_author),
        create_message(3, 2),
    ]
    path = write_file(tmp_path / "result.json", {"id": 1, "messages": messages})
    assert read_posts(path) == [("1", "", "t1"), ("3", "2", "t3")]
