import pytest
from support.chats import build_dataset, read_posts, read_window_rows
from support.reader_files import mask_text, write_file

from mph_tasks.ingest.masking.lexicon import RARE, Lexicon


@pytest.mark.parametrize(
    ("message_template", "notice"),
    [
        ("[10:0{}] <{}> {}", "=== cy_ [~c@host]  has joined #x"),
        ("10:0{} <@{}> {}", "10:00 -!- cy_ [~c@host] has joined #x"),
        ("10:0{} < {}> \x0304{}\x0f", "10:00 -!- dee is now known as cy_"),
        ("[10:0{}:00] <{}> {}", "[10:00:00] *** Joins: cy_ (~c@host)"),
        ("Jan 08 10:0{}:00 <{}>\t{}", "Jan 08 10:00:00 *\tcy_ (~c@host) has joined #x"),
        ("2024-01-08 10:0{}:00\t+{}\t{}", "2024-01-08 10:00:00\t-->\tcy_ (~c@host) has joined #x"),
        ("2024-01-08T10:0{}:00  <{}> {}", "2024-01-08T10:00:00  *** cy_ has joined #x"),
        ("(10:0{}:00 AM) {}: {}", "(10:00:00 AM) cy_ [~c@host] entered the room."),
        ("10:0{} <{}> {}", "10:00  * cy_ waves"),
        ("10:0{} <{}> {}", "10:00 -!- dee was kicked from #x by cy_ [spam]"),
    ],
)
def test_layout(message_template, notice, tmp_path):
    lines = [
        message_template.format(1, "Ann", "is <b> bold at 10:30?"),
        notice,
        message_template.format(2, "bob", "ann: yes"),
    ]
    path = write_file(
        tmp_path / "x.log", "\r\n".join([*lines, message_template.format(3, "ubottu", "bob: beep")])
    )
    assert read_posts(path) == [("ann", "", "is <b> bold at 10:30?"), ("bob", "ann", "yes")]
    assert mask_text(path, "ask cy_") == "ask [OTHER]"


def test_reply_links_count_notice_lines(tmp_path):
    write_file(tmp_path / "a.raw.txt", "[10:00] <ann> q\n=== x has joined\n[10:01] <bob> r\n[10:02] <cy> s\n")
    write_file(tmp_path / "a.ascii.txt", "[10:00] <ann> q\n")
    write_file(tmp_path / "a.annotation.txt", "0 0 -\n0 3 -\n2 3 - \n")
    assert read_posts(tmp_path) == [("ann", "", "q"), ("bob", "", "r"), ("cy", "bob", "s")]


def test_split_nickname_is_joined(tmp_path):
    path = write_file(tmp_path / "x.log", "[10:00] <cy[1] > q\n[10:01] <b[o] b> cy[1]: a[0] is 1\n")
    assert read_posts(path) == [("cy[1]", "", "q"), ("b[o]b", "cy[1]", "a[0] is 1")]


def test_real_log_nicknames_are_masked(get_data_path, tmp_path):
    path = get_data_path("irc") / "dev" / "2004-11-15_03.raw.txt"
    texts = " ".join(
        turn["text"]
        for row in read_window_rows(build_dataset(path, tmp_path / "irc", "--overlap", "--no-balance"))
        for turn in row["turns"]
    ).lower()
    nicknames = {speaker for speaker, _, _ in read_posts(path) if Lexicon().get_frequency(speaker) < RARE}
    assert len(nicknames) > 50
    assert "[benny]" in texts
    assert not nicknames & set(texts.replace(",", " ").replace(":", " ").split())
