"""Runs each benchmark script at a very small size, and checks the counts and differences that it prints."""

import math
import os
import random
import re
import runpy
import sys
from pathlib import Path

import pytest
import transformers
from benchmark_build import EXPORT_WRITERS, generate_messages
from support.chats import WORDS, generate_chat, save_csv

from mph_tasks.corpora.subset_data import load_items
from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.models.scoring import matmul
from mph_tasks.registry import TaskRegistry

SCRIPTS_DIRECTORY = Path(__file__).parents[2] / "scripts"
MAX_DIFFERENCE_PATTERN = r"max difference (\S+)"


@pytest.fixture
def run_script(monkeypatch, capsys):
    """`run_script(name, *arguments)` runs a script's command line in this process, and returns its stdout."""

    def run_main(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        cache_directory = os.environ["MPH_CACHE"]
        try:
            runpy.run_path(str(SCRIPTS_DIRECTORY / name), run_name="__main__")
        except SystemExit as error:
            if error.code:
                raise
        assert os.environ["MPH_CACHE"] == cache_directory
        return capsys.readouterr().out

    monkeypatch.setattr(
        matmul, "measure_matmul_rate", lambda dtype: 1e11
    )  # measuring it takes seconds per call
    # check_gpu.py changes both of these.
    monkeypatch.setattr(sys, "path", sys.path.copy())
    verbosity = transformers.logging.get_verbosity()
    yield run_main
    transformers.logging.set_verbosity(verbosity)


@pytest.fixture
def chat_path(tmp_path):
    return save_csv(tmp_path / "chat.csv", generate_chat(40))


def find_numbers(pattern, output):
    """Return the number that the one group of `pattern` captures in each match."""
    return [float(text) for text in re.findall(pattern, output)]


def test_scoring_benchmark(run_script, tiny_model):
    options = ["--tasks", "mph_ar_synth3+mph_rs_synth3", "--every", 100, "--peer-prompts", 4]
    output = run_script("benchmark.py", "--model", tiny_model, "--dtypes", "float32", *options)
    assert re.findall(r"verification.*\((\w+)\)", output) == ["packed", "packed"]
    (item_count,) = find_numbers(r"(\d+) items", output)
    assert find_numbers(r"(\d+) prompts", output) == [1.5 * item_count]  # an rs item also has a prior
    (hf_token_count,) = find_numbers(r"hf computes (\d+)", output)
    (node_count,) = find_numbers(r"prefix tree has (\d+)", output)
    assert 0 < node_count < hf_token_count / 2
    assert find_numbers(MAX_DIFFERENCE_PATTERN, output) == [pytest.approx(0, abs=1e-3)]


def test_gpu_check_reads_saved_requests(run_script, tiny_model, tmp_path):
    path = tmp_path / "requests.json.gz"
    options = ["--tasks", "mph_ar_synth3", "--every", 100, "--save-requests", path]
    run_script("benchmark.py", "--model", tiny_model, *options)
    output = run_script("check_gpu.py", "--small", "--checks", "scoring", "--requests", path)
    item_count = len(load_items(TaskRegistry().get_task("mph_ar_synth3")))
    assert find_numbers(r"(\d+) requests", output) == [math.ceil(item_count / 100)]
    assert find_numbers(MAX_DIFFERENCE_PATTERN, output) == pytest.approx([0, 0, 0], abs=0.2)  # in bfloat16


def test_addressed_benchmark(run_script, tiny_model, chat_path):
    output = run_script(
        "benchmark_addressed.py", tiny_model, chat_path, "--messages", 4, "--anew", 2, "--window", 8
    )
    assert find_numbers(r"(\d+) calls", output) == [4, 4, 2]
    assert find_numbers(MAX_DIFFERENCE_PATTERN, output) == [pytest.approx(0, abs=1e-4)]


def test_addressed_benchmark_with_short_log(run_script, tiny_model, tmp_path):
    chat_path = save_csv(tmp_path / "chat.csv", generate_chat(10))
    output = run_script("benchmark_addressed.py", tiny_model, chat_path, "--messages", 2)
    assert find_numbers(r"(\d+) calls", output) == [2, 2, 2]


def test_build_benchmark(run_script):
    output = run_script("benchmark_build.py", "--sizes", 300)
    assert find_numbers(r"csv, (\d+) messages", output) == [300]
    (item_count,) = find_numbers(r"(\d+) items", output)
    assert 0 < item_count <= 300


@pytest.mark.parametrize("format_name", EXPORT_WRITERS)
def test_build_benchmark_format(format_name, tmp_path):
    messages = list(generate_messages(60))
    EXPORT_WRITERS[format_name](messages, tmp_path)
    (posts,) = read_export([tmp_path], ReaderOptions()).conversations
    assert len(posts) == len(messages)
    assert len({post.speaker for post in posts}) == len({message.speaker for message in messages})
    assert any(post.addressee for post in posts)


def test_endpoint_benchmark(run_script, team_dataset, monkeypatch):
    # The script's empty cache would make it generate a synth subset.
    monkeypatch.setenv("MPH_DATA", str(team_dataset))
    output = run_script("benchmark_endpoint.py", "--delay", 0.01, "--tasks", "mph_ar_team4", "--limit", 5)
    (request_count,) = find_numbers(r"(\d+) requests", output)
    assert 5 <= request_count < 10  # a few probe for truncation; follow-ups would double the count


def test_notes_benchmark(run_script, tiny_model):
    output = run_script(
        "benchmark_notes.py", "synth3", "--model", tiny_model, "--items", 3, "--max-tokens", 4
    )
    assert re.findall(r"(\d+) of (\d+) texts", output) == [("3", "3")]


def test_states_benchmark(run_script, tiny_model, tmp_path):
    rng = random.Random(0)
    rows = [
        [f"meeting{meeting}", "ann", start, start + 1, " ".join(rng.choices(WORDS, k=5)) + punctuation]
        for meeting in range(6)
        for start, punctuation in [(0, "?"), (5, ".")]
    ]
    table_path = save_csv(tmp_path / "meetings.csv", rows, ["meeting", "speaker", "start", "end", "text"])
    output = run_script(
        "benchmark_states.py", table_path, "--model", tiny_model, "--texts", 12, "--peer-texts", 4
    )
    assert find_numbers(r"(\d+) texts", output) == [12, 4]
    assert find_numbers(MAX_DIFFERENCE_PATTERN, output) == [pytest.approx(0, abs=1e-4)]


@pytest.mark.parametrize(
    ("options", "baseline_count"), [(["--alone", 3], 3), (["--on", "rs", "--alone", 99], 25)]
)
def test_tuning_benchmark(options, baseline_count, run_script, tiny_model, tmp_path):
    chat_path = save_csv(tmp_path / "chat.csv", generate_chat(37))  # one stretch, with 25 turns to learn
    output = run_script("benchmark_tuning.py", tiny_model, chat_path, "--stretches", 1, *options)
    answer_count, baseline_answer_count = find_numbers(r"(\d+) answers in", output)
    pass_count, baseline_pass_count = find_numbers(r"(\d+) passes", output)
    assert baseline_answer_count == baseline_pass_count == baseline_count
    assert answer_count >= 25
    assert 0 < pass_count < answer_count / 10


def test_gpu_check(run_script):
    size_options = ["--stretches", 1, "--small", "--lm-eval-batch-sizes"]
    output = run_script("check_gpu.py", "--families", "llama", "t5", *size_options)
    rows = re.findall(r"(?m)^(\w+) +(\w+) +(\S+) (\w+) +\S+%$", output)
    assert [(family, strategy, bfloat16_strategy) for family, strategy, _, bfloat16_strategy in rows] == [
        ("llama", "packed", "packed"),
        ("t5", "encoded", "encoded"),
    ]
    assert all(float(error) < 1e-3 for _, _, error, _ in rows)
    assert len(re.findall(r"[A-Z]: \S+ s, then", output)) == 2  # attention kernels
    assert find_numbers(r"relative difference (\S+)", output) == [pytest.approx(0, abs=0.02)]
