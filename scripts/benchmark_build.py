"""Measures the time and the peak memory of `mph build` on synthetic chats of increasing size.

python scripts/benchmark_build.py [--sizes 100000,1000000] [--formats csv,irc,slack,discord,telegram]
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import typer

WORDS_PATH = Path(__file__).parents[1] / "mph_tasks" / "corpora" / "built_in" / "topics.txt"
PERSON_COUNT = 5000
CHANNEL_LENGTH = 10_000  # messages
GROUP_LENGTH = 50  # consecutive messages by one group of speakers
MAX_REPLY_DISTANCE = 12  # messages


class SyntheticMessage(NamedTuple):
    id: int  # from 1
    channel: int
    speaker: str
    reply_to: int | None  # an id
    text: str

    @property
    def timestamp(self) -> datetime:
        return datetime.fromtimestamp(1_700_000_000 + 7 * self.id, UTC)


def generate_messages(count: int) -> Iterator[SyntheticMessage]:
    """Generate a hard case: nearly every window is usable, and one message in five has a person's name."""
    rng = random.Random(0)
    words = WORDS_PATH.read_text().split()
    people = [f"{rng.choice(['Kir', 'Mol', 'Tav', 'Zen'])}{index:x}o" for index in range(PERSON_COUNT)]
    for index in range(count):
        if index % GROUP_LENGTH == 0:
            group = rng.sample(people, rng.randint(3, 6))
        message_words = rng.choices(words, k=rng.randint(3, 25))
        mentioned_person = rng.choice(people)
        if rng.random() < 0.2:
            message_words.append(mentioned_person)
        message_id = index + 1
        channel, index_in_channel = divmod(index, CHANNEL_LENGTH)
        is_reply = index_in_channel > MAX_REPLY_DISTANCE and rng.random() < 0.7
        reply_to = message_id - rng.randint(1, MAX_REPLY_DISTANCE) if is_reply else None
        yield SyntheticMessage(message_id, channel, rng.choice(group), reply_to, " ".join(message_words))


def iter_channels(messages: Iterable[SyntheticMessage]) -> Iterator[tuple[int, dict[int, SyntheticMessage]]]:
    """Yield each channel, with its messages by id."""
    for channel, channel_messages in groupby(messages, lambda message: message.channel):
        yield channel, {message.id: message for message in channel_messages}


def write_csv(messages: Iterable[SyntheticMessage], directory: Path) -> None:
    with (directory / "chat.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "channel", "speaker", "reply_to", "text", "time"])
        writer.writerows((*message, f"{message.timestamp:%d/%m/%Y %H:%M:%S}") for message in messages)


def write_irc(messages: Iterable[SyntheticMessage], directory: Path) -> None:
    for channel, messages_by_id in iter_channels(messages):
        with (directory / f"{channel}.log").open("w") as file:
            for message in messages_by_id.values():
                mention = f"{messages_by_id[message.reply_to].speaker}: " if message.reply_to else ""
                file.write(f"[{message.timestamp:%H:%M}] <{message.speaker}> {mention}{message.text}\n")


def write_slack(messages: Iterable[SyntheticMessage], directory: Path) -> None:
    for channel, messages_by_id in iter_channels(messages):
        records = []
        for message in messages_by_id.values():
            mention = f"<@{messages_by_id[message.reply_to].speaker}> " if message.reply_to else ""
            text = mention + message.text
            records.append(
                {"type": "message", "ts": f"{message.id}.0", "user": message.speaker, "text": text}
            )
        write_channel_json(records, channel, directory)


def write_discord(messages: Iterable[SyntheticMessage], directory: Path) -> None:
    for channel, messages_by_id in iter_channels(messages):
        records = [
            {
                "id": str(message.id),
                "timestamp": message.timestamp.isoformat(),
                "author": {"id": f"9{message.speaker}", "name": message.speaker},
                "content": message.text,
                "reference": {"messageId": str(message.reply_to)} if message.reply_to else None,
            }
            for message in messages_by_id.values()
        ]
        content = {"guild": {}, "channel": {"id": str(channel)}, "messages": records}
        write_channel_json(content, channel, directory)


def write_telegram(messages: Iterable[SyntheticMessage], directory: Path) -> None:
    for channel, messages_by_id in iter_channels(messages):
        records = [
            {
                "id": message.id,
                "from": message.speaker,
                "text": message.text,
                "reply_to_message_id": message.reply_to,
            }
            for message in messages_by_id.values()
        ]
        write_channel_json({"id": channel + 1, "messages": records}, channel, directory)


def write_channel_json(content: object, channel: int, directory: Path) -> None:
    channel_directory = directory / str(channel)
    channel_directory.mkdir()
    (channel_directory / "2024-01-01.json").write_text(json.dumps(content, indent=1))


EXPORT_WRITERS = {
    "csv": write_csv,
    "irc": write_irc,
    "slack": write_slack,
    "discord": write_discord,
    "telegram": write_telegram,
}


def report_build(format_name: str, message_count: int, working_directory: Path) -> None:
    export_directory = working_directory / "export"
    output_directory = working_directory / "out"
    export_directory.mkdir()
    EXPORT_WRITERS[format_name](generate_messages(message_count), export_directory)
    program = Path(sys.executable).with_name("mph")
    command: list[str | Path] = [
        program,
        "build",
        export_directory,
        "--name",
        "made",
        "--out",
        output_directory,
    ]
    start_time = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, wait_status, usage = os.wait4(process.pid, 0)  # unlike `wait`, it gives the resource usage
    seconds = time.perf_counter() - start_time
    if wait_status:
        sys.exit(f"`mph build` failed on {message_count:,} messages in the {format_name} format.")
    manifest = json.loads((output_directory / "mph.json").read_text())
    item_count = sum(subset.get("items", 0) for subset in manifest["subsets"].values())
    print(
        f"{format_name}, {message_count:,} messages: {item_count:,} items, {seconds:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss // 1024} MiB"
    )


def main(sizes: str = "100000,1000000", formats: str = "csv") -> None:
    format_names = formats.split(",")
    if not set(format_names) <= EXPORT_WRITERS.keys():
        raise typer.BadParameter(f"--formats takes some of {', '.join(EXPORT_WRITERS)}, not {formats!r}.")
    for format_name in format_names:
        for message_count in map(int, sizes.split(",")):
            with tempfile.TemporaryDirectory() as working_directory:
                report_build(format_name, message_count, Path(working_directory))


if __name__ == "__main__":
    typer.run(main)
