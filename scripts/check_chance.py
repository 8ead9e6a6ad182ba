"""Scores many tiny models with random weights, and counts how often a task's interval misses chance.

python scripts/check_chance.py [--tasks mph_ar_synth4,mph_ar_ubuntu4] [--seeds 300] [--limit N]
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
import transformers
import typer
from torch.nn.utils.rnn import pad_sequence

from mph_tasks.core.answer_columns import compute_answer_columns, compute_item_columns
from mph_tasks.core.question import Item
from mph_tasks.core.records import ItemMetadata, Responses
from mph_tasks.corpora.subset_data import load_items
from mph_tasks.registry import parse_task_selection
from mph_tasks.stats.clustering import Z_CRITICAL
from mph_tasks.stats.intervals import Estimate, estimate_accuracy
from mph_tasks.task import Task

TOKENIZER_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
WEIGHT_DEVIATION = 0.05
BATCH_SIZE = 16
PICKER_COUNT = 5000


def encode_prompts(task: Task, items: Sequence[Item]) -> tuple[list[torch.Tensor], list[list[int]], int]:
    """Return the contexts, their candidates' tokens and the vocabulary size. Only used tokens get an id."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(TOKENIZER_NAME)
    token_ids: dict[int, int] = {}

    def encode_text(text: str) -> list[int]:
        return [token_ids.setdefault(token, len(token_ids)) for token in tokenizer.encode(text)]

    prompts = [task.render_prompt(item) for item in items]
    contexts = [torch.tensor(encode_text(prompt.text)) for prompt in prompts]
    candidate_tokens = [list(chain(*map(encode_text, prompt.continuations))) for prompt in prompts]
    if list(map(len, candidate_tokens)) != [len(item.candidates) for item in items]:
        raise typer.BadParameter(f"{task.name} does not score one token for each candidate.")
    return contexts, candidate_tokens, len(token_ids)


@torch.inference_mode()
def predict_next_tokens(
    model: transformers.LlamaForCausalLM, contexts: Sequence[torch.Tensor]
) -> torch.Tensor:
    """Return the log-probabilities after each context. Plain batches are fastest for so small a model."""
    logprobs = torch.empty(len(contexts), model.config.vocab_size)
    lengths = torch.tensor(list(map(len, contexts)))
    for indices in lengths.argsort().split(BATCH_SIZE):
        batch = pad_sequence([contexts[index] for index in indices], batch_first=True)
        states = model.model(batch, use_cache=False).last_hidden_state
        logprobs[indices] = model.lm_head(
            states[torch.arange(len(indices)), lengths[indices] - 1]
        ).log_softmax(-1)
    return logprobs


def create_random_model(vocabulary_size: int, seed: int) -> transformers.LlamaForCausalLM:
    torch.manual_seed(seed)
    config = transformers.LlamaConfig(
        vocab_size=vocabulary_size,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=WEIGHT_DEVIATION,
    )
    return transformers.LlamaForCausalLM(config).eval()


def simulate_name_preferences(task: Task, items: Sequence[Item]) -> np.ndarray:
    """Return the accuracies of pickers that ignore the chat, and each rank the names in one random order."""
    names = [task.render_prompt(item).continuations for item in items]
    name_ids = {name: index for index, name in enumerate(dict.fromkeys(chain(*names)))}
    preferences = np.random.default_rng(0).random((PICKER_COUNT, len(name_ids)))
    is_correct = [
        preferences[:, [name_ids[name] for name in item_names]].argmax(1) == item.gold
        for item, item_names in zip(items, names, strict=True)
    ]
    return np.mean(is_correct, 0)


def estimate_accuracies(task: Task, seed_count: int, limit: int | None) -> tuple[list[Estimate], float]:
    """Return each model's `acc` with the interval that a report would give it, and the chance level."""
    items = list(load_items(task))[:limit]
    item_columns = compute_item_columns(ItemMetadata.from_items(task.question, items, task.subset))
    contexts, candidate_tokens, vocabulary_size = encode_prompts(task, items)
    estimates = []
    for seed in range(seed_count):
        logprobs = predict_next_tokens(create_random_model(vocabulary_size, seed), contexts)
        responses = Responses(
            ids=[item.id for item in items],
            logprobs=[row[tokens].tolist() for row, tokens in zip(logprobs, candidate_tokens, strict=True)],
            tokens=[[1] * len(tokens) for tokens in candidate_tokens],
        )
        columns = compute_answer_columns(item_columns, responses)
        estimates.append(estimate_accuracy(columns["correct"], columns["cluster"]))
    return estimates, float(item_columns["chance"].mean())


def main(tasks: str = "mph_ar_synth4,mph_ar_ubuntu4", seeds: int = 300, limit: int | None = None) -> None:
    for task in parse_task_selection(tasks):
        estimates, chance = estimate_accuracies(task, seeds, limit)
        values, lows, highs = 100 * np.array(estimates).T
        miss_count = int(((lows > 100 * chance) | (highs < 100 * chance)).sum())
        print(
            f"{task.name}: chance {100 * chance:.1f}, mean {values.mean():.1f}, "
            f"deviation {values.std(ddof=1):.2f} "
            f"(an interval implies {(highs - lows).mean() / 2 / Z_CRITICAL:.2f}), "
            f"range {values.min():.1f} to "
            f"{values.max():.1f}; {miss_count} of {seeds} intervals miss chance"
        )
        accuracies = 100 * simulate_name_preferences(task, list(load_items(task))[:limit])
        print(
            f"  A fixed preference among the names: mean {accuracies.mean():.1f}, "
            f"deviation {accuracies.std():.2f}"
        )


if __name__ == "__main__":
    typer.run(main)
