"""Extracts a model's hidden states for probe examples. They are cached by the weights and the token ids."""

from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from mph_tasks.core.question import Item
from mph_tasks.errors import MphError
from mph_tasks.models import cache
from mph_tasks.models.backends.huggingface import HuggingFaceBackend
from mph_tasks.models.chat_template import should_use_chat_template
from mph_tasks.models.scoring.hidden_states import StateInput, extract_states
from mph_tasks.models.scoring.requests import find_longest_request
from mph_tasks.models.strategy_selection import select_strategy
from mph_tasks.models.truncation import truncate_prompt
from mph_tasks.probing.tasks import ProbeExample, ProbeTask
from mph_tasks.task import Task


class HiddenStateExtractor:
    def __init__(self, lm: Any, use_chat_template: bool | None, batch_size: int | None) -> None:
        self.backend = HuggingFaceBackend(lm)
        self.truncated_task_names: set[str] = set()  # of tasks with an input beyond the context window
        self._batch_size = batch_size
        self._use_chat_template = should_use_chat_template(self.backend.tokenizer, use_chat_template)
        self._cache = cache.ResultCache(
            self.backend.identity, cache.open_table("states", str(lm.pretrained), lm.rank)
        )

    def extract_states(self, task: ProbeTask, examples: Sequence[ProbeExample]) -> np.ndarray:
        """Return an array of shape [example, layer, unit]."""
        inputs = [self.tokenize_example(task, example) for example in examples]

        def compute_missing(indices: list[int]) -> Generator[tuple[int, np.ndarray]]:
            return self._compute_states([inputs[index] for index in indices])

        keys = [cache.compute_key(token_ids, target_index) for token_ids, target_index in inputs]
        with tqdm(desc=task.name, total=len(keys), unit="text", leave=False) as progress_bar:
            return np.stack(self._cache.get_or_compute(keys, compute_missing, progress_bar))

    def tokenize_example(self, task: ProbeTask, example: ProbeExample) -> StateInput:
        if task.benchmark_task and example.item:
            model_input, is_truncated = self._tokenize_item(task.benchmark_task, example.item)
        else:
            model_input, is_truncated = self._tokenize_text(task.instruction, example)
        if is_truncated:
            self.truncated_task_names.add(task.name)
        return model_input

    def _compute_states(self, inputs: list[StateInput]) -> Generator[tuple[int, np.ndarray]]:
        longest_request = find_longest_request(map(StateInput.to_request, inputs))
        max_tokens = self._batch_size and self._batch_size * longest_request.length
        strategy = select_strategy(self.backend.identity, longest_request, max_tokens)
        for index, vectors in extract_states(self.backend.lm.model, inputs, strategy, max_tokens):
            if not np.isfinite(vectors).all():
                raise MphError(
                    "The model's hidden states are not finite. Set dtype=bfloat16 or dtype=float32 in "
                    "--model-args."
                )
            yield index, vectors

    def _tokenize_item(self, task: Task, item: Item) -> tuple[StateInput, bool]:
        """Return the model's input, and whether it is truncated."""
        backend = self.backend
        render_prompt = partial(task.render_prompt, item, backend.special_tokens)
        max_dropped_turns = len(item.conversation.turns) - 1
        prompt = truncate_prompt(backend, render_prompt, self._use_chat_template, max_dropped_turns)
        if not prompt.fits:
            raise MphError(
                f"{task.name} does not fit the context window of {backend.context_window} tokens. If "
                f"{backend.identity.name} supports more, set max_length= in --model-args."
            )
        return StateInput(prompt.request.token_ids.context), prompt.dropped_turns > 0

    def _tokenize_text(self, instruction: str, example: ProbeExample) -> tuple[StateInput, bool]:
        """Return the model's input, and whether it is truncated."""
        lm = self.backend.lm
        context_window = self.backend.context_window
        encode = partial(lm.tokenizer, split_special_tokens=True, verbose=False)
        start, end = example.word_span or (0, len(example.text))
        prefix = instruction.format(word=example.text[start:end]) + "\n" if instruction else ""
        encoding = encode(prefix + example.text, return_special_tokens_mask=True)
        token_ids = np.array(encoding["input_ids"], np.int32)
        special_tokens_mask = np.array(encoding["special_tokens_mask"])
        leading_special_count = int(special_tokens_mask.argmin())
        # `target_end` follows the last token of the word or the text, before any trailing special token.
        if example.word_span:
            head_ids = encode(prefix + example.text[:end], add_special_tokens=False)["input_ids"]
            target_end = leading_special_count + len(head_ids)
            window_start = max(target_end - context_window, 0)
        else:
            target_end = leading_special_count + int((special_tokens_mask == 0).sum())
            window_start = max(len(token_ids) - context_window, 0)
        uses_mean_pooling = lm.backend == "seq2seq" and not example.word_span
        target_index = None if uses_mean_pooling else target_end - 1 - window_start
        model_input = StateInput(token_ids[window_start : window_start + context_window], target_index)
        return model_input, len(token_ids) > context_window
