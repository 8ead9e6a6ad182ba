"""How a live chat becomes an item. These tests load no model."""

import random
from itertools import pairwise

import pytest
from support.chats import WORDS, save_csv

from mph_tasks.ingest import export as exports
from mph_tasks.ingest import sampling
from mph_tasks.ingest.participants import Corrections
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.ingest.stretches import StretchConfig
from mph_tasks.live.chat import create_item, select_log_start

NAMES = [
    "U0BOT",
    "Support Bot",
    "Max",
    "Eric Lund",
    "Eric",
    "@helper:example.org",
    "zork_",
    "José Núñez",
    "田中",
]
MESSAGE_TEMPLATES = [
    *(
        "{text}",
        "{name}: {text}",
        "{name}, {text}",
        "@{name} {text}",
        "{text} <@{name}>?",
        "hey <@!{name}> {text}",
    ),
    *(
        "{name} {text}",
        "ask {name} about {text}",
        "@{name} @{other} {text}",
        "@{name}'s {text}",
        "{text} <@7>",
    ),
    *("{text} pw: hunter22", "{text} https://example.org/a", "> {previous}\n{text}", "{text} to max"),
]


@pytest.mark.parametrize(
    ("member", "text", "is_addressed", "expected_text"),
    [
        ("U0BOT", "how do I reset it <@U0BOT>?", True, "how do I reset it ?"),
        ("U0BOT", "hey <@U0BOT|helper> how do I reset it", True, "hey how do I reset it"),
        ("Support Bot", "support for Python 2 ended", False, "support for Python 2 ended"),
        ("Max", "Max is away this week", False, "{member} is away this week"),
        ("Max", "set the volume to max", False, "set the volume to max"),
        ("Eric Lund", "@Eric Lund reset it", True, "reset it"),
        ("Eric Lund", "Eric Lund, reset it", True, "reset it"),
        ("Help Bot", "@Help Bot can you look?", True, "can you look?"),
        ("@helper:example.org", "@helper:example.org: can you look?", True, "can you look?"),
        ("@helper:example.org", "@helper:other.org: can you look?", False, "[OTHER]: can you look?"),
        ("helper", "@helper", True, ""),
    ],
)
def test_mentions(member, text, is_addressed, expected_text):
    item = create_item([("Eric", "hello"), ("ann", "hi"), ("bo", text)], member)
    turn = item.conversation.turns[-1]
    assert turn.inferred != is_addressed
    assert (turn.addressee == item.details["member"]) == is_addressed
    assert turn.text == expected_text.format(member=item.details["member"])


def test_other_bots_are_dropped_except_in_last_message():
    turns = [("ann", "hi"), ("deploy-bot", "build passed"), ("bo", "good")]
    assert [turn.text for turn in create_item(turns, "helper").conversation.turns] == ["hi", "good"]
    assert create_item(turns[:2], "helper").conversation.turns[-1].text == "build passed"


@pytest.mark.parametrize("seed", range(40))
def test_live_chat_matches_built_dataset(seed, tmp_path):
    rng = random.Random(seed)
    member, *others = rng.sample(NAMES, 5)
    speakers = [member, *others, *rng.choices([member, *others, "deploy-bot"], k=12), "ann"]
    turns = []
    for speaker in speakers:
        name, other = (name.lstrip("@") for name in rng.sample([member, *others], 2))
        text = rng.choice(MESSAGE_TEMPLATES).format(
            name=name,
            other=other,
            text=" ".join(rng.sample(WORDS, 4)),
            previous=turns[-1][1] if turns else "news",
        )
        turns.append((speaker, text, rng.choice(others) if rng.random() < 0.15 else ""))
    path = save_csv(tmp_path / "chat.csv", turns, header=("speaker", "text", "addressee"))
    export = exports.read_export([path], ReaderOptions(), Corrections(assistant=member))
    (stretch,) = sampling.sample_stretches(
        export, "team", 1, StretchConfig(), sampling.find_assistant_id(export, member, must_speak=True)
    )
    item = create_item(turns, member)
    assert item.conversation.turns == stretch.turns
    assert item.details["member"] == stretch.member


@pytest.mark.parametrize(("window_length", "max_restart_rate"), [(30, 0.12), (50, 0.1), (10_000, 0.05)])
def test_log_start_is_stable_for_sliding_and_growing_lists(window_length, max_restart_rate):
    turns = [("ann", f"message {index}", "") for index in range(1200)]
    starts = []
    for end in range(60, len(turns)):
        offset = max(end - window_length, 0)
        starts.append(offset + select_log_start(turns[offset:end]))
        assert 16 <= end - starts[-1] <= 40
    restart_count = sum(first != second for first, second in pairwise(starts))
    assert restart_count / len(starts) < max_restart_rate
