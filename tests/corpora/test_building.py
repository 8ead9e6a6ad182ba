"""`mph build`: the windows that it samples, and its pipeline's checks and summary."""

import random
import re
from collections import Counter
from statistics import mean

import networkx as nx
import pytest
from support.chats import (
    CSV_HEADER,
    SPEAKER_NAMES,
    WORDS,
    build_dataset,
    generate_chat,
    read_directory_bytes,
    read_window_rows,
    save_csv,
)
from support.tiny_models import run_command

from mph_tasks.core.rows import deserialize_conversation
from mph_tasks.core.tags import SPEAKER_TAGS
from mph_tasks.corpora import building
from mph_tasks.errors import MphError
from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.participants import Corrections
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.ingest.windows import WindowConfig, WindowSampler

PRIVATE_VALUE_PATTERN = re.compile(
    r"marta|okafor|\bna\b|007|zo[ëe]|brandt|иван|петров|田中|lindqvist|tomasz|@|\d\.\d|7946", re.I
)
ROW_MARKER_PATTERN = re.compile(r"§\w+")


def generate_random_rows(rng):
    """Return (channel, speaker, addressee, text) rows. Each text has a marker that encodes its row index."""
    rows = [[9, name, "", "hi"] for name in SPEAKER_NAMES]
    for channel in range(rng.randint(2, 6)):
        people = rng.sample(SPEAKER_NAMES, rng.randint(2, 8))
        for _ in range(rng.choice([5, 12, 300])):
            name = rng.choice(SPEAKER_NAMES)
            addressee = rng.choice(people)
            name_forms = [name, name.upper(), name.split()[-1]]
            maskable_values = [*name_forms, "x@y.org", "10.1.2.3", "+44 20 7946 0958", "[CAM]"]
            words = rng.choices(WORDS, k=rng.randint(1, 9)) + rng.sample(maskable_values, rng.randint(0, 2))
            marker = "§" + "".join("bcdfghjklm"[int(digit)] for digit in str(len(rows)))
            mention = rng.choice(["", "", f"{addressee}: ", f"@{addressee} "])
            text = f"{mention}{marker} {' / '.join(words)}"
            rows.append([channel, rng.choice(people), rng.choice(["", addressee]), text])
    return rows


def assert_valid_speakers(window, speaker_count):
    speakers_by_recency = dict.fromkeys(["[ALEX]", *(turn.speaker for turn in reversed(window.turns))])
    assert tuple(speakers_by_recency) == SPEAKER_TAGS[:speaker_count]
    assert len({turn.speaker for turn in window.turns}) == speaker_count
    assert window.addressee in SPEAKER_TAGS[1:speaker_count]
    graph = nx.Graph((turn.speaker, turn.addressee) for turn in window.turns if turn.addressee != "[OTHER]")
    assert len(graph) == speaker_count
    assert nx.is_connected(graph)


