import pytest
from support.chats import read_posts
from support.reader_files import (
    mask_text,
    read_exclusion_reasons,
    read_format_name,
    read_messages,
    read_names,
    read_remarks,
    write_file,
)

from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.participants import Corrections
from mph_tasks.ingest.readers.records import REASON_NOTICE, REASON_UNKNOWN_SPEAKER
from mph_tasks.ingest.readers.sources import ReaderOptions


def test_overlapping_json_exports(tmp_path):
    def create_message(message_id, name, content, **overrides):
        author = {"id": f"{name}0", "name": name, "nickname": f"Big {name.title()}", "isBot": name == "mee"}
        return {
            "id": message_id,
            "timestamp": f"2024-01-01T10:0{message_id}:00+00:00",
            "author": author,
            "content": content,
        } | overrides

    messages = [
        create_message("1", "ann", "q"),
        create_message("2", "bob", "r", type="Reply", reference={"messageId": "1"}),
        create_message("3", "mee", "level up"),
        create_message("4", "cy", "joined", type="GuildMemberJoin"),
        create_message("5", "cy", "@Big Bob why?"),
    ]
    for name, file_messages in {"b.json": messages[:3], "a.json": messages[1:]}.items():
        write_file(tmp_path / name, {"guild": {}, "channel": {"id": "7"}, "messages": file_messages})
    assert read_posts(tmp_path) == [("ann0", "", "q"), ("bob0", "ann0", "r"), ("cy0", "bob0", "why?")]


@pytest.mark.parametrize("title", ["", "Our server\n"])
def test_csv_export(title, tmp_path):
    notices = ["Joined the server.", "Pinned a message.", "Started a call that lasted 1,200 minutes."]
    rows = [f'"11","ann","2024-01-01T10:00:01.1230000+00:00","{text}","",""' for text in notices]
    rows += [
        '"22","bo","2024-01-01T10:00:02.0000000+00:00","<@11> I joined the server. <:wave:123>","",""',
        '"45","Deleted User","2024-01-01T10:00:03.0000000+00:00","hm","",""',
    ]
    header = f"{title}AuthorID,Author,Date,Content,Attachments,Reactions"
    path = write_file(tmp_path / "general.csv", "\n".join([header, *rows]))
    assert read_posts(path) == [("22", "11", "I joined the server. :wave:")]
    assert read_exclusion_reasons(path) == [REASON_NOTICE] * 3 + [REASON_UNKNOWN_SPEAKER]
    assert read_format_name(path) == "a Discord export"


def test_notice_text_is_kept_in_generic_table(tmp_path):
    assert len(read_messages(write_file(tmp_path / "a.csv", "author,content\nann,Joined the server.\n"))) == 1


def test_csv_mention_adds_name(tmp_path):
    header = "AuthorID,Author,Date,Content,Attachments,Reactions"
    path = write_file(tmp_path / "a.csv", f"{header}\n11,ann,,@Osric Pellworth hi,,\n22,bo,,@Ann Thanks,,\n")
    assert read_names(path) == {"11", "ann", "22", "bo", "Osric Pellworth"}


def create_webhook_user(name, **overrides):
    return {"id": "700", "name": name, "nickname": name, "discriminator": "0000", "isBot": True} | overrides


def write_discord_export(directory, *messages):
    defaults = {"timestamp": "2024-01-01T10:00:00+00:00", "content": "hi"}
    messages = [defaults | {"id": str(index)} | message for index, message in enumerate(messages)]
    return write_file(directory / "a.json", {"guild": {}, "channel": {"id": "7"}, "messages": messages})


@pytest.mark.parametrize("humans", [["Ann Lee", "Bo Fay", "Cy Roe"], ["700"]])
def test_webhook_personas_are_separate_speakers(humans, tmp_path):
    ann, bo, cy = map(create_webhook_user, ["Ann Lee", "Bo Fay", "Cy Roe"])
    path = write_discord_export(
        tmp_path,
        {"author": ann},
        {"author": bo | {"nickname": "Ann Lee"}, "content": "@Ann Lee hi"},
        {"author": cy, "type": "Reply", "reference": {"messageId": "1"}},
        {"author": ann | {"id": "701"}, "content": "<@700> hi", "mentions": [cy]},
    )
    (turns,) = read_export([path], ReaderOptions(), Corrections(humans=humans)).conversations
    assert [tuple(turn) for turn in turns] == [
        ("webhook ann lee", "", "hi"),
        ("webhook bo fay", "webhook ann lee", "hi"),
        ("webhook cy roe", "webhook bo fay", "hi"),
        ("webhook ann lee", "webhook cy roe", "hi"),
    ]
    assert read_posts(path) == []
    assert "--human 700" in read_remarks(path)[0]
    assert mask_text(path, "ask Bo Fay") == "ask [OTHER]"


@pytest.mark.parametrize("account", [{"isBot": False}, {"discriminator": "4876"}])
def test_renamed_account_is_one_speaker(account, tmp_path):
    messages = [{"author": create_webhook_user(name, **account)} for name in ("ann", "annie")]
    assert read_messages(write_discord_export(tmp_path, *messages)) == [("700", "hi")] * 2


def test_csv_splits_id_with_several_names(tmp_path):
    rows = ["700,Ann Lee,,q,,", "22,cy,,r,,", "700,Bo Fay,,@Ann Lee s,,"]
    path = write_file(
        tmp_path / "a.csv", "\n".join(["AuthorID,Author,Date,Content,Attachments,Reactions", *rows])
    )
    assert read_posts(path) == [("ann lee", "", "q"), ("22", "", "r"), ("bo fay", "ann lee", "s")]
