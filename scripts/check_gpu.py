"""Checks the scorer on a GPU: first its exactness, then its speed. It downloads nothing.

    python scripts/check_gpu.py [--checks families scoring kernels tuning] [--requests FILE]

It needs only torch, numpy, transformers and this checkout. If lm-eval is installed, it times that too.
Without a GPU, it runs a small model on the CPU.
"""

import argparse
import gzip
import json
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

# The package need not be installed.
REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(REPOSITORY_ROOT), str(REPOSITORY_ROOT / "tests")]

from rates import (  # noqa: E402
    build_tree,
    count_lm_eval_tokens,
    count_min_flops,
    sample_indices,
    score_with_lm_eval,
    time_call,
)
from support.families import FAMILIES, compute_reference_logprobs, create_model, generate_requests  # noqa: E402
from support.workloads import SUITE_STRETCH_COUNT, generate_stretch_requests, generate_suite_requests  # noqa: E402

from mph_tasks.models.scoring import packed, scorer, verification  # noqa: E402
from mph_tasks.models.scoring.matmul import measure_matmul_rate  # noqa: E402
from mph_tasks.models.scoring.model_access import Model  # noqa: E402
from mph_tasks.models.scoring.prefix_tree import PrefixTree  # noqa: E402
from mph_tasks.models.scoring.requests import Request, find_longest_request  # noqa: E402
from mph_tasks.models.scoring.tree_pass import TreePass  # noqa: E402

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CHECK_NAMES = ("families", "scoring", "kernels", "tuning")
LLAMA_3_8B_CONFIG = {
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
}
SMOLLM2_360M_CONFIG = LLAMA_3_8B_CONFIG | {
    "vocab_size": 49152,
    "hidden_size": 960,
    "intermediate_size": 2560,
    "num_attention_heads": 15,
    "num_key_value_heads": 5,
}
SMALL_CONFIG = LLAMA_3_8B_CONFIG | {
    "vocab_size": 512,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 1,
}
# Rounding in bfloat16 can route a token to another expert, so this bound catches only large errors.
MAX_BFLOAT16_RELATIVE_ERROR = 0.2
CHECKED_PASS_TOKENS = 64  # so that the families' requests also take several passes
STRETCHES_PER_STEP = 4
SDPA_BACKENDS = {
    "cuda": (SDPBackend.CUDNN_ATTENTION, SDPBackend.EFFICIENT_ATTENTION),
    "cpu": (SDPBackend.FLASH_ATTENTION, SDPBackend.MATH),
}[DEVICE]


def score_requests(
    model: Model, requests: Sequence[Request], strategy: str, max_tokens: int | None = None
) -> list[list[float]]:
    """Return the log-probabilities in the order of `requests`."""
    return [logprobs for _, logprobs in sorted(scorer.score_requests(model, requests, strategy, max_tokens))]


def check_family(family: str) -> bool:
    """Print the family's table row, and return whether it is exact with its expected strategy."""
    model = create_model(family).to(DEVICE)
    requests = generate_requests(seed=1)
    longest_request = find_longest_request(requests)
    expected_strategy = FAMILIES[family].expected_strategy
    selection = verification.select_fastest_strategy(model, longest_request)
    expected_logprobs = compute_reference_logprobs(model, requests)
    logprobs = [
        np.concatenate(score_requests(model, requests, selection.strategy, max_tokens))
        for max_tokens in (None, CHECKED_PASS_TOKENS)
    ]
    error = np.abs(np.subtract(logprobs, expected_logprobs)).max()

    model.bfloat16()
    bfloat16_selection = verification.select_fastest_strategy(model, longest_request)
    bfloat16_logprobs = np.concatenate(score_requests(model, requests, bfloat16_selection.strategy))
    bfloat16_error = np.abs(bfloat16_logprobs / expected_logprobs - 1).max()
    is_exact = (
        selection.strategy == bfloat16_selection.strategy == expected_strategy
        and error <= verification.TOLERANCE
        and bfloat16_error < MAX_BFLOAT16_RELATIVE_ERROR
    )
    print(
        f"{family:48} {selection.strategy:9} {error:8.1e} "
        f"{bfloat16_selection.strategy:9} {bfloat16_error:6.1%}"
    )
    if not is_exact:
        rejections = selection.rejections | bfloat16_selection.rejections
        print(f"  FAILED: expected {expected_strategy}; rejected: {rejections}")
    return is_exact


def create_llama(config_values: dict[str, int], dtype: torch.dtype) -> Model:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        config = transformers.LlamaConfig(**config_values)
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def load_requests(path: Path, vocab_size: int) -> list[Request]:
    """Read a file that `benchmark.py --save-requests` wrote. Token ids wrap around at `vocab_size`."""
    pairs = json.loads(gzip.decompress(path.read_bytes()))
    return [
        Request(
            np.array(context, np.int32) % vocab_size,
            tuple(tuple(token_id % vocab_size for token_id in token_ids) for token_ids in continuations),
        )
        for context, continuations in pairs
    ]


