"""Random requests with the shape of `mph_standard`, for timing and counting without any data."""

import numpy as np

from mph_tasks.models.scoring.requests import Request

# With SmolLM2's tokenizer, the suite has 8,666 requests and 31,626 candidates. Its prefix tree has 511,000
# nodes, at a mean position of 303.
SUITE_STRETCH_COUNT = 200
TURNS_PER_STRETCH = 36
FIRST_ASKED_TURN = 10
TURN_LENGTH_RANGE = (6, 36)
CHATS_PER_STRETCH = 3  # standalone chats, such as Ubuntu5's
TURNS_PER_CHAT = 15


def generate_stretch_requests(rng: np.random.Generator, vocab_size: int) -> list[Request]:
    """Return the requests of one stretch, and of its share of the standalone chats."""

    def draw_tokens(length: int) -> list[int]:
        return rng.integers(3, vocab_size, length).tolist()

    def draw_turns(count: int) -> list[list[int]]:
        return [draw_tokens(length) for length in rng.integers(*TURN_LENGTH_RANGE, count)]

    def create_request(turns: list[list[int]], candidates: list[list[int]]) -> Request:
        context = np.concatenate([*turns, draw_tokens(4)]).astype(np.int32)
        return Request(context, tuple(map(tuple, candidates)))

    def create_requests(turns: list[list[int]], response_count: int) -> list[Request]:
        """A choice of a name has candidates of one token, and a choice of a response has whole turns."""
        name_request = create_request(turns, [draw_tokens(1) for _ in range(5)])
        return [name_request, *(create_request(turns, draw_turns(2)) for _ in range(response_count))]

    turns = draw_turns(TURNS_PER_STRETCH)
    requests = []
    for end in range(FIRST_ASKED_TURN, TURNS_PER_STRETCH):
        requests += create_requests(turns[:end], response_count=end % 2)
    for _ in range(CHATS_PER_STRETCH):
        requests += create_requests(draw_turns(TURNS_PER_CHAT), response_count=1)
    return requests


def generate_suite_requests(vocab_size: int, stretch_count: int = SUITE_STRETCH_COUNT) -> list[Request]:
    rng = np.random.default_rng(0)
    return [request for _ in range(stretch_count) for request in generate_stretch_requests(rng, vocab_size)]
