"""Runs of one model name are not merged if their address, their settings or their answers differ."""

from pathlib import Path

import pytest
from support.built_in import TASKS
from support.chats import run_mph
from support.endpoints import TASK, Endpoint, create_oracle, read_saved_runs, run_endpoint

import mph_tasks
from mph_tasks.leaderboard import site
from mph_tasks.leaderboard.submission import submit_runs


def create_model(is_correct, limit=8):
    return create_oracle([TASKS[TASK]], limit, lambda correct, wrong: correct if is_correct() else wrong)


def get_accuracy_by_label(*paths):
    return mph_tasks.answers(paths).groupby("label")["correct"].mean().to_dict()


def test_addresses_are_distinguished(start_server):
    addresses = []
    for _ in range(2):
        with start_server(Endpoint, get_response=create_model(lambda: True)) as url:
            run_endpoint(url)
            addresses.append(url.removeprefix("http://"))
    assert get_accuracy_by_label("runs") == {f"chatty, at {address}": 1 for address in addresses}


@pytest.mark.parametrize(
    ("options", "expected_labels"),
    [
        (["--gen-kwargs", "temperature=0.7"], {"chatty, temperature=0", "chatty, temperature=0.7"}),
        (["--gen-kwargs", "reasoning_effort=low"], {"chatty", "chatty, reasoning_effort=low"}),
        (["--model-args", "revision=v2"], {"chatty", "chatty, revision v2"}),
    ],
)
def test_labels_name_the_setting_that_differs(options, expected_labels, start_server):
    with start_server(Endpoint, get_response=create_model(lambda: True)) as url:
        run_endpoint(url)
        run_endpoint(url, *options)
    assert get_accuracy_by_label("runs").keys() == expected_labels


def test_conflicting_runs_are_distinguished_in_any_order(start_server):
    is_correct = True
    with start_server(Endpoint, get_response=create_model(lambda: is_correct)) as url:
        run_endpoint(url, "--out", "correct")
        is_correct = False
        run_endpoint(url, "--out", "wrong")
    correct_id, wrong_id = (next(Path(name).iterdir()).stem[-8:] for name in ("correct", "wrong"))
    expected = {f"chatty, run {correct_id}": 1, f"chatty, run {wrong_id}": 0}
    assert get_accuracy_by_label("correct", "wrong") == get_accuracy_by_label("wrong", "correct") == expected
    assert "gave other answers to the same items" in " ".join(run_mph("report", "correct", "wrong").split())


def test_consistent_runs_are_merged(start_server):
    with start_server(Endpoint, get_response=create_model(lambda: True)) as url:
        run_endpoint(url, limit=3)
        run_endpoint(url)
    assert len(read_saved_runs()) == 2
    assert mph_tasks.answers("runs")["label"].tolist() == ["chatty"] * 8


def test_leaderboard_lists_both_runs_without_the_address(start_server, tmp_path):
    is_correct = True
    with start_server(Endpoint, get_response=create_model(lambda: is_correct)) as url:
        run_endpoint(url)
        is_correct = False
        run_endpoint(url)
    submit_runs([Path("runs")], tmp_path / "board")
    site.build_leaderboard(tmp_path / "board")
    assert len(list(tmp_path.glob("board/models/*.html"))) == 2
    assert (tmp_path / "board" / "table.md").read_text().count(", run ") == 2
    assert not any("127.0.0.1" in path.read_text() for path in tmp_path.glob("board/**/*.*"))