def report_scoring_speed(model: Model, requests: Sequence[Request], options: argparse.Namespace) -> None:
    seconds, selection = time_call(
        verification.select_fastest_strategy, model, find_longest_request(requests)
    )
    print(
        f"\nVerification took {seconds:.1f} s, and selected {selection.strategy}. "
        f"Rejected: {selection.rejections or 'none'}"
    )
    tree = build_tree(requests)
    matmul_rate = measure_matmul_rate(torch.bfloat16)
    print(f"{len(requests):,} requests, {len(tree):,} nodes; matmul rate {matmul_rate / 1e12:.2f} TFLOP/s")
    seconds, logprobs = time_call(score_requests, model, requests, selection.strategy)
    print(f"ours: {seconds:.2f} s, {count_min_flops(model, tree) / seconds / matmul_rate:.0%} of that rate")
    if DEVICE == "cuda":
        print(f"peak memory, with the weights: {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")
    # lm-eval scores a sample, whose time is scaled by tokens.
    indices = sample_indices(len(requests), options.lm_eval_requests)
    sample = [requests[index] for index in indices]
    for batch_size in options.lm_eval_batch_sizes if find_spec("lm_eval") else ():
        lm = create_lm_eval_model(model, batch_size)
        score_with_lm_eval(lm, sample[:batch_size])  # warm-up
        lm_eval_seconds, lm_eval_logprobs = time_call(score_with_lm_eval, lm, sample)
        lm_eval_seconds *= count_lm_eval_tokens(requests) / count_lm_eval_tokens(sample)
        max_difference = max(
            np.abs(values - logprobs[index]).max()
            for index, values in zip(indices, lm_eval_logprobs, strict=True)
        )
        print(
            f"lm-eval, batch size {batch_size}: {lm_eval_seconds:.1f} s, "
            f"{lm_eval_seconds / seconds:.1f}× ours; max difference {max_difference:.2g}"
        )


def create_lm_eval_model(model: Model, batch_size: int) -> Any:
    from lm_eval.models.huggingface import HFLM

    # It gets token ids, so the tokenizer is a placeholder.
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({"<eos>": 0}, unk_token="<eos>"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<eos>")
    return HFLM(model, tokenizer=tokenizer, batch_size=batch_size)


def report_kernel_speeds(model: Model, requests: Sequence[Request]) -> None:
    """Time scoring with each of torch's attention backends. The first run includes compiling its kernels."""
    print(f"\nAttention kernels, on {len(requests):,} requests:")
    for backend in SDPA_BACKENDS:
        with sdpa_kernel(backend):
            durations = [time_call(score_requests, model, requests, packed.NAME)[0] for _ in range(2)]
        print(f"  {backend.name}: {durations[0]:.2f} s, then {durations[1]:.2f} s")


def compute_gradient(model: Model, trees: Sequence[PrefixTree]) -> torch.Tensor:
    """Run a forward and a backward pass for each of `trees`, with the precision of `mph tune`."""
    model.zero_grad()
    for tree in trees:
        tree_pass = TreePass.from_tree(tree)
        with tree_pass.use_attention(model), torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):
            loss = -tree_pass.compute_logprobs(model).sum()
        loss.backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters()])


def report_tuning_speed(model: Model) -> None:
    rng = np.random.default_rng(0)
    stretches = [generate_stretch_requests(rng, model.config.vocab_size) for _ in range(STRETCHES_PER_STEP)]
    trees_by_label = {
        "a pass for each stretch": list(map(build_tree, stretches)),
        "one pass": [build_tree(list(chain(*stretches)))],
    }
    print(f"\nThe gradient of {STRETCHES_PER_STEP} stretches, {len(trees_by_label['one pass'][0]):,} nodes:")
    gradients = []
    for label, trees in trees_by_label.items():
        first_seconds, _ = time_call(compute_gradient, model, trees)
        seconds, gradient = time_call(compute_gradient, model, trees)
        gradients.append(gradient)
        print(f"  {label}: {first_seconds:.2f} s, then {seconds:.2f} s")
    print(f"  relative difference {(gradients[0] - gradients[1]).norm() / gradients[0].norm():.2g}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=CHECK_NAMES, default=CHECK_NAMES)
    parser.add_argument("--families", nargs="+", default=list(FAMILIES), help="all by default")
    parser.add_argument("--requests", type=Path, help="time these, from benchmark.py --save-requests")
    parser.add_argument(
        "--stretches",
        type=int,
        default=SUITE_STRETCH_COUNT if DEVICE == "cuda" else 2,
        help="the size of the random workload, which is timed without --requests",
    )
    parser.add_argument("--lm-eval-batch-sizes", nargs="*", type=int, default=[1, 8, 32])
    parser.add_argument("--lm-eval-requests", type=int, default=300, help="the size of lm-eval's sample")
    parser.add_argument("--small", action="store_true", help="time the small model on a GPU too")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    is_small = options.small or DEVICE == "cpu"
    transformers.logging.set_verbosity_error()
    print(torch.cuda.get_device_name() if DEVICE == "cuda" else "No GPU: a small model on the CPU")
    failed_families = []
    if "families" in options.checks:
        print(f"{'Family':48} {'float32':9} {'error':>8} {'bfloat16':9} {'error':>6}")
        failed_families = [family for family in options.families if not check_family(family)]
    if {"scoring", "kernels"} & {*options.checks}:
        model = create_llama(SMALL_CONFIG if is_small else LLAMA_3_8B_CONFIG, torch.bfloat16)
        if options.requests:
            requests = load_requests(options.requests, model.config.vocab_size)
        else:
            requests = generate_suite_requests(model.config.vocab_size, options.stretches)
        if "scoring" in options.checks:
            report_scoring_speed(model, requests, options)
        if "kernels" in options.checks:
            report_kernel_speeds(model, requests[: len(requests) // 4])
        del model
    if "tuning" in options.checks:
        report_tuning_speed(create_llama(SMALL_CONFIG if is_small else SMOLLM2_360M_CONFIG, torch.float32))
    if failed_families:
        sys.exit(f"Not exact with their fastest strategy: {'; '.join(failed_families)}")


if __name__ == "__main__":
    main()
