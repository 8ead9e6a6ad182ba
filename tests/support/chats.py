"""Generates synthetic chats, saves them as exports, and builds and reads datasets."""

import csv
import random
from datetime import datetime, timedelta

from typer.testing import CliRunner

from mph_tasks.cli import app
from mph_tasks.corpora.dataset_directory import read_manifest, read_rows
from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers.sources import ReaderOptions

SPEAKER_NAMES = [
    "Marta Okafor",
    "NA",
    "007",
    "Zoë Brandt",
    "Иван Петров",
    "田中太郎",
    "k.lindqvist",
    "tomasz_w",
]
WORDS = [
    "deploy",
    "failed",
    "again",
    "after",
    "that",
    "merge",
    "so",
    "please",
    "look",
    "at",
    "the",
    "cache",
    "logs",
    "before",
    "lunch",
    "or",
    "retry",
    "it",
]
CSV_HEADER = ["id", "time", "speaker", "reply_to", "text"]


def generate_chat(message_count=400, seed=0, people=SPEAKER_NAMES[:5]):
    """Return rows with the columns of HEADER. About 70% reply to one of the previous six."""
    rng = random.Random(seed)
    start_time = datetime(2024, 1, 12, 20)
    return [
        [
            message_id,
            start_time + timedelta(minutes=7 * message_id),
            rng.choice(people),
            message_id - rng.randint(1, 6) if message_id > 6 and rng.random() < 0.7 else "",
            " ".join(rng.choices(WORDS, k=rng.randint(2, 12))),
        ]
        for message_id in range(1, message_count + 1)
    ]


def save_csv(path, rows, header=CSV_HEADER, preamble="", encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        file.write(preamble)
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def run_mph(*args):
    """Run `mph` in this process, and return its output. An `MphError` propagates to the caller."""
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def build_dataset(export_path, output_directory, *options, name="team"):
    run_mph("build", export_path, "--name", name, "--out", output_directory, *options)
    return output_directory


def read_window_rows(directory):
    """Return the rows of all subsets of windows in the dataset `directory`."""
    return [row for name in read_manifest(directory).window_subsets for row in read_rows(directory, name)]


def read_directory_bytes(directory):
    """Return the content of every file under `directory`, by relative path."""
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def read_posts(path, **reader_options):
    """Return the (speaker, addressee, text) of every turn in the export at `path`."""
    export = read_export([path], ReaderOptions(**reader_options))
    return [tuple(post) for posts in export.conversations for post in posts]


def generate_labelled_chat(message_count=300, people=SPEAKER_NAMES[:3], seed=0):
    """Return rows of author, text and label. Helper should answer a question. Some rows have no label."""
    rng = random.Random(seed)
    rows = []
    for index in range(message_count):
        text = " ".join(rng.choices(WORDS, k=rng.randint(2, 8)))
        if index % 10 == 9:
            rows.append(["Helper", text, ""])
            continue
        is_question = rng.random() < 0.25
        mention = "@Helper " if rng.random() < 0.2 else ""
        label = "" if index % 7 == 6 else "yes" if is_question else "no"
        rows.append([rng.choice(people), f"{mention}{text}{'?' if is_question else ''}", label])
    return rows


def save_labelled_chat(path, rows=None):
    return save_csv(path, rows or generate_labelled_chat(), header=("author", "text", "should_answer"))
