"""Scores requests with a strategy, by its name. Run files store these names."""

from collections.abc import Callable, Generator, Iterator, Sequence

from mph_tasks.models.scoring import encoded, forked, packed, plain
from mph_tasks.models.scoring.compute_mode import run_inference
from mph_tasks.models.scoring.model_access import Model
from mph_tasks.models.scoring.requests import Request, argsort_contexts

REFERENCE = "reference"  # plain passes with torch's own kernels; the strategy that needs no verification

# Each yields the log-probabilities of one request's continuations at a time, in order.
SEQUENTIAL_STRATEGIES: dict[str, Callable[[Model, Sequence[Request]], Iterator[list[float]]]] = {
    "encoded": encoded.score_requests,
    "forked": forked.score_requests,
    "stepwise": forked.score_requests_stepwise,
    "plain": plain.score_requests,
    REFERENCE: plain.score_requests,
}


def score_requests(
    model: Model, requests: Sequence[Request], strategy: str, max_tokens: int | None = None
) -> Generator[tuple[int, list[float]]]:
    """Yield each request's index and its continuations' log-probabilities, in order of completion.

    `max_tokens` limits a pass of the packed strategy.
    """
    if strategy == packed.NAME:
        return packed.score_requests(model, requests, max_tokens)
    order = argsort_contexts([request.context for request in requests])
    logprobs = SEQUENTIAL_STRATEGIES[strategy](model, [requests[index] for index in order])
    return run_inference(model, zip(order, logprobs, strict=True), use_torch_kernels=strategy == REFERENCE)
