"""Column roles, and the quoting of TSV cells."""

import pytest
from support.chats import generate_chat, run_mph, save_csv
from support.reader_files import (
    format_json_lines,
    get_read_error,
    list_records,
    read_conversation_texts,
    read_exclusion_reasons,
    read_messages,
    read_names,
    read_remarks,
    write_file,
)

from mph_tasks.ingest.readers.records import REASON_UNKNOWN_SPEAKER, RawMessage


@pytest.mark.parametrize(
    "column", ["sender_full_name", "User Display Name", "from.user.displayName", "author_handle", "surname"]
)
def test_name_column_adds_names(column, tmp_path):
    rows = [
        {"sender_id": 500, column: name, "file_name": "plan", "content": "hi"} for name in ("Osric", "Oz")
    ]
    path = write_file(tmp_path / "a.json", rows)
    assert read_messages(path) == [("500", "hi")] * 2
    assert read_names(path) == {"500", "Osric", "Oz"}


def test_name_columns_with_explicit_speaker_and_addressee(tmp_path):
    path = write_file(tmp_path / "a.csv", "uid,author,to_id,to_name,text\n7,Osric,8,Tamsin Fay,hi\n")
    assert read_names(path, "speaker=uid") == {"7", "Osric", "8", "Tamsin Fay"}


def test_full_name_column_is_speaker(tmp_path):
    assert read_messages(write_file(tmp_path / "a.csv", "Sender Full Name,text\nAnn Lee,hi\n")) == [
        ("ann lee", "hi")
    ]


def test_record_may_lack_text_or_speaker(tmp_path):
    path = write_file(
        tmp_path / "a.jsonl", format_json_lines([{"user": "ann"}, {"text": "x"}, {"user": "bo", "text": "r"}])
    )
    assert (read_conversation_texts(path), read_exclusion_reasons(path)) == (
        [["r"]],
        [REASON_UNKNOWN_SPEAKER],
    )


def test_composite_conversation_key(tmp_path):
    path = write_file(
        tmp_path / "a.csv", "film,scene,speaker,text\na,11,x,p\na1,1,y,q\nb,11,x,r\na,11,y,s\na,2,x,t\n"
    )
    conversations = read_conversation_texts(path, "conversation=film", "conversation=scene")
    assert sorted(conversations) == [["p", "s"], ["q"], ["r"], ["t"]]
    assert "conversation=act" in get_read_error(path, "conversation=film", "conversation=act")
    assert "text=film and text=scene" in get_read_error(path, "text=film", "text=scene")


def test_columns_are_reported_once_per_directory(tmp_path):
    for seed in range(3):
        save_csv(tmp_path / f"{seed}.csv", generate_chat(100, seed))
    output = run_mph("build", tmp_path, "--name", "c", "--out", tmp_path / "out", "--window", 5)
    assert output.count("Columns used") == 1
    assert "Columns used: speaker=speaker, text=text, reply_to=reply_to, time=time, id=id.\n" in output


def test_missing_time_column_is_reported(tmp_path):
    assert "No column gives the time" in read_remarks(write_file(tmp_path / "a.csv", "who,body\nann,hi\n"))[0]


@pytest.mark.parametrize(
    "pasted_text",
    ["my list\nrakes\t2\nspades\t3\nhoes\t1", "my list\nx\trakes\t2\ny\tspades\t3", 'a 5" rake\nor\tnone'],
)
def test_table_in_tsv_cell_is_one_message(pasted_text, tmp_path):
    rows = [["a", "ann", "q"], ["a", "bo", pasted_text], ["a", "ann", "r"], ["b", "bo", "s"]]
    path = save_csv(tmp_path / "a.tsv", rows, ["conversation", "speaker", "text"], delimiter="\t")
    assert [text for _, text in read_messages(path)] == ["q", pasted_text, "r", "s"]


def test_unrelated_tsv_quotes_do_not_merge_rows(tmp_path):
    path = write_file(tmp_path / "a.tsv", 'speaker\ttext\nann\tq\nbo\t"well\nann\tso\nbo\tit is 5"\nann\tr\n')
    assert [text for _, text in read_messages(path)] == ["q", '"well', "so", 'it is 5"', "r"]


def test_full_width_id_is_normalized(tmp_path):
    path = write_file(tmp_path / "a.csv", "id,speaker,reply_to,text\n12,ann,,hi\n13,bo,\uff11\uff12,hello\n")
    assert [message.reply_to for message in list_records(path, RawMessage)] == ["", "12"]
