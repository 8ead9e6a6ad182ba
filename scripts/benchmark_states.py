"""Times the extraction of hidden states against a loop over single texts, and compares the vectors.

python scripts/benchmark_states.py AMI_DIRECTORY [--model NAME] [--dtype float32] [--texts 1000]
"""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import torch
import typer
from rates import time_call, use_temporary_cache

from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.models.loading import load_model
from mph_tasks.probing.hidden_states import HiddenStateExtractor
from mph_tasks.probing.sources import load_probe_tasks
from mph_tasks.probing.tasks import sample_examples


@torch.no_grad()
def extract_states_unbatched(lm: Any, texts: Sequence[str]) -> list[np.ndarray]:
    """Return each text's states by layer: an encoder's mean, or a decoder's state at the last token."""
    has_encoder = lm.backend == "seq2seq"
    network = lm.model.get_encoder() if has_encoder else lm.model.base_model
    states = []
    for text in texts:
        inputs = lm.tokenizer(text, return_tensors="pt").to(lm.model.device)
        layers = torch.cat(network(**inputs, output_hidden_states=True).hidden_states)
        states.append((layers.mean(1) if has_encoder else layers[:, -1]).float().cpu().numpy())
    return states


def main(
    source: str,
    model_name: Annotated[str, typer.Option("--model")] = "HuggingFaceTB/SmolLM2-135M",
    dtype: str = "float32",
    max_texts: Annotated[int, typer.Option("--texts", min=1)] = 1000,
    max_baseline_texts: Annotated[int, typer.Option("--peer-texts", min=1)] = 60,
) -> None:
    task = next(task for task in load_probe_tasks(source, ReaderOptions()) if task.name == "question")
    examples = sample_examples(task, max_texts, 0)
    lm = load_model(model_name, f"dtype={dtype}")[0]
    with use_temporary_cache():
        seconds, states = time_call(HiddenStateExtractor(lm, None, None).extract_states, task, examples)

    texts = [f"{task.instruction}\n{example.text}" for example in examples[:max_baseline_texts]]
    baseline_seconds, baseline_states = time_call(extract_states_unbatched, lm, texts)
    max_difference = max(
        abs(actual - expected).max() / abs(expected).max()
        for actual, expected in zip(states[: len(texts)], baseline_states, strict=True)
    )
    milliseconds = 1000 * seconds / len(examples)
    baseline_milliseconds = 1000 * baseline_seconds / len(texts)
    print(f"ours: {len(examples)} texts, {milliseconds:.1f} ms per text, including verification and caching")
    print(f"the loop: {len(texts)} texts, {baseline_milliseconds:.1f} ms per text")
    print(
        f"{baseline_milliseconds / milliseconds:.1f}× as fast; max difference {max_difference:.1e} (relative)"
    )


if __name__ == "__main__":
    typer.run(main)
