import pytest
from support.chats import read_posts
from support.reader_files import (
    get_read_error,
    list_records,
    read_exclusion_reasons,
    read_format_name,
    read_messages,
    read_names,
    write_file,
)

from mph_tasks.ingest.readers.records import RawMessage
from mph_tasks.ingest.readers.zoom import REASON_PRIVATE, REASON_REACTION

CLOUD_LAYOUT = "00:01:10\t{}:\t{}"
INDENTED_LAYOUT = "10:01:10 From {} to Everyone:\n\t{}"
LAYOUTS = [
    CLOUD_LAYOUT,
    INDENTED_LAYOUT,
    "10:01:10\t From  {} : {}",
    "10:01:10 From {} to Everyone : {}",
    "10:01:10 From  {}  To  Everyone: {}",
    "2025-03-14 10:01:10 From {} to Everyone:\n    {}",
    "10:01:10\t From {} to All panelists and attendees : {}",
]


def write_chat(directory, layout, *messages):
    text = "".join(f"{layout.format(*message)}\n" for message in messages)
    return write_file(directory / "chat.txt", text.replace("\n", "\r\n"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_keeps_paragraphs(layout, tmp_path):
    text = "name, text : go to the hut: now\n\n10:30 suits me"
    path = write_chat(tmp_path, layout, ("Ann Lee (pronouns: she)", text), ("Bo", "ok"))
    assert read_messages(path) == [("ann lee (pronouns: she)", text), ("bo", "ok")]
    assert read_format_name(path) == "a Zoom chat"


@pytest.mark.parametrize("layout", [CLOUD_LAYOUT, INDENTED_LAYOUT])
def test_sender_name_may_contain_to(layout, tmp_path):
    assert read_messages(write_chat(tmp_path, layout, ("Ann new to Zoom", "hi"))) == [
        ("ann new to zoom", "hi")
    ]


@pytest.mark.parametrize(
    ("header", "expected_names"),
    [
        ("10:01:11 From Bo to Cy Fay(Direct Message):\n\t", {"Bo", "Cy Fay"}),
        ("10:01:11\t From  Bo   to   Cy Fay (Privately) : ", {"Bo", "Cy Fay"}),
        ("10:01:11 From\xa0Bo\xa0to\xa0Cy(Direct\xa0Message):\n\t", {"Bo", "Cy"}),
        ("10:01:11 From Bo to Cy Fay:\n\t", {"Bo", "Cy Fay"}),
        ("10:01:11 From Bo to Everyone(direct message): ", {"Bo", "Everyone"}),
        ("10:01:11 From Team : Bo to Cy(privately) : ", {"Team : Bo", "Cy"}),
        ("10:01:11 From Bo to Me (Direct Message): ", {"Bo"}),
        ("10:01:11 From Bo to Hosts and panelists:\n\t", {"Bo"}),
        ("00:01:11\tBo to Cy(Direct Message):\t", {"Bo", "Cy"}),
    ],
)
def test_private_message_yields_names_but_no_text(header, expected_names, tmp_path):
    private_message = f"{header}do not send to Everyone: secret\n\nsecret"
    path = write_file(tmp_path / "chat.txt", f"{private_message}\n{INDENTED_LAYOUT.format('Ann', 'hi')}")
    assert [message.text for message in list_records(path, RawMessage)] == ["", "hi"]
    assert read_exclusion_reasons(path) == [REASON_PRIVATE]
    assert read_names(path) == {"Ann", *expected_names}


@pytest.mark.parametrize("layout", [CLOUD_LAYOUT, INDENTED_LAYOUT])
@pytest.mark.parametrize(
    ("reply", "expected_addressee"),
    [
        ('Replying to "who has the "big" te..."\n\nI do', "ann"),
        ('Replying to "who has the "big" te…": I do', "ann"),
        ('Replying to "rain"\n\nI do', "bo"),
        ('Replying to "before I joined the..."\n\nI do', ""),
        ('Replying to "who has the "big" te..."\n\n@Bo I do', "bo"),
        ('Antwort auf "who has the "big" te..."\n\nI do', "ann"),
    ],
)
def test_reply_links_to_quoted_message(layout, reply, expected_addressee, tmp_path):
    messages = [("Ann", 'who has\nthe "big" tent today'), ("Bo", "rain"), ("Ann", "rain again")]
    path = write_chat(tmp_path, layout, *messages, ("Cy", reply))
    assert read_posts(path)[-1] == ("cy", expected_addressee, "I do")


@pytest.mark.parametrize(
    "reaction",
    [
        'Reacted to "who brings the tent ..." with 👍🏽',
        'Reacted to "unknown" with ❤️',
        'Removed a 👍 reaction from "who brings the tent ..."',
        'Se ha reaccionado a "who brings the tent ..." con 👍',
    ],
)
def test_reaction_is_excluded(reaction, tmp_path):
    path = write_chat(tmp_path, CLOUD_LAYOUT, ("Ann", "who brings the tent on friday"), ("Bo", reaction))
    assert read_exclusion_reasons(path) == [REASON_REACTION]
    assert read_names(path) == {"Ann", "Bo"}


def test_reaction_summary_yields_names(tmp_path):
    path = write_chat(tmp_path, INDENTED_LAYOUT, ("Ann", "mood:😀\n\tBo Lee, Cy:👍\n\tDee:❤️"))
    assert read_messages(path) == [("ann", "mood:😀")]
    assert read_names(path) == {"Ann", "Bo Lee", "Cy", "Dee"}


@pytest.mark.parametrize("text", ['I love "pizza" 😍', 'he said "maybe..." 😀', "Replying to that: no"])
def test_typed_quotation_is_preserved(text, tmp_path):
    assert read_messages(write_chat(tmp_path, CLOUD_LAYOUT, ("Ann", "pizza"), ("Bo", text)))[-1] == (
        "bo",
        text,
    )


@pytest.mark.parametrize(
    "content",
    [
        "10:00:00\tINFO:\tstarted\n10:00:01\tERROR:\tno disk\n",
        "10:00:00 From alpha to beta: 64 bytes\n",
        "10:00:00\t Von Ann an Bo(Direktnachricht):\n\tgeheim\n",
        "10:00:00 Von Ann an Bo(Direktnachricht):\n\tgeheim\n",
    ],
)
def test_log_or_localized_header_is_rejected(content, tmp_path):
    assert "Cannot read" in get_read_error(write_file(tmp_path / "chat.txt", content))
