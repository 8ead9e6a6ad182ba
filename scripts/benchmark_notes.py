"""Times the generation of notes against transformers' batched generation, and compares the texts.

python scripts/benchmark_notes.py SUBSET [--model NAME] [--dtype auto] [--items 16] [--max-tokens 256]
"""

from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Annotated, Any

import typer
from rates import time_call, use_temporary_cache

from mph_tasks.core.rows import deserialize_conversation
from mph_tasks.corpora.subset_data import load_rows
from mph_tasks.models.generation.completion import CompletionGenerator, CompletionRequest
from mph_tasks.models.loading import load_model
from mph_tasks.prompts.tagged_prompt import render_note_prompt
from mph_tasks.registry import TaskRegistry

STOP_SEQUENCE = "[/SUMMARY]"
BATCH_SIZE = 16


def create_summary_requests(subset_name: str, max_items: int) -> list[CompletionRequest]:
    rows = load_rows(TaskRegistry.from_environment().get_subset(subset_name))[:max_items]
    return [
        CompletionRequest(
            partial(render_note_prompt, "summary", "medium", 1, conversation), len(conversation.turns)
        )
        for conversation in map(deserialize_conversation, rows)
    ]


def generate_with_transformers(lm: Any, contexts: Sequence[str], max_new_tokens: int) -> list[str]:
    texts = []
    for batch in batched(contexts, BATCH_SIZE, strict=False):
        inputs = lm.tokenizer(
            list(batch), padding=True, padding_side="left", add_special_tokens=False, return_tensors="pt"
        ).to(lm.model.device)
        token_ids = lm.model.generate(
            **inputs,
            max_new_tokens=max_new_tokens,
            do_sample=False,
            stop_strings=STOP_SEQUENCE,
            tokenizer=lm.tokenizer,
        )
        texts += lm.tokenizer.batch_decode(
            token_ids[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )
    return [text.partition(STOP_SEQUENCE)[0].strip() for text in texts]


def main(
    subset_name: Annotated[str, typer.Argument(metavar="SUBSET")],
    model_name: Annotated[str, typer.Option("--model")] = "HuggingFaceTB/SmolLM2-135M-Instruct",
    dtype: str = "auto",
    max_items: Annotated[int, typer.Option("--items", min=1)] = BATCH_SIZE,
    max_new_tokens: Annotated[int, typer.Option("--max-tokens", min=1)] = 256,
    run_baseline: Annotated[bool, typer.Option("--peer/--no-peer", help="Time transformers too.")] = True,
) -> None:
    requests = create_summary_requests(subset_name, max_items)
    lm = load_model(model_name, f"dtype={dtype}")[0]
    for _ in range(2):  # only the second is reported, because the first includes verifying the strategy
        with use_temporary_cache():
            generator = CompletionGenerator(lm, None, max_new_tokens, BATCH_SIZE)
            seconds, notes = time_call(generator.generate_texts, "Ours", requests, STOP_SEQUENCE)
    print(f"ours          {seconds / len(requests):.2f} s per note, in {lm.model.dtype}")
    if not run_baseline:
        return

    backend = generator.backend
    contexts = [
        backend.format_context(request.render_prompt(backend.special_tokens, 0), generator.use_chat_template)
        for request in requests
    ]
    baseline_seconds, baseline_texts = time_call(generate_with_transformers, lm, contexts, max_new_tokens)
    identical_count = sum(text == note.text for text, note in zip(baseline_texts, notes, strict=True))
    print(f"transformers  {baseline_seconds / len(requests):.2f} s per note")
    print(
        f"{baseline_seconds / seconds:.1f}× as fast; {identical_count} of {len(requests)} texts are identical"
    )


if __name__ == "__main__":
    typer.run(main)