@pytest.mark.parametrize("seed", range(20))
def test_window_invariants(seed, tmp_path):
    rng = random.Random(seed)
    path = save_csv(tmp_path / "chat.csv", generate_random_rows(rng), ["channel", "speaker", "to", "text"])
    max_turns = rng.randint(5, 20)
    config = WindowConfig(max_turns, seed, overlap=seed % 4 == 1, balance=seed % 3 > 0)
    sampler = WindowSampler(read_export([path], ReaderOptions()), config)
    assert sampler.removed_counts.total() + sum(map(len, sampler.selected_windows.values())) == len(
        sampler.posts
    )
    marker_counts = Counter()
    for speaker_count in sampler.selected_windows:
        windows = list(sampler.iter_conversations("x", speaker_count))
        for window in windows:
            assert_valid_speakers(window, speaker_count)
            assert len(window.turns) <= max_turns
            gold = window.responses[window.response]
            distractor = window.responses[1 - window.response]
            text = " ".join([*(turn.text for turn in window.turns), gold])
            assert not PRIVATE_VALUE_PATTERN.search(f"{text} {distractor}")
            assert not gold.startswith(window.addressee)
            markers = ROW_MARKER_PATTERN.findall(text)
            assert ROW_MARKER_PATTERN.search(distractor)[0] not in markers
            marker_counts.update(markers)
        if config.balance and windows:
            addressee_counts = Counter(window.addressee for window in windows)
            assert set(addressee_counts.values()) == {len(windows) // (speaker_count - 1)}
    if not config.overlap:
        assert set(marker_counts.values()) <= {1}


def test_length_and_index_do_not_reveal_gold_response(tmp_path):
    path = save_csv(tmp_path / "chat.csv", generate_chat(9000))
    rows = read_window_rows(build_dataset(path, tmp_path / "out", "--overlap"))
    assert len(rows) > 1000
    is_gold_longer = [
        row["responses"].index(max(row["responses"], key=len)) == row["response"] for row in rows
    ]
    assert mean(is_gold_longer) == pytest.approx(0.5, abs=0.04)
    assert mean(row["response"] for row in rows) == pytest.approx(0.5, abs=0.04)


def test_output_depends_only_on_seed(team_dataset, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    arguments = ["build", "chat.csv", "--name", "team", "--window", 8, "--out", "rebuilt"]
    assert run_command("mph", *arguments, cwd=tmp_path).returncode == 0
    assert read_directory_bytes(tmp_path / "rebuilt") == read_directory_bytes(team_dataset)
    reseeded = build_dataset(tmp_path / "chat.csv", tmp_path / "reseeded", "--window", 8, "--seed", 1)
    assert read_window_rows(reseeded) != read_window_rows(team_dataset)


def test_empty_result_names_filter_and_remedy(tmp_path):
    path = save_csv(tmp_path / "two.csv", generate_chat(people=SPEAKER_NAMES[:2]))
    with pytest.raises(MphError, match=r"3 speakers.*--window"):
        build_dataset(path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["Team", "1st", "ubuntu", "synth3", "a" * 51])
def test_invalid_name_is_rejected(name, tmp_path):
    with pytest.raises(MphError, match=f"--name '{name}'"):
        build_dataset(save_csv(tmp_path / "chat.csv", []), tmp_path / "out", name=name)


def test_summary_counts_only_choice_items(tmp_path):
    config = building.BuildConfig(
        name="team",
        export_paths=[save_csv(tmp_path / "chat.csv", generate_chat(200))],
        output_directory=tmp_path / "team",
        reader_options=ReaderOptions(),
        corrections=Corrections(),
        window_config=WindowConfig(8),
        max_stretches=2,
    )
    summary = building.build_dataset(config, on_export_read=lambda _: None, on_windows_sampled=lambda _: None)
    item_counts = summary.stretch_entry.item_counts_by_question
    window_count = len(read_window_rows(tmp_path / "team"))
    assert item_counts["rg"] > 0
    assert summary.choice_item_count == window_count + sum(item_counts.values()) - item_counts["rg"]


def test_window_has_source_and_reply_links(tmp_path):
    rows = [
        [message_id, time, speaker, parent_id, f"is{message_id} to{parent_id}" if message_id % 9 else ""]
        for message_id, time, speaker, parent_id, _ in generate_chat(399)
    ]
    path = save_csv(tmp_path / "chat.csv", [[*row, row[0] // 100] for row in rows], [*CSV_HEADER, "channel"])
    directory = build_dataset(path, tmp_path / "out", "--window", 8)
    windows = list(map(deserialize_conversation, read_window_rows(directory)))
    link_count = 0
    for window in windows:
        id_pairs = [re.search(r"is(\d+) to(\d*)", turn.text).groups() for turn in window.turns]
        ids = [message_id for message_id, _ in id_pairs]
        expected_links = [ids.index(parent_id) if parent_id in ids else None for _, parent_id in id_pairs]
        assert [turn.reply_to for turn in window.turns] == expected_links
        assert window.source == str(int(ids[0]) // 100)
        link_count += sum(link is not None for link in expected_links)
    assert link_count > len(windows) > 5
