"""Greedy decoding with continuous batching: a finished sequence passes its batch slot to the next."""

from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import RepetitionPenaltyLogitsProcessor

from mph_tasks.models.scoring import packed, scorer
from mph_tasks.models.scoring.batch_slots import BatchSlots
from mph_tasks.models.scoring.compute_mode import run_inference
from mph_tasks.models.scoring.model_access import Model, create_batch, create_padded_batch
from mph_tasks.models.scoring.pass_limits import get_pass_limits
from mph_tasks.models.scoring.prefix_tree import PrefixTree
from mph_tasks.models.scoring.requests import Request, argsort_contexts
from mph_tasks.models.scoring.tree_pass import KVCache, TreePass
from mph_tasks.models.scoring.tree_runner import run_passes

StopCondition = Callable[[list[int]], bool]  # takes the new tokens so far

# These do not affect greedy decoding with a given `max_new_tokens`.
IGNORED_SETTINGS = {
    *("do_sample", "temperature", "top_k", "top_p", "min_p", "typical_p", "num_beams", "length_penalty"),
    *("max_length", "max_new_tokens", "early_stopping", "use_cache", "cache_implementation"),
    *("output_attentions", "output_hidden_states", "transformers_version", "_from_model_config"),
}
# A model with any other setting uses transformers' own `generate`.
SUPPORTED_SETTINGS = {"bos_token_id", "eos_token_id", "pad_token_id", "repetition_penalty"}


class Completion(NamedTuple):
    context_index: int
    token_ids: list[int]  # without the context


def get_generation_settings(model: Model) -> dict[str, Any]:
    """Return those entries of the model's `generation_config` that can change a completion."""
    settings = model.generation_config.to_diff_dict()
    return {name: settings[name] for name in sorted(settings) if name not in IGNORED_SETTINGS}


def get_end_token_ids(model: Model, tokenizer_eos_id: int | None) -> set[int]:
    model_eos_ids = model.generation_config.eos_token_id
    if not isinstance(model_eos_ids, list):
        model_eos_ids = [model_eos_ids]
    return {token_id for token_id in (tokenizer_eos_id, *model_eos_ids) if token_id is not None}


def create_longest_request(contexts: Sequence[np.ndarray], max_new_tokens: int) -> Request:
    """Return the request with which to verify a strategy, before it generates from `contexts`."""
    context = max(contexts, key=len)
    return Request(context, (tuple(np.resize(context, max_new_tokens).tolist()),))


def generate_completions(
    model: Model,
    contexts: Sequence[np.ndarray],
    strategy: str,
    max_new_tokens: int,
    is_finished: StopCondition,
    batch_size: int,
) -> Generator[Completion]:
    """Yield a completion for each context, in order of completion."""
    is_supported = strategy == packed.NAME and get_generation_settings(model).keys() <= SUPPORTED_SETTINGS
    generate = _generate_in_slots if is_supported else _generate_with_transformers
    completions = generate(model, contexts, max_new_tokens, is_finished, batch_size)
    return run_inference(model, completions, use_torch_kernels=strategy == scorer.REFERENCE)


def _generate_in_slots(
    model: Model,
    contexts: Sequence[np.ndarray],
    max_new_tokens: int,
    is_finished: StopCondition,
    batch_size: int,
) -> Iterator[Completion]:
    """Each prefill reuses the prefix that its context shares with the previous one."""
    pending_indices = argsort_contexts(contexts)
    active_completions: list[Completion] = []  # by slot
    limits = get_pass_limits(model)
    prefill_cache = KVCache()
    slots = BatchSlots(min(batch_size, len(contexts)), max(map(len, contexts)) + max_new_tokens)
    repetition_penalty = float(get_generation_settings(model).get("repetition_penalty") or 1)

    def count_tokens(completion: Completion) -> int:
        return len(contexts[completion.context_index]) + len(completion.token_ids)

    def append_token(completion: Completion, logits: torch.Tensor) -> None:
        if repetition_penalty != 1:
            input_ids = create_batch(model, [*contexts[completion.context_index], *completion.token_ids])
            processor = RepetitionPenaltyLogitsProcessor(repetition_penalty)
            logits = processor(input_ids.to(logits.device), logits[None].float())
        completion.token_ids.append(int(logits.argmax()))

    while pending_indices or active_completions:
        if pending_indices and len(active_completions) < batch_size:
            completion = Completion(pending_indices.pop(), [])
            tree = PrefixTree.from_requests([Request.from_context(contexts[completion.context_index])])
            *_, last_output = run_passes(model, tree, TreePass.compute_logits, limits, kv_cache=prefill_cache)
            append_token(completion, last_output.values[0])
            slots.load_sequence(len(active_completions), prefill_cache)
            active_completions.append(completion)
        else:
            token_ids = [completion.token_ids[-1] for completion in active_completions]
            positions = [count_tokens(completion) - 1 for completion in active_completions]
            step_logits = slots.compute_step(model, token_ids, positions)
            for completion, logits in zip(active_completions, step_logits, strict=True):
                append_token(completion, logits)
        for slot, completion in reversed(list(enumerate(active_completions))):
            if len(completion.token_ids) == max_new_tokens or is_finished(completion.token_ids):
                yield completion
                last_completion = active_completions.pop()
                if slot < len(active_completions):  # keep the active slots contiguous
                    active_completions[slot] = last_completion
                    slots.move_sequence(len(active_completions), slot, count_tokens(last_completion))


def _generate_with_transformers(
    model: Model,
    contexts: Sequence[np.ndarray],
    max_new_tokens: int,
    is_finished: StopCondition,
    batch_size: int,
) -> Iterator[Completion]:
    """An encoder masks padding exactly. Not every decoder does, so a decoder gets one context at a time."""
    has_encoder = model.config.is_encoder_decoder
    order = sorted(range(len(contexts)), key=lambda index: len(contexts[index]))
    for indices in batched(order, batch_size if has_encoder else 1):
        prompt_length = 1 if has_encoder else len(contexts[indices[0]])

        def check_finished(
            input_ids: torch.Tensor, scores: Any, start: int = prompt_length, **_: Any
        ) -> torch.Tensor:
            return torch.tensor(
                [is_finished(row[start:]) for row in input_ids.tolist()], device=input_ids.device
            )

        outputs = model.generate(
            **create_padded_batch(model, (contexts[index] for index in indices)),
            max_new_tokens=max_new_tokens,
            do_sample=False,
            num_beams=1,
            stopping_criteria=[check_finished],
        )
        for index, token_ids in zip(indices, outputs[:, prompt_length:].tolist(), strict=True):
            lengths = (length for length in range(1, len(token_ids)) if is_finished(token_ids[:length]))
            yield Completion(index, token_ids[: next(lengths, len(token_ids))])
