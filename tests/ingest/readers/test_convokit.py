from support.chats import read_posts
from support.reader_files import format_json_lines, list_records, write_file

from mph_tasks.ingest.readers.records import RawPerson


def test_only_ascii_single_words_are_nicknames(tmp_path):
    speakers = ["Osric Pellworth", "田中太郎", "moon_river", "u7"]
    write_file(
        tmp_path / "utterances.jsonl", format_json_lines({"speaker": name, "text": "hi"} for name in speakers)
    )
    write_file(
        tmp_path / "speakers.json", {"u7": {"meta": {"character_name": "Tamsin Fay", "movie_name": "Up"}}}
    )
    is_nickname_by_name = {
        person.names[0]: person.is_nickname for person in list_records(tmp_path, RawPerson)
    }
    assert is_nickname_by_name == {
        "Osric Pellworth": False,
        "田中太郎": False,
        "Tamsin Fay": False,
        "moon_river": True,
        "u7": True,
    }


def test_speaker_is_addressed_by_first_name(tmp_path):
    turns = [{"speaker": "Osric Pellworth", "text": "q"}, {"speaker": "Tamsin Fay", "text": "Osric, r"}]
    assert read_posts(write_file(tmp_path / "utterances.jsonl", format_json_lines(turns)))[1][1:] == (
        "osric pellworth",
        "r",
    )
