import pytest
from lm_eval.models.huggingface import HFLM

from mph_tasks.core.prompt import Prompt
from mph_tasks.models.backends.factory import create_backend
from mph_tasks.models.truncation import truncate_prompt

TURN_COUNT = 200
MAX_DROPPED_TURNS = 197


@pytest.mark.parametrize("window", [12, 13, 100, 101, 512, 4096])
def test_binary_search_drops_minimum_turns(window, tiny_model):
    backend = create_backend(HFLM(tiny_model, device="cpu", max_length=window))
    attempts = []

    def render_prompt(dropped_turns):
        attempts.append(dropped_turns)
        turns = "\n".join(f"turn {index}" for index in range(dropped_turns, TURN_COUNT))
        return Prompt("Rules.", turns, "So", (" a",))

    prompt = truncate_prompt(backend, render_prompt, False, MAX_DROPPED_TURNS)
    assert len(attempts) <= 10
    sufficient_counts = [
        dropped_turns
        for dropped_turns in range(MAX_DROPPED_TURNS + 1)
        if backend.count_tokens(backend.encode_request(render_prompt(dropped_turns).text, [" a"])) <= window
    ]
    assert prompt.dropped_turns == min(sufficient_counts, default=MAX_DROPPED_TURNS)
    assert prompt.fits == bool(sufficient_counts)
