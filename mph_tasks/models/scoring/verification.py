"""Selects the fastest strategy that is exact for a model, by running each on the model itself.

No list of families can cover all models. So each strategy in turn scores test requests that are as long as
the job's longest. It must agree with plain forward passes on torch's own kernels.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from mph_tasks.models.scoring import cpu, packed, plain, scorer
from mph_tasks.models.scoring.compute_mode import ComputeMode, get_half_dtypes
from mph_tasks.models.scoring.model_access import (
    Model,
    create_batch,
    disable_dropout,
    get_input_device,
    use_attention_implementation,
)
from mph_tasks.models.scoring.pass_limits import MIN_PASS_TOKENS, get_pass_limits
from mph_tasks.models.scoring.prefix_tree import PrefixTree
from mph_tasks.models.scoring.requests import Request
from mph_tasks.models.scoring.tree_pass import KVCache, TreePass
from mph_tasks.models.scoring.tree_runner import PassOutput, copy_outputs_to_cpu, run_passes

TOLERANCE = 1e-3
# The fastest first
DECODER_STRATEGIES = (packed.NAME, "forked", "stepwise", "plain")
ENCODER_DECODER_STRATEGIES = ("encoded", "plain")


class StrategySelection(NamedTuple):
    strategy: str
    rejections: dict[str, str]  # the reason for each faster strategy
    is_cacheable: bool = True  # false if memory ran out, which may not happen again


def select_fastest_strategy(
    model: Model, longest_request: Request, max_tokens: int | None = None
) -> StrategySelection:
    """`max_tokens` is the user's limit on a pass, if any."""
    requests = _create_test_requests(longest_request)
    rejections = {}
    is_cacheable = True
    expected_logprobs = None
    for strategy in ENCODER_DECODER_STRATEGIES if model.config.is_encoder_decoder else DECODER_STRATEGIES:
        try:
            with _use_float32(model, use_fast_linear=cpu.is_cpu(get_input_device(model))):
                if strategy == "stepwise" and _depends_on_length(model, longest_request):
                    rejections[strategy] = "a prompt's length changes its first logits"
                    continue
                logprobs = _select_last_logprobs(_score_test_requests(model, requests, strategy, max_tokens))
            if expected_logprobs is None:
                expected_logprobs = _compute_reference_logprobs(model, requests)
            error = np.abs(logprobs - expected_logprobs).max()
            if error <= TOLERANCE:
                return StrategySelection(strategy, rejections, is_cacheable)
            rejections[strategy] = f"its log-probabilities differed by {error:.2g}"
        except Exception as exception:  # an unknown model can fail in any way, and the next strategy may work
            first_line = str(exception).partition("\n")[0]
            rejections[strategy] = f"{type(exception).__name__}: {first_line}"
            is_cacheable &= not isinstance(exception, torch.OutOfMemoryError)
    return StrategySelection(scorer.REFERENCE, rejections, is_cacheable)


