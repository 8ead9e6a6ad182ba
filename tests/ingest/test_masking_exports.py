"""Names, markup and numbers in whole exports, which are read and masked as `mph build` does it."""

# ruff: noqa: RUF001

import pytest
from support.chats import build_dataset, generate_chat, run_mph, save_csv
from support.masks import mask_text
from support.reader_files import write_file

from mph_tasks.corpora import subset_data
from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.registry import TaskRegistry

# More people than SMALL_CHAT_SIZE, as in a real channel.
IRC_PREAMBLE = "".join(f"[20:00] <qx{number}_z> hello all\n" for number in range(25))


def read_masked_texts(path):
    """Return the masked texts. Each conversation's speakers are present, and become [CAM]."""
    export = read_export([path], ReaderOptions())
    return [
        export.participants.mask_text(post.text, {other.speaker: "[CAM]" for other in posts})
        for posts in export.conversations
        for post in posts
    ]


def write_irc_log(path, *lines):
    return write_file(path, IRC_PREAMBLE + "".join(f"[20:10] {line}\n" for line in lines))


def write_table(path, *rows):
    return save_csv(path, rows, header=("speaker", "text"))


@pytest.mark.parametrize(
    "speaker",
    [
        "Tomasz's iPhone",
        "Tomasz’s iPad (2)",
        "Tomasz's Fairphone",
        "iPhone de Tomasz",
        "iPhone (Tomasz)",
        "Tomasz的iPad",
    ],
)
def test_device_owner_is_masked_and_device_is_kept(speaker, tmp_path):
    texts = [f"{speaker}: hello", "iPad (2): thanks Tomasz", "Ines Duarte: her iPhone broke. Her iPad too"]
    cues = "".join(
        f"\n00:00:0{index}.000 --> 00:00:0{index}.900\n{text}\n" for index, text in enumerate(texts)
    )
    masked_texts = read_masked_texts(write_file(tmp_path / "zoom.vtt", f"WEBVTT\n{cues}"))
    assert masked_texts[1:] == ["thanks [CAM]", "her iPhone broke. Her iPad too"]


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("priyanka.nair@acme.example", "Priyanka Nair"),
        ("priyankanair@acme.example", "Priyanka Nair"),
        ("tkowalski@acme.example", "Tomasz Kowalski"),
        ("garethj@acme.example", "Gareth Jones"),
        ("jonesg2@acme.example", "Gareth Jones"),
        ("@gjones:acme.example", "Gareth Jones"),
    ],
)
def test_name_that_account_spells_or_abbreviates_is_masked(address, name, tmp_path):
    given_name, surname = name.split()
    texts = [f"what does {name} think", f"I saw {given_name} today", f"ask {surname}"]
    path = write_table(tmp_path / "chat.csv", (address, "hello"), *(("Ines Duarte", text) for text in texts))
    assert read_masked_texts(path)[1:] == ["what does [CAM] think", "I saw [CAM] today", "ask [CAM]"]


@pytest.mark.parametrize(
    ("speaker", "is_nameless"),
    [("gjones@acme.example", True), ("Galaxy S23", True), ("gareth.jones@acme.example", False)],
)
def test_speaker_without_given_name_causes_warning(speaker, is_nameless, tmp_path):
    path = save_csv(tmp_path / "chat.csv", generate_chat(100, people=[speaker, "Ines Duarte", "Noor Haddad"]))
    output = run_mph("build", path, "--name", "team", "--out", tmp_path / "out")
    assert ("1 of 3 speakers" in output) == is_nameless


def test_matrix_id_is_masked_with_its_server():
    text = "ping @stranger:private-host.example or @jane.doe:matrix.org:8448, then @ilse:other.example"
    assert mask_text(text, "@ilse:example.org") == "ping [OTHER] or [OTHER], then [OTHER]"


def test_nickname_typed_with_space_is_masked(tmp_path):
    first = write_irc_log(
        tmp_path / "a.log", "<Juno_bis> it fails", "<noorh> that patch is by Juno bis, I think"
    )
    write_irc_log(tmp_path / "b.log", "<noorh> review: juno bis; looks fine")
    masked_texts = read_masked_texts(first.parent)
    assert "that patch is by [CAM], I think" in masked_texts
    assert "review: [OTHER]; looks fine" in masked_texts


def test_phrase_that_channel_uses_is_not_a_nickname(tmp_path):
    write_irc_log(tmp_path / "a.log", "<nvidia_driver> hello")
    write_irc_log(tmp_path / "b.log", *(f"<qx{number}_z> my nvidia driver hangs" for number in range(3)))
    assert read_masked_texts(tmp_path).count("my nvidia driver hangs") == 3


def test_word_like_nickname_is_masked_in_another_log(tmp_path):
    write_irc_log(tmp_path / "a.log", "<Tweedy> I can deploy it later")
    write_irc_log(tmp_path / "b.log", "<noorh> i think Tweedy, among others?", "<noorh> a tweedy jacket")
    assert read_masked_texts(tmp_path)[-2:] == ["i think [OTHER], among others?", "a tweedy jacket"]


