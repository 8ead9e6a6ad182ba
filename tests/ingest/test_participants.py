import json

import pytest
from support.chats import generate_chat, read_posts, run_mph, save_csv
from support.masks import create_participants, mask_text

from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers.sources import ReaderOptions

NAMES = ["Will de Vries", "José Núñez", "田中太郎", "민수", "राम", "ana.cruz@example.org", "Ana Berg", "B"]
TAGS = {"Will de Vries": "[ALEX]", "田中太郎": "[BENNY]", "Ana Berg": "[CAM]"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Will will ask vries de facto, @will", "[ALEX] will ask [ALEX] de facto, [ALEX]"),
        ("jose nunez and NÚÑEZ", "[OTHER] and [OTHER]"),
        ("田中さんと田中太郎は问ana吧", "[BENNY]さんと[BENNY]は问[CAM]吧"),
        ("민수는 왔다", "[OTHER]는 왔다"),
        ("राम रामायण", "[OTHER] रामायण"),
        ("❤️ana cruz, a berg, plan b, @b", "❤️[OTHER], a berg, plan b, [OTHER]"),
        ("[Ana] and Will de Vries", "[CAM] and [ALEX]"),
    ],
)
def test_present_people_get_their_tags(text, expected):
    assert create_participants(*NAMES, keep=["berg"]).mask_text(text, TAGS) == expected


def test_shared_name_resolves_only_to_full_match():
    assert mask_text("Ana, or Ana Cruz", "Ana Berg", "Ana Cruz") == "[OTHER], or [BENNY]"
    assert mask_text("ask zork_ and zork", "zork", "zork_", is_nickname=True) == "ask [BENNY] and [ALEX]"


@pytest.mark.parametrize(
    "name",
    [
        "Marie Chabot",
        "Jan Sobot",
        "Luc Ribot",
        "Paul Barbot",
        "Tom Abbot",
        "Talbot",
        "jan.sobot",
        "Marie Bot",
    ],
)
def test_surname_ending_in_bot_is_human(name):
    assert not create_participants(name).bot_ids


@pytest.mark.parametrize(
    "name", ["Slackbot", "FloodBot1", "deploy-bot", "Deploy Bot", "dependabot[bot]", "ubottu"]
)
def test_bot_name_is_detected_and_unmasked(name):
    assert create_participants(name).bot_ids == {name}
    assert mask_text(f"ask {name} about it", name) == f"ask {name} about it"


def test_options_override_bot_detection(tmp_path):
    path = save_csv(
        tmp_path / "chat.csv", generate_chat(people=["MrBot", "Ilse Varga", "Oskar", "Priya", "Wen"])
    )
    arguments = ["build", path, "--name", "x", "--out", tmp_path / "out", "--force"]
    assert "bots: MrBot." in run_mph(*arguments)
    assert "bots: Ilse Varga." in run_mph(*arguments, "--human", "mrbot", "--bot", "Ilse Varga")


def test_excluded_speaker_is_masked():
    assert mask_text("ask Varga", "Oskar", "Ilse Varga", bots=["Ilse Varga"]) == "ask [BENNY]"


def test_app_name_is_unmasked(tmp_path):
    users = [
        {"id": "U01ABCDEF", "real_name": "Ilse Varga"},
        {"id": "U90BOTBOT", "name": "jira", "is_bot": True},
        {"id": "U91BOTBOT", "name": "github", "real_name": "GitHub", "is_bot": True},
    ]
    (tmp_path / "general").mkdir()
    (tmp_path / "users.json").write_text(json.dumps(users))
    (tmp_path / "general/2024-03-01.json").write_text('[{"user": "U01ABCDEF", "ts": "1", "text": "hi"}]')
    participants = read_export([tmp_path], ReaderOptions()).participants
    assert (
        participants.mask_text("Ilse, see https://github.com/a on GitHub, @jira or @U90BOTBOT in Jira", {})
        == "[OTHER], see https://github.com/[PATH] on GitHub, @jira or @jira in Jira"
    )


@pytest.mark.parametrize(
    ("speakers", "expects_warning"),
    [(["U01ABCDEF", "500", "user_7", "Ilse Varga"], True), (["kim_", "bob42", "Maria🌸", "田中"], False)],
)
def test_ids_without_names_cause_warning(speakers, expects_warning, tmp_path):
    path = save_csv(tmp_path / "chat.csv", generate_chat(people=speakers))
    output = run_mph("build", path, "--name", "x", "--out", tmp_path / "out")
    assert (tmp_path / "out").is_dir()
    assert ("3 of 4 speakers" in output) == expects_warning
    assert ("Warning" in output) == expects_warning


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("@nerissa :D", ":D"),
        ("@nerissa :+1:", ":+1:"),
        ("@nerissa :-) bring it", ":-) bring it"),
        ("thanks @nerissa :)", "thanks :)"),
        ("@nerissa:P", ":P"),
        ("nerissa: :/", ":/"),
        ("nerissa :) yes", ":) yes"),
        ("@nerissa: Done", "Done"),
        ("nerissa:Pass it", "Pass it"),
        ("nerissa : 3 of them", "3 of them"),
        ("@かえで さん、傘はありますか", "傘はありますか"),
        ("@かえで さんおはよう", "おはよう"),
        ("@かえでちゃん ありがとう", "ありがとう"),
        ("かえでさん、了解です", "了解です"),
        ("@かえで ちゃんと寝た", "ちゃんと寝た"),
        ("@かえで 先生が来た", "先生が来た"),
    ],
)
def test_mention_includes_honorific_but_not_emoticon(text, expected_text, tmp_path):
    rows = [["nerissa", "hi"], ["かえで", "hi"], ["osric", text]]
    addressee = "nerissa" if "nerissa" in text else "かえで"
    posts = read_posts(save_csv(tmp_path / "chat.csv", rows, ["speaker", "text"]))
    assert posts[-1] == ("osric", addressee, expected_text)
