"""Times our scorer against lm-eval's `hf` backend and llama.cpp, on the same prompts, in one run.

    python scripts/benchmark.py [--model NAME] [--dtypes auto,float32] [--tasks A,B+C] [--llama-bench PATH]

Our time is at lm-eval's default settings, and includes rendering and tokenizing the prompts. The baselines
are far slower, so `hf` scores only a random sample of --peer-prompts, and its time is scaled by tokens.
"""

import gzip
import json
import resource
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from lm_eval.models.huggingface import HFLM
from rate_sampling import RateSampler
from rates import (
    build_tree,
    count_lm_eval_tokens,
    count_min_flops,
    sample_indices,
    score_with_lm_eval,
    time_call,
    use_temporary_cache,
)

from mph_tasks.corpora.subset_data import create_few_shot_sampler, load_items
from mph_tasks.models.backends.factory import create_backend
from mph_tasks.models.scoring import cpu, scorer
from mph_tasks.models.scoring.matmul import measure_matmul_rate
from mph_tasks.models.scoring.model_access import Model
from mph_tasks.models.scoring.requests import Request, find_longest_request
from mph_tasks.protocols import ItemRequest, likelihood
from mph_tasks.protocols.scoring_plan import create_scoring_plan
from mph_tasks.registry import parse_task_selection

DEFAULT_TASKS = "mph_standard,mph_ar_ubuntu5_conv_struct_verbose,mph_rs_ubuntu5_conv_struct_verbose"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def create_workload(selection: str, chat_interval: int) -> list[ItemRequest]:
    """Return the items of every `chat_interval`-th chat. In `selection`, "+" joins tasks or tags."""
    item_requests = []
    for task in parse_task_selection(selection.replace("+", ",")):
        sampler = create_few_shot_sampler(task)
        item_requests += [
            ItemRequest(task, item, few_shot=sampler.sample_context(item.conversation))
            for item in load_items(task)
        ]
    groups = islice(likelihood.group_by_log(item_requests), 0, None, chat_interval)
    return [item_requests[index] for indices in groups for index in indices]


def tokenize_workload(lm: HFLM, workload: Sequence[ItemRequest]) -> list[Request]:
    backend = create_backend(lm)
    plans = [create_scoring_plan(backend, item_request) for item_request in workload]
    return [prompt.token_ids for plan in plans if plan.fits for prompt in plan.requests]


def save_requests(requests: Sequence[Request], path: Path) -> None:
    pairs = [(request.context.tolist(), request.continuations) for request in requests]
    path.write_bytes(gzip.compress(json.dumps(pairs).encode()))


def write_gguf(model: Model, dtype_name: str, path: Path) -> None:
    """Write the weights of a Llama, with its matrices in the GGML type `dtype_name`."""
    import gguf  # needed only for --llama-bench

    config = model.config
    tensor_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    for name, weight in model.named_parameters():
        dtype = gguf.GGMLQuantizationType[dtype_name if weight.dim() == 2 else "F32"]
        data = gguf.quantize(weight.detach().float().cpu().numpy(), dtype)
        writer.add_tensor(tensor_names.get_name(name, [".weight"]) or name, data, raw_dtype=dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def measure_llama_cpp_rate(model: Model, dtype_name: str, llama_bench: Path, prompt_length: int) -> float:
    """Return the prompt tokens per second that the program `llama_bench` reports."""
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "model.gguf")
        write_gguf(model, dtype_name, model_path)
        options = f"-p {prompt_length} -n 0 -fa 1 -r 2 -t {torch.get_num_threads()} -o json".split()
        process = subprocess.run([llama_bench, "-m", model_path, *options], capture_output=True, check=True)
    return json.loads(process.stdout)[0]["avg_ts"]


def time_with_rate[Result](model: Model, function: Callable[[], Result]) -> tuple[float, float, Result]:
    """Return the seconds that `function` takes, the matmul rate during that time, and its result."""
    if DEVICE != "cpu" or not cpu.HAS_ONEDNN:
        seconds, result = time_call(function)
        return seconds, measure_matmul_rate(model.dtype), result
    sampler = RateSampler(model.dtype if model.dtype in cpu.NATIVE_DTYPES else torch.float32)
    with sampler.attach_to(model):
        seconds, result = time_call(function)
    return seconds - sampler.overhead_seconds, sampler.flops_per_second, result


