"""Times training with one forward pass for each stretch, against one pass for each answer.

python scripts/benchmark_tuning.py MODEL irc/dev [--on ar] [--stretches 4] [--alone 16]
"""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import torch
import typer
from rates import time_call

from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.models.backends.huggingface import HuggingFaceBackend
from mph_tasks.models.loading import load_model_for_tuning
from mph_tasks.models.scoring import cpu
from mph_tasks.models.scoring.compute_mode import create_fastest_mode
from mph_tasks.models.scoring.model_access import Model
from mph_tasks.tuning.dataset import TrainingDataset
from mph_tasks.tuning.objectives import list_default_objectives
from mph_tasks.tuning.passes import ForwardPass, create_passes
from mph_tasks.tuning.training_set import TrainingSet


def accumulate_gradients(model: Model, passes: Sequence[ForwardPass]) -> None:
    """Run the forward and backward passes with the kernels and the precision of `mph tune`."""
    for forward_pass in passes:
        autocast = torch.autocast("cpu", torch.bfloat16, enabled=torch.bfloat16 in cpu.NATIVE_DTYPES)
        with create_fastest_mode(model), forward_pass.use_attention(model), autocast:
            loss = forward_pass.compute_loss(model, model)
        loss.backward()


def report_throughput(label: str, model: Model, passes: Sequence[ForwardPass]) -> float:
    """Print and return the number of answers per second."""
    answer_count = sum(len(forward_pass.targets) for forward_pass in passes)
    seconds, _ = time_call(accumulate_gradients, model, passes)
    print(f"{label}: {answer_count} answers in {len(passes)} passes, {answer_count / seconds:.2f} answers/s")
    return answer_count / seconds


def main(
    model_name: Annotated[str, typer.Argument(metavar="MODEL")],
    log_path: Annotated[Path, typer.Argument(metavar="LOG")],
    objective_list: Annotated[str | None, typer.Option("--on", help="As for `mph tune`.")] = None,
    max_stretches: Annotated[int, typer.Option("--stretches", min=1)] = 4,
    max_baseline_answers: Annotated[
        int, typer.Option("--alone", min=1, help="Answers to time with a pass for each.")
    ] = 16,
) -> None:
    objectives = objective_list.split(",") if objective_list else list_default_objectives()
    training_set = TrainingSet(read_export([log_path], ReaderOptions()), objectives, context_turns=15, seed=0)
    samples = training_set.take_samples(max_stretches)
    lm = load_model_for_tuning(model_name, "", "float32", torch.device("cpu"))
    dataset = TrainingDataset(samples, HuggingFaceBackend(lm), use_chat_template=False)
    shared_passes = [forward_pass for sample in samples for forward_pass in dataset.create_passes(sample)]
    targets = [target for sample in samples for target in dataset.create_targets(sample)]
    baseline_targets = random.Random(0).sample(targets, min(max_baseline_answers, len(targets)))
    baseline_passes = create_passes([baseline_targets], share_prefixes=False)
    model = lm.model.train()
    with cpu.retain_heap():
        accumulate_gradients(model, shared_passes[:1])  # warm-up
        throughput = report_throughput("by stretch", model, shared_passes)
        baseline_throughput = report_throughput("by answer", model, baseline_passes)
    print(f"{throughput / baseline_throughput:.1f}× as fast")


if __name__ == "__main__":
    typer.run(main)
