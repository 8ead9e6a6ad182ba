import csv
import re

import pytest
from support.chats import build_dataset, generate_chat, read_directory_bytes, read_window_rows, save_csv

from mph_tasks.errors import MphError


@pytest.fixture
def export_path(tmp_path):
    rows = generate_chat(200, people=["Marta Okafor", "Bill Price", "Ilse Varga", "Oskar"])
    suffixes = [
        "ask Okafor to pay the bill",
        "so Priyanka and Jorge saw 鈴木さん",
        "call +44 20 7946 0958, @xyzzy",
        "https://example.org/=HYPERLINK(1);=2",
    ]
    for row in rows:
        row[-1] += f" {suffixes[row[0] % len(suffixes)]}"
    return save_csv(tmp_path / "chat.csv", rows)


def build_with_checklist(export_path, *options):
    """Return the checklist's counts by status, kind and word, and the dataset's concatenated texts."""
    directory = build_dataset(
        export_path,
        export_path.with_name("out"),
        "--check",
        export_path.with_name("check.csv"),
        "--stretches",
        0,
        *options,
    )
    with export_path.with_name("check.csv").open(encoding="utf-8-sig") as file:
        counts = {
            (row["status"], row["kind"], row["word"]): int(row["count"]) for row in csv.DictReader(file)
        }
    rows = read_window_rows(directory)
    return counts, " ".join(
        text for row in rows for text in (*row["responses"], *(turn["text"] for turn in row["turns"]))
    )


def test_checklist_counts_replaced_and_remaining_words(export_path):
    counts, text = build_with_checklist(export_path)
    assert counts == {
        ("remains", "likely name", "Priyanka"): text.count("Priyanka"),
        ("remains", "likely name", "Jorge"): text.count("Jorge"),
        ("remains", "likely name", "鈴木"): text.count("鈴木"),
        ("remains", "listed, kept as a word", "bill"): text.count("bill"),
        ("replaced", "name", "Okafor"): len(re.findall(r"ask \[", text)),
        # A cell that would start a formula is escaped.
        ("replaced", "phone", "'+44 20 7946 0958"): text.count("[PHONE]"),
        ("replaced", "unlisted handle", "'@xyzzy"): text.count("[PHONE], ["),
        ("replaced", "path", "'=HYPERLINK(1);'=2"): text.count("[PATH]"),
    }
    assert export_path.with_name("check.csv").stat().st_mode & 0o077 == 0


def test_checklist_does_not_change_dataset(export_path, tmp_path):
    build_with_checklist(export_path)
    assert read_directory_bytes(tmp_path / "out") == read_directory_bytes(
        build_dataset(export_path, tmp_path / "plain", "--stretches", 0)
    )


def test_keep_and_hide_accept_lists(export_path, tmp_path):
    (tmp_path / "names.txt").write_text("Priyanka\n\n鈴木\n", encoding="utf-8-sig")
    _, text = build_with_checklist(
        export_path, "--hide", tmp_path / "names.txt", "--hide", "Jorge, lunch", "--keep", "okafor,@xyzzy"
    )
    assert not re.search("Priyanka|鈴木|Jorge|lunch", text)
    assert "Okafor" in text
    assert "@xyzzy" in text


@pytest.mark.parametrize(
    ("option", "name", "expected_message"),
    [
        ("--check", "out/check.csv", "--check"),
        ("--check", "chat.csv", "--check.*chat.csv"),
        ("--check", "mine.csv", "mine.csv"),
        ("--hide", "typo.txt", "typo.txt"),
    ],
)
def test_invalid_path_is_rejected_before_writing(option, name, expected_message, export_path, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    before = read_directory_bytes(tmp_path)
    with pytest.raises(MphError, match=expected_message):
        build_dataset(export_path, tmp_path / "out", option, tmp_path / name)
    assert read_directory_bytes(tmp_path) == before


def test_value_that_remains_is_not_listed_as_replaced(tmp_path):
    rows = generate_chat(200)
    for row in rows:
        row[-1] += " password=ubuntu" if row[0] % 20 == 0 else " on ubuntu"
    counts, text = build_with_checklist(save_csv(tmp_path / "chat.csv", rows))
    assert counts["remains", "secret", "ubuntu"] == text.count("ubuntu") > 0
    assert counts["partly replaced", "secret", "ubuntu"] == text.count("[SECRET]") > 0
    assert not [word for status, _, word in counts if status == "replaced" and word in text]