def report_verification_time(model_name: str, dtype: str, longest_request: Request) -> None:
    """Time strategy selection twice, loading the model each time as two runs would."""
    for label in ("uncached", "cached"):
        backend = create_backend(HFLM(model_name, dtype=dtype, device=DEVICE))
        seconds, strategy = time_call(backend.select_strategy, longest_request)
        print(f"  verification, {label}: {seconds:.2f} s ({strategy})")


def report_scoring_time(
    lm: HFLM,
    workload: Sequence[ItemRequest],
    requests: Sequence[Request],
    baseline_prompt_count: int,
    llama_bench: Path | None,
) -> None:
    """`requests` are the tokens of `workload`."""
    backend = create_backend(lm)
    strategy = backend.select_strategy(find_longest_request(requests))
    seconds, matmul_rate, _ = time_with_rate(lm.model, lambda: likelihood.PROTOCOL.ask(backend, workload))
    tree = build_tree(requests)
    utilization = count_min_flops(lm.model, tree) / seconds / matmul_rate
    print(f"  the prefix tree has {len(tree)} tokens, and hf computes {count_lm_eval_tokens(requests)}")
    print(f"  ours: {seconds:.1f} s; {utilization:.0%} of {matmul_rate / 1e9:.0f} GFLOP/s")

    def format_baseline(name: str, baseline_seconds: float) -> str:
        return f"  {name}: {baseline_seconds:.1f} s, {baseline_seconds / seconds:.1f}× ours"

    if baseline_prompt_count:
        sample = [requests[index] for index in sample_indices(len(requests), baseline_prompt_count)]
        hf_seconds, hf_matmul_rate, hf_logprobs = time_with_rate(
            lm.model, lambda: score_with_lm_eval(lm, sample)
        )
        hf_seconds *= count_lm_eval_tokens(requests) / count_lm_eval_tokens(sample)
        hf_seconds *= hf_matmul_rate / matmul_rate  # as if the machine had been as fast as during ours
        max_difference = max(
            np.abs(hf_logprobs[index] - logprobs).max()
            for index, logprobs in scorer.score_requests(lm.model, sample, strategy)
        )
        print(f"{format_baseline('hf', hf_seconds)}; max difference {max_difference:.1g}")
    if llama_bench:
        token_count = sum(request.length for request in requests)
        for dtype_name in ("BF16", "F16", "F32"):
            rate = measure_llama_cpp_rate(lm.model, dtype_name, llama_bench, token_count // len(requests))
            print(format_baseline(f"llama.cpp, {dtype_name}", token_count / rate))


def main(
    model_name: Annotated[str, typer.Option("--model")] = "HuggingFaceTB/SmolLM2-135M-Instruct",
    dtypes: str = "auto,float32",
    tasks: str = DEFAULT_TASKS,
    chat_interval: Annotated[int, typer.Option("--every", min=1, help="Score every Nth chat.")] = 13,
    baseline_prompt_count: Annotated[int, typer.Option("--peer-prompts", min=0)] = 12,
    llama_bench: Path | None = None,
    requests_path: Annotated[
        Path | None, typer.Option("--save-requests", help="Only write the tokens, for check_gpu.py.")
    ] = None,
) -> None:
    workloads = {selection: create_workload(selection, chat_interval) for selection in tasks.split(",")}
    if requests_path:
        all_items = list(chain.from_iterable(workloads.values()))
        save_requests(tokenize_workload(HFLM(model_name, device=DEVICE), all_items), requests_path)
        return
    cpu_capability = torch.backends.cpu.get_cpu_capability()
    print(f"{model_name}, {DEVICE}, {cpu_capability}, {torch.get_num_threads()} threads")
    with use_temporary_cache():
        for dtype in dtypes.split(","):
            lm = HFLM(model_name, dtype=dtype, device=DEVICE)
            for index, (selection, workload) in enumerate(workloads.items()):
                print(f"{selection}, {lm.model.dtype}")
                seconds, requests = time_call(tokenize_workload, lm, workload)
                print(f"  planning: {seconds:.1f} s for {len(workload)} items, {len(requests)} prompts")
                if index == 0:
                    report_verification_time(model_name, dtype, find_longest_request(requests))
                report_scoring_time(lm, workload, requests, baseline_prompt_count, llama_bench)
            print(f"peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    typer.run(main)