def _create_test_requests(longest_request: Request) -> list[Request]:
    """Return branching requests, which would reveal a leak, a wrong position or an ignored window."""
    longest_continuation = max(longest_request.continuations, key=len)
    token_ids = np.concatenate([longest_request.context, longest_continuation]).astype(np.int32)
    context = token_ids[:-4] if len(token_ids) >= 12 else np.resize(token_ids, 8)
    rng = np.random.default_rng(0)

    def create_branch(length: int) -> np.ndarray:
        return np.concatenate([context[:length], rng.choice(token_ids, 2)])

    branch_length = min(len(context) // 2, 24)
    return [
        Request(test_context, (tuple(rng.choice(token_ids, 3).tolist()), tuple(token_ids[-4:].tolist())))
        for test_context in (create_branch(branch_length), context, create_branch(branch_length - 2))
    ]


def _compute_reference_logprobs(model: Model, requests: Sequence[Request]) -> np.ndarray:
    last_requests = [Request(request.context, request.continuations[-1:]) for request in requests]
    with _use_float32(model, use_fast_linear=False):
        return _select_last_logprobs(plain.score_requests(model, last_requests))


def _select_last_logprobs(logprobs_by_request: Iterable[list[float]]) -> np.ndarray:
    """A request's last continuation is preceded by the most tokens that could leak into it."""
    return np.array([logprobs[-1] for logprobs in logprobs_by_request])


def _score_test_requests(
    model: Model, requests: Sequence[Request], strategy: str, max_tokens: int | None
) -> Iterable[list[float]]:
    if strategy != packed.NAME:
        return scorer.SEQUENTIAL_STRATEGIES[strategy](model, requests)
    tree = PrefixTree.from_requests(requests)
    outputs = copy_outputs_to_cpu(_run_test_passes(model, tree, max_tokens))
    return [logprobs for _, logprobs in sorted(packed.sum_logprobs(requests, outputs))]


def _run_test_passes(model: Model, tree: PrefixTree, max_tokens: int | None) -> Generator[PassOutput]:
    """Compute the start of `tree` at the end of a full pass, and the rest from the KV cache that it leaves.

    That reveals a dependence on a token's index in the pass, such as Llama 4's attention temperature.
    """
    limits = get_pass_limits(model, max_tokens)
    while True:
        node_count = min(len(tree) // 2, limits.max_tokens // 2 + 1)
        kv_cache = KVCache()
        try:
            first_output = _run_padded_pass(model, tree, node_count, limits.max_tokens, kv_cache)
            break
        except torch.OutOfMemoryError:
            if limits.max_tokens <= MIN_PASS_TOKENS:
                raise
            limits = replace(limits, max_tokens=limits.max_tokens // 2)
    yield first_output
    yield from run_passes(
        model, tree, TreePass.compute_logprobs, limits, range(node_count, len(tree)), kv_cache
    )


def _run_padded_pass(
    model: Model, tree: PrefixTree, node_count: int, token_count: int, kv_cache: KVCache
) -> PassOutput:
    """Compute the first `node_count` nodes of `tree`, padded on the left to `token_count` tokens."""
    padding_count = token_count - node_count
    # Each padding node is a sequence of one token, without a target.
    padded_tree = replace(
        tree,
        token_ids=np.concatenate([np.resize(tree.token_ids, padding_count), tree.token_ids]),
        positions=np.pad(tree.positions, (padding_count, 0)),
        subtree_ends=np.concatenate([np.arange(padding_count) + 1, tree.subtree_ends + padding_count]),
        target_nodes=tree.target_nodes + padding_count,
    )
    target_indices = np.flatnonzero(tree.target_nodes < node_count)
    tree_pass = TreePass(padded_tree, np.arange(token_count), target_indices, kv_cache)
    with tree_pass.use_attention(model), _SkipPaddingMode(padding_count, token_count):
        return PassOutput(target_indices, tree_pass.compute_logprobs(model))


class _SkipPaddingMode(TorchFunctionMode):
    """Makes linear layers output zeros for the padding, whose matmuls would take most of the time."""

    def __init__(self, padding_count: int, token_count: int) -> None:
        super().__init__()
        self._padding_count = padding_count
        self._token_count = token_count

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is F.linear and args[0].shape[:-1] == (1, self._token_count):
            output = func(args[0][:, self._padding_count :], *args[1:], **kwargs or {})
            return F.pad(output, (0, 0, self._padding_count, 0))
        return func(*args, **kwargs or {})


def _depends_on_length(model: Model, longest_request: Request) -> bool:
    """Return whether a sequence's length changes its first logits, as when RoPE is rescaled past a threshold.

    The test requests reveal this for a strategy that shares prefixes among contexts, but not for "stepwise".
    """
    longest_continuation = max(longest_request.continuations, key=len)
    input_ids = create_batch(model, [*longest_request.context, *longest_continuation[:-1]])
    prefix_logits, full_logits = (
        model(input_ids=batch, use_cache=False).logits[0, :8] for batch in (input_ids[:, :8], input_ids)
    )
    return (prefix_logits - full_logits).abs().max().item() > TOLERANCE


@contextmanager
def _use_float32(model: Model, *, use_fast_linear: bool) -> Iterator[None]:
    """The rounding errors of half precision would hide a wrong strategy."""
    with ExitStack() as stack:
        for context in (torch.no_grad(), disable_dropout(model), _disable_tf32()):
            stack.enter_context(context)
        if "flash" in str(model.config._attn_implementation):  # those kernels accept only half precision
            stack.enter_context(use_attention_implementation(model, "eager"))
        with ComputeMode(use_fast_linear=use_fast_linear, upcast=bool(get_half_dtypes(model))):
            yield


@contextmanager
def _disable_tf32() -> Iterator[None]:
    """A program may limit float32 matmuls to 10 bits of precision, which would reject a correct strategy."""
    backends: Any = torch.backends
    operations = (backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul)
    previous_precisions = [operation.fp32_precision for operation in operations]
    for operation in operations:
        operation.fp32_precision = "ieee"
    try:
        yield
    finally:
        for operation, precision in zip(operations, previous_precisions, strict=True):
            operation.fp32_precision = precision
