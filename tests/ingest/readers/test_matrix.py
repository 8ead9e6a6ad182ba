import pytest
from support.chats import read_posts
from support.reader_files import (
    read_conversation_texts,
    read_exclusion_reasons,
    read_messages,
    read_names,
    write_file,
)

from mph_tasks.ingest.readers.matrix import REASON_NOT_DECRYPTED
from mph_tasks.ingest.readers.records import REASON_BOT, REASON_DELETED, REASON_MEDIA, REASON_NOTICE


def create_event(id, sender, body=None, type="m.room.message", **content):
    content = {key.replace("m_", "m."): value for key, value in content.items()}
    return {
        "type": type,
        "sender": f"@{sender}:example.org",
        "room_id": "!yard:example.org",
        "event_id": f"${id}",
        "origin_server_ts": 1_700_000_000_000 + id,
        "content": content | ({"msgtype": content.get("msgtype", "m.text"), "body": body} if body else {}),
    }


def write_room(path, *events):
    return write_file(path, {"room_name": "yard", "exported_by": "Quill Roe", "messages": list(events)})


def test_addressees(tmp_path):
    def create_reply(id):
        return {"m.in_reply_to": {"event_id": f"${id}"}}

    thread = {"rel_type": "m.thread", "event_id": "$1"}
    pill = '<a href="https://matrix.to/#/%40bo%3Aexample.org">Bo &amp; Co</a>'
    path = write_room(
        tmp_path / "a.json",
        create_event(1, "ann", "q\nand more"),
        create_event(2, "bo", "> <@ann:example.org> q\n> and more\n\nr", m_relates_to=create_reply(1)),
        create_event(3, "cy", "s", m_relates_to=thread | create_reply(2) | {"is_falling_back": True}),
        create_event(4, "ann", "t", m_relates_to=thread | create_reply(3)),
        create_event(5, "cy", "ask Bo & Co now", formatted_body=f"ask {pill} now"),
        create_event(6, "bo", "@cy:example.org: u"),
        create_event(7, "bo", "v", m_mentions={"user_ids": ["@ann:example.org"]}),
    )
    assert [(addressee.partition(":")[0], text) for _, addressee, text in read_posts(path)] == [
        ("", "q and more"),
        ("@ann", "r"),
        ("@ann", "s"),
        ("@cy", "t"),
        ("@bo", "ask now"),
        ("@cy", "u"),
        ("@ann", "v"),
    ]


def test_excluded_events(tmp_path):
    def create_edit(id, sender, text):
        relation = {"rel_type": "m.replace", "event_id": "$2"}
        new_content = {"msgtype": "m.text", "body": text}
        return create_event(id, sender, f"* {text}", m_relates_to=relation, m_new_content=new_content)

    path = write_room(
        tmp_path / "a.json",
        create_event(1, "ann", type="m.room.member", displayname="Dee Fay")
        | {"state_key": "@dee:example.org"},
        create_event(2, "ann", "at sox"),
        create_edit(3, "ann", "at six"),
        create_edit(4, "bo", "never"),
        None,
        create_event(5, "bo", "ann_lee.jpg", msgtype="m.image"),
        create_event(6, "bo", "our shed", msgtype="m.image", filename="a.jpg"),
        create_event(7, "bo"),
        create_event(8, "ci", "build failed", msgtype="m.notice"),
        create_event(9, "bo", "** Unable to decrypt **", msgtype="m.bad.encrypted"),
    )
    assert read_conversation_texts(path) == [["at six", "our shed"]]
    assert {REASON_NOTICE, REASON_MEDIA, REASON_DELETED, REASON_BOT, REASON_NOT_DECRYPTED} < set(
        read_exclusion_reasons(path)
    )
    assert read_names(path) == {"ann", "bo", "ci", "dee", "Dee Fay", "Quill Roe"}


def test_overlapping_exports_are_merged(tmp_path):
    write_room(tmp_path / "a.json", create_event(2, "bo", "r"), create_event(3, "cy", "s"))
    write_room(tmp_path / "b.json", create_event(1, "ann", "q"), create_event(2, "bo", "r"))
    assert read_conversation_texts(tmp_path) == [["q", "r", "s"]]


@pytest.mark.parametrize("has_html", [True, False])
@pytest.mark.parametrize(
    ("label", "uri"),
    [
        ("@bo:example.org", "https://matrix.to/#/@bo:example.org"),
        ("Bo Lee", "https://matrix.to/#/%40bo%3Aexample.org?via=example.org"),
        ("Bo [away]", "https://matrix.to/#/@bo:example.org"),
        ("Bo Lee", "matrix:u/bo:example.org"),
    ],
)
def test_markdown_mention_is_removed(label, uri, has_html, tmp_path):
    html = {"formatted_body": f'<a href="{uri}">{label}</a>: see this'} if has_html else {}
    path = write_room(tmp_path / "a.json", create_event(1, "ann", f"[{label}]({uri}): see this", **html))
    assert read_posts(path) == [("@ann:example.org", "@bo:example.org", "see this")]


def test_mention_yields_every_label(tmp_path):
    uri = "https://matrix.to/#/@bo:example.org"
    body = rf"请[Bo\_Lee]({uri})看 [the docs](https://example.org)"
    path = write_room(
        tmp_path / "a.json", create_event(1, "ann", body, formatted_body=f'<a href="{uri}">Bobby</a>')
    )
    assert read_messages(path) == [("@ann:example.org", "请@Bo_Lee看 [the docs](https://example.org)")]
    assert read_names(path) == {"ann", "bo", "Bo_Lee", "Bobby", "Quill Roe"}
