import pytest
from support.chats import read_posts
from support.reader_files import get_read_error, read_exclusion_reasons, read_messages, write_file

from mph_tasks.ingest.readers.records import REASON_UNKNOWN_SPEAKER


def write_transcript(tmp_path, *texts, timing="00:00:01.000 --> 00:00:02.500", name="call.vtt"):
    cues = "".join(f"a1f/{index}-0\r\n{timing}\r\n{text}\r\n \r\n" for index, text in enumerate(texts))
    return write_file(tmp_path / name, f"\ufeffWEBVTT\r\n\r\nNOTE by a: program\r\n\r\n{cues}")


@pytest.mark.parametrize(
    "timing", ["00:00:01.000 --> 00:00:02.500 align:start", "0:0:1.0 --> 0:0:5.320", "-0:0:3.5 --> -0:0:1.2"]
)
def test_teams_voice_tags(timing, tmp_path):
    cues = [
        "<v Lee, Ann>Is R&amp;D\r\nin?</v>",
        "<v Lee, Ann>Or <i>out</i>: who knows?</v>",
        "<v.loud Bo O&#39;Hara>In.</v> <v Cy>Out.</v>",
        "<v >Hello?</v>",
    ]
    path = write_transcript(tmp_path, *cues, timing=timing)
    assert read_messages(path) == [
        ("lee, ann", "Is R&D in? Or out: who knows?"),
        ("bo o'hara", "In."),
        ("cy", "Out."),
    ]
    assert read_exclusion_reasons(path) == [REASON_UNKNOWN_SPEAKER]


def test_zoom_speaker_prefixes(tmp_path):
    cues = [
        "Ann Lee: Ready?",
        "Ann Lee: At 10:30: all.",
        "the plan is this: wait",
        "bo: Ann, yes, if 1 < 2 > 0.",
    ]
    assert read_posts(write_transcript(tmp_path, *cues, name="call.txt")) == [
        ("ann lee", "", "Ready? At 10:30: all."),
        ("bo", "ann lee", "yes, if 1 < 2 > 0."),
    ]


def test_captions_without_speakers_are_skipped(tmp_path):
    captions = write_transcript(tmp_path, "Ready?", "Note: no.", "Yes.", name="call.cc.vtt")
    write_transcript(tmp_path, "Ann: Ready?", "Bo: Yes.")
    assert "no speaker names" in get_read_error(captions)
    assert read_messages(tmp_path) == [("ann", "Ready?"), ("bo", "Yes.")]


def test_malformed_cue_reports_line(tmp_path):
    text = "WEBVTT\n\n00:01.000 --> 00:02.000\nAnn: a\n\n00:00:03,000 --> 00:00:04,000\nBo: b\n"
    assert "line 6" in get_read_error(write_file(tmp_path / "call.vtt", text))
    assert len(read_messages(write_file(tmp_path / "call.vtt", text.replace(",", ".")))) == 2
