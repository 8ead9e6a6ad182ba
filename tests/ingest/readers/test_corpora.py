"""Research corpora, and samples of real exports."""

import pytest
from support.chats import build_dataset, read_posts
from support.reader_files import write_file

from mph_tasks.corpora import dataset_directory
from mph_tasks.errors import MphError
from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers.sources import ReaderOptions


def test_ouchi_and_tsuboi_corpus(tmp_path):
    lines = [
        "[1:00]\t<ann>\t-\tq\t-\t-",
        "[1:01]\t<bob>\t<ann>\twrong\tright\t1",
        "",
        "[2:00]\t<cy>\t-\ts\t-\t-",
    ]
    export = read_export([write_file(tmp_path / "dev-data.cand-2", "\n".join(lines))], ReaderOptions())
    assert export.conversations == [[("ann", "", "q"), ("bob", "ann", "right")], [("cy", "", "s")]]


@pytest.mark.parametrize(
    ("sample", "turn_count", "addressed_count"),
    [
        ("slack/testarchive.zip", 49, 14),
        ("discord", 7, 2),
        ("telegram", 4, 0),
        ("convokit", 1347, 1213),
        ("hu2019", 7, 6),
        ("irclog2html-GPL", 56, 3),
    ],
)
def test_real_export_counts(sample, turn_count, addressed_count, get_data_path):
    export = read_export([get_data_path("exports") / sample], ReaderOptions())
    assert not export.skipped_files
    assert export.addressee_source_counts.total() == turn_count
    assert export.addressee_source_counts[""] == turn_count - addressed_count


def test_ami_corpus_builds(get_data_path, tmp_path):
    manifest = dataset_directory.read_manifest(
        build_dataset(get_data_path("ami"), tmp_path / "ami", name="ami")
    )
    assert {name: subset.item_count for name, subset in manifest.window_subsets.items()} == {
        "ami3": 62,
        "ami4": 132,
    }
    assert manifest.licence == "CC BY 4.0"


def test_invalid_ami_xml_reports_file_and_line(tmp_path):
    write_file(tmp_path / "words/M.A.words.xml", "<root>\n<w>hi</root>")
    write_file(tmp_path / "dialogueActs/M.A.dialog-act.xml", "<root/>")
    with pytest.raises(MphError, match=r"M\.A\.words\.xml.*line 2"):
        read_posts(tmp_path)
