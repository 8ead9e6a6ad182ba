"""A server that silently truncates prompts, in each of the ways that Ollama has."""

import re
from itertools import accumulate

import pytest
from support.endpoints import TASK, list_entries, pick_first_option
from support.tiny_models import evaluate_tasks

from mph_tasks.errors import MphError

LADDER = "mph_said_ladder_short_generative"
WINDOW = 300


def cut_to_window(counts):
    return min(sum(counts), WINDOW)


def cut_to_half_window(counts):
    return sum(counts) if sum(counts) <= WINDOW else WINDOW // 2 + 2


def drop_oldest_messages(counts):
    return max(total for total in accumulate(reversed(counts)) if total <= WINDOW)


@pytest.mark.parametrize(
    ("truncate", "task"),
    [(cut_to_window, LADDER), (cut_to_half_window, LADDER), (drop_oldest_messages, f"{LADDER}_prefix")],
)
def test_truncated_items_are_beyond_window(truncate, task, open_client):
    with open_client(pick_first_option) as lm:
        expected = [
            entry["tokens_in"] > WINDOW for entry in list_entries(evaluate_tasks(lm, task, limit=150))
        ]
    with open_client(pick_first_option, truncate=truncate) as lm:
        entries = list_entries(evaluate_tasks(lm, task, limit=150))
    assert 0 < sum(expected) < len(expected)
    assert [entry.get("unasked") == "beyond_window" for entry in entries] == expected


def test_truncation_is_fatal_outside_ladder_and_not_cached(open_client):
    window = 100
    with open_client(pick_first_option, truncate=lambda counts: min(sum(counts), window)) as lm:
        with pytest.raises(MphError, match="does not fit the model's window"):
            evaluate_tasks(lm, TASK)
        window = 10_000
        assert all(entry["tokens_in"] > 100 for entry in list_entries(evaluate_tasks(lm, TASK)))


def test_token_dense_prompt_is_probed(open_client):
    with open_client(pick_first_option, log=(log := [])) as lm:
        counts = [entry["tokens_in"] for entry in list_entries(evaluate_tasks(lm, TASK, limit=40))]
    window = len(re.findall(r"\w+|\S", log[0]["messages"][0]["content"])) + 1
    assert max(counts) > window
    with (
        open_client(pick_first_option, truncate=lambda counts: min(sum(counts), window)) as lm,
        pytest.raises(MphError, match="does not fit"),
    ):
        evaluate_tasks(lm, TASK, limit=40)


def test_non_truncating_server_gets_few_probes(open_client):
    with open_client(pick_first_option, probe_log=(probe_log := [])) as lm:
        evaluate_tasks(lm, LADDER, limit=150)
    assert len(probe_log) in range(1, 10)


def test_constant_token_count_is_not_truncation(open_client):
    with open_client(pick_first_option, truncate=lambda _: 10) as lm:
        assert evaluate_tasks(lm, LADDER, limit=20)["results"][LADDER]["unasked,none"] == 0