@pytest.mark.parametrize(
    ("speakers", "texts", "address"),
    [
        (
            ["醫生", "陳志遠", "學生", "服務員"],
            ["這裏的服務質量很好。", "現在大學生都很忙。"],
            "陳大哥，我們走吧。",
        ),
        (
            ["医生", "陈志远", "学生", "服务员"],
            ["这里的服务质量很好。", "现在大学生都很忙。"],
            "陈阿姨，我们走吧。",
        ),
    ],
)
def test_chinese_role_is_kept_and_surname_is_masked(speakers, texts, address, tmp_path):
    path = write_table(tmp_path / "chat.csv", *zip(speakers, ["好。", *texts, address], strict=True))
    assert read_masked_texts(path)[1:] == [*texts, f"[CAM]{address[1:]}"]


def test_dates_and_markup_are_kept(tmp_path):
    texts = [
        "the new release (04/11/2021) changed the default, as did (2021-11-04 10:30)",
        "<VirtualHost *:80>",
        "<VirtualHost> must be closed too",
        "</VirtualHost>",
        "<blockquote> is a block element",
    ]
    path = write_irc_log(
        tmp_path / "a.log", *(f"<noorh> {text}" for text in [*texts, "<zorvia> a relayed line"])
    )
    assert read_masked_texts(path)[-6:] == [*texts, "<[OTHER]> a relayed line"]


@pytest.mark.parametrize("name", ["mark", "ruby"])
def test_relayed_speaker_named_like_html_tag_is_masked(name, tmp_path):
    path = write_irc_log(tmp_path / "a.log", f"<noorh> <{name}> it works", f"<noorh> thanks {name}")
    assert read_masked_texts(path)[-2:] == ["<[OTHER]> it works", "thanks [OTHER]"]


@pytest.mark.parametrize("nickname", ["jenkins-wm", "jenkins_ci"])
def test_relay_bot_is_not_a_person(nickname, tmp_path):
    texts = ["the jenkins queue is long", "see https://jenkins.example.org"]
    path = write_irc_log(
        tmp_path / "a.log", f"<{nickname}> Build passed", *(f"<noorh> {text}" for text in texts)
    )
    assert read_masked_texts(path)[-3:] == ["hello all", *texts]


def test_name_words_in_ordinary_use_are_unchanged():
    assert mask_text("the next page is sunny", "Sunny Page") == "the next page is sunny"
    assert mask_text("thanks Sunny", "Sunny Page") == "thanks [ALEX]"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Priyanka Raghunath", "thx pri, that unblocked me", "thx [ALEX], that unblocked me"),
        ("Oluwaseun Adebayo", "Seun, you need another port", "[ALEX], you need another port"),
        ("bigmoose77", "ask moose about it", "ask [ALEX] about it"),
        ("Bram de Wit", "I think de Wit wrote it", "I think [ALEX] wrote it"),
        ("Ji-woo Park", "can you take it jiwoo?", "can you take it [ALEX]?"),
        ("Catherine Long", "my cat is on the keyboard", "my cat is on the keyboard"),
        ("Nicolo' Rossi", "I saw Rossi and Nicolo", "I saw [ALEX] and [ALEX]"),
        ("Leo's Dad Kwame", "I saw Kwame and his dad", "I saw [ALEX] and his dad"),
        ("May Teo", "exams start 6 May", "exams start 6 May"),
    ],
)
def test_short_forms(name, text, expected):
    assert mask_text(text, name) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("we are at 4410 N Pulaski Rd, Apt 3F, Chicago, IL 60630, come by", "we are at [ADDRESS], come by"),
        ("send it to Flat 2, 3 Bramble Way, Oakham LE15 6AB. Thanks", "send it to [ADDRESS]. Thanks"),
        ("meet at 12 Mill Lane, Sunday at 4", "meet at [ADDRESS], Sunday at 4"),
        ("open 51413 via UPnP", "open 51413 via UPnP"),
        ("order no 88213407, INV-2025-004817", "order no 88213407, INV-2025-004817"),
        ("my mobile for the booking: 651 555 0139", "my mobile for the booking: [PHONE]"),
    ],
)
def test_addresses_and_order_numbers(text, expected):
    assert mask_text(text) == expected


def test_typed_placeholders_stay_text_in_prompts(tmp_path):
    rows = generate_chat(120)
    for row in rows:
        row[-1] += " see <@1> and <<@2>> or [ALL]"
    directory = build_dataset(save_csv(tmp_path / "chat.csv", rows), tmp_path / "out")
    task = TaskRegistry([directory]).get_task("mph_ar_team")
    item = next(iter(subset_data.load_items(task)))
    assert task.render_prompt(item).text.count("see @1 and @2> or (ALL)") == len(item.conversation.turns)


def test_short_dialogues_report_why_rs_has_no_items(tmp_path):
    rows = [(index // 8, speaker, text) for index, (_, _, speaker, _, text) in enumerate(generate_chat(400))]
    path = save_csv(tmp_path / "chat.csv", rows, header=("conversation_id", "speaker", "text"))
    output = run_mph("build", path, "--name", "team", "--out", tmp_path / "out")
    assert "rs has no items in team" in output
    assert "said has no items" not in output
