"""Groups a run's requests by chat, and draws the deterministic sample of chats that --dry-run renders."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice
from typing import NamedTuple

from mph_tasks.core.prompt import Prompt
from mph_tasks.core.question import Item
from mph_tasks.corpora import subset_data
from mph_tasks.harness.run_config import RunConfig
from mph_tasks.prompts.few_shot import FewShotSampler
from mph_tasks.protocols import ItemRequest
from mph_tasks.task import GENERATIVE, Task

SAMPLE_PROMPT_COUNT = 2000  # the approximate size of a sample; a run of up to this many is not sampled
MIN_CHATS_PER_SUBSET = 10
# Approximate lengths of a prompt's text other than the turns' texts. They affect only the sampling error.
CHARACTERS_PER_TURN = 20
CHARACTERS_PER_PROMPT = 200


class TaskItem(NamedTuple):
    task: Task
    item: Item
    few_shot_sampler: FewShotSampler


@dataclass(eq=False)
class Chat:
    """One row of a subset, with its items in all tasks of a run. Their prompts share prefixes."""

    task_items: list[TaskItem] = field(default_factory=list)
    prompt_count: int = 0

    def iter_prompts(self, instruction: str | None) -> Iterator[Prompt]:
        for task, item, few_shot_sampler in self.task_items:
            few_shot = few_shot_sampler.sample_context(item.conversation)
            for rotation in range(task.count_name_rotations(item)):
                request = ItemRequest(task, item, rotation, instruction=instruction, few_shot=few_shot)
                yield from [*request.prompt().variants] * task.repeats
                if task.has_prior:
                    yield from request.prompt(prior=True).variants

    def estimate_size(self, *, shares_prefixes: bool) -> int:
        """Return a number that is roughly proportional to the chat's tokens, without rendering a prompt."""
        if not shares_prefixes:
            return sum(
                (_count_log_characters(item) + CHARACTERS_PER_PROMPT)
                * (1 if task.protocol == GENERATIVE else len(item.candidates))
                for task, item, _ in self.task_items
            )
        log_lengths: Counter[str] = Counter()  # by task name: its prompts share the longest log
        for task, item, _ in self.task_items:
            log_lengths[task.name] = max(log_lengths[task.name], _count_log_characters(item))
        return log_lengths.total() + CHARACTERS_PER_PROMPT * self.prompt_count


def load_chats(config: RunConfig) -> list[list[Chat]]:
    """Return the chats of each subset that the run uses. No prompt is rendered."""
    chats_by_subset: dict[str, dict[str, Chat]] = {}
    for task in config.tasks:
        task = replace(task, shots=config.num_fewshot)
        few_shot_sampler = subset_data.create_few_shot_sampler(task)
        for item, row in islice(subset_data.load_items(task).items(), config.limit):
            chat = chats_by_subset.setdefault(task.subset.name, {}).setdefault(row["id"], Chat())
            chat.task_items.append(TaskItem(task, item, few_shot_sampler))
            chat.prompt_count += task.count_prompts(item)
    return [list(chats.values()) for chats in chats_by_subset.values()]


def sample_chats(chats_by_subset: Sequence[Sequence[Chat]], *, shares_prefixes: bool) -> dict[Chat, float]:
    """Return the sampled chats, each with its weight: the number of chats that it represents."""
    prompt_count = sum(chat.prompt_count for chats in chats_by_subset for chat in chats)
    weights_by_chat: dict[Chat, float] = {}
    for chats in chats_by_subset:
        sample_size = max(math.ceil(len(chats) * SAMPLE_PROMPT_COUNT / prompt_count), MIN_CHATS_PER_SUBSET)
        if sample_size >= len(chats):
            weights_by_chat |= dict.fromkeys(chats, 1)
        else:
            sizes_by_chat = {chat: chat.estimate_size(shares_prefixes=shares_prefixes) for chat in chats}
            weights_by_chat |= _sample_by_size(sizes_by_chat, sample_size)
    return weights_by_chat


def _sample_by_size(sizes_by_chat: dict[Chat, int], sample_size: int) -> dict[Chat, float]:
    """Draw a systematic sample with probability proportional to size, from the chats sorted by size."""
    sizes_by_chat = dict(sorted(sizes_by_chat.items(), key=lambda pair: pair[1]))
    weights_by_chat: dict[Chat, float] = {}
    total_size = sum(sizes_by_chat.values())
    # A chat that is larger than the sampling interval is always drawn, so it represents only itself.
    while next(reversed(sizes_by_chat.values())) * sample_size > total_size:
        chat, size = sizes_by_chat.popitem()
        weights_by_chat[chat] = 1
        total_size -= size
        sample_size -= 1
    chats = list(sizes_by_chat)
    cumulative_sizes = list(accumulate(sizes_by_chat.values()))
    interval = total_size / sample_size
    for index in range(sample_size):
        chat = chats[bisect_left(cumulative_sizes, (index + 0.5) * interval)]
        weights_by_chat[chat] = interval / sizes_by_chat[chat]
    return weights_by_chat


def _count_log_characters(item: Item) -> int:
    return sum(len(turn.text) + CHARACTERS_PER_TURN for turn in item.conversation.turns)
