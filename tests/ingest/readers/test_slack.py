import zipfile

import pytest
from support.chats import read_posts
from support.reader_files import (
    list_records,
    mask_text,
    read_conversation_texts,
    write_file,
)

from mph_tasks.ingest.readers.records import (
    RawPerson,
)


def test_slack_export(tmp_path):
    users = [{"id": f"U0{index}", "name": name} for index, name in enumerate(["ann", "bob", "cy"])]
    users += [
        {"id": "U09", "name": "zq", "profile": {"real_name": "Quiet Zed"}},
        {"id": "U08", "is_bot": True},
    ]
    write_file(tmp_path / "users.json", users)
    write_file(
        tmp_path / "general/2024-01-02.json",
        [{"user": "U02", "ts": "30", "thread_ts": "10", "text": "a &lt; b\ud83d"}],
    )
    write_file(
        tmp_path / "general/2024-01-01.json",
        [
            {"user": "U00", "ts": "10", "thread_ts": "10", "text": "see <https://x.org|this> <!here>"},
            {"user": "U01", "ts": "11", "subtype": "channel_join", "text": "<@U01> has joined"},
            {"user": "U08", "ts": "12", "text": "build failed"},
            {"user": "U01", "ts": "13", "thread_ts": "10", "text": "<@U02>: yours?"},
        ],
    )
    assert read_posts(tmp_path) == [
        ("U00", "", "see this @here"),
        ("U01", "U02", "yours?"),
        ("U02", "U00", "a < b"),
    ]
    assert mask_text(tmp_path, "Zed, U09, @zq") == "[OTHER], [OTHER], [OTHER]"


def test_real_slack_export_matches_its_archive(get_data_path, tmp_path):
    archive = get_data_path("exports") / "slack" / "testarchive.zip"
    zipfile.ZipFile(archive).extractall(tmp_path)
    assert read_posts(tmp_path) == read_posts(archive)


def write_day(path, *times):
    write_file(
        path, [{"type": "message", "user": "U01", "ts": f"{time}.0", "text": f"t{time}"} for time in times]
    )


@pytest.mark.parametrize(
    ("channel_ids", "expected"),
    [
        ((), [["t1", "t3"], ["t2", "t4"]]),
        (("C1", "C2"), [["t1", "t3"], ["t2", "t4"]]),
        (("C1", "C1"), [["t1", "t2", "t3", "t4"]]),
    ],
)
def test_same_named_channels_merge_only_by_id(channel_ids, expected, tmp_path):
    write_day(tmp_path / "teams/eng/general/2023-11-14.json", 1, 3)
    write_day(tmp_path / "teams/sales/general/2023-11-14.json", 2, 4)
    for team, channel_id in zip(("eng", "sales"), channel_ids, strict=False):
        write_file(tmp_path / "teams" / team / "channels.json", [{"id": channel_id, "name": "general"}])
    assert read_conversation_texts(tmp_path) == expected


def test_one_file_per_channel(tmp_path):
    write_day(tmp_path / "general.json", 1, 3)
    write_day(tmp_path / "random.json", 2, 4)
    assert read_conversation_texts(tmp_path) == [["t1", "t3"], ["t2", "t4"]]


def test_apps_are_bots(tmp_path):
    users = [
        {"id": "U1", "name": "github", "is_bot": True},
        {"id": "U2", "name": "standup", "is_workflow_bot": True},
        {"id": "U3", "name": "jira", "profile": {"bot_id": "B3"}},
        {"id": "USLACKBOT", "name": "slackbot", "is_bot": False},
        {"id": "U5", "name": "talbot", "is_app_user": True, "profile": {"api_app_id": ""}},
    ]
    people = list_records(write_file(tmp_path / "users.json", users), RawPerson)
    assert [person.is_bot for person in people] == [True, True, True, True, False]
