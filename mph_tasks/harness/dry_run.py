"""Counts a run's requests, and estimates its time or its cost. It loads no weights and contacts no server."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from lm_eval.utils import simple_parse_args_string

from mph_tasks.core.pricing import Prices, format_cost
from mph_tasks.core.prompt import ChatPrompt, Prompt
from mph_tasks.harness.chat_sample import Chat, load_chats, sample_chats
from mph_tasks.harness.run_config import RunConfig
from mph_tasks.models.backends.factory import get_backend_class
from mph_tasks.models.generation.budget import bound_input_tokens
from mph_tasks.models.generation.options import PROBE_TOKEN_LIMIT, GenerationSettings
from mph_tasks.task import GENERATIVE
from mph_tasks.utils.text import count_common_prefix

BYTES_PER_TOKEN = 3.5  # if the tokenizer is unknown
TOKENS_PER_MESSAGE = 4  # added by a chat template
TOKENS_PER_REPLY = 5  # if the model replies with the option alone
MAX_FOLLOW_UP_TOKENS = 1024  # an upper bound on the follow-up message, or on a probe's padding


class Segment(NamedTuple):
    """A part of a prompt that the model reads."""

    text: str
    offset: int  # the number of characters before it in its prompt
    weight: float  # the number of segments of the whole run that it represents


class InputSize(NamedTuple):
    token_count: float
    mean_position: float  # of a token in its prompt, in tokens


def estimate_run(model_name: str, model_args: str, config: RunConfig, prices: Prices | None) -> Iterator[str]:
    """Yield the lines that --dry-run prints."""
    settings = GenerationSettings.from_arguments(config.gen_kwargs, simple_parse_args_string(model_args))
    backend_class = get_backend_class(config.backend)
    chats_by_subset = load_chats(config)
    chats = [chat for subset_chats in chats_by_subset for chat in subset_chats]
    # An upper bound needs every prompt.
    has_cost_bound = prices is not None and all(task.protocol == GENERATIVE for task in config.tasks)
    weights_by_chat: dict[Chat, float] = (
        dict.fromkeys(chats, 1)
        if has_cost_bound
        else sample_chats(chats_by_subset, shares_prefixes=backend_class.has_own_scorer)
    )
    prompts_by_chat = {chat: list(chat.iter_prompts(config.system_instruction)) for chat in weights_by_chat}
    estimator = None
    if backend_class.runs_in_process:
        from mph_tasks.models.cost_estimator import CostEstimator  # slow to import

        estimator = CostEstimator(model_name, model_args)
    input_tokens, mean_position = estimate_input_size(
        prompts_by_chat,
        weights_by_chat,
        estimator.count_tokens if estimator else _estimate_tokens,
        shares_prefixes=backend_class.has_own_scorer,
    )
    output_tokens = TOKENS_PER_REPLY * sum(
        task.count_prompts(item)
        for chat in chats
        for task, item, _ in chat.task_items
        if task.protocol == GENERATIVE
    )

    prompt_count = sum(chat.prompt_count for chat in chats)
    yield f"{len(config.tasks)} tasks, {prompt_count:,} prompts, cached or not. Nothing was asked."
    method = "by the model's tokenizer" if estimator else f"at {BYTES_PER_TOKEN} bytes each"
    sample_note = ""
    if len(weights_by_chat) < len(chats):
        method += f", from a sample of {len(weights_by_chat):,} of the {len(chats):,} chats"
        sample_note = ", from that sample"
    yield f"About {round(input_tokens, -2):,.0f} tokens to read, {method}."
    if output_tokens:
        condition = "the model replies with the option alone"
        if config.bot_prompt:
            condition = f"a reply has {TOKENS_PER_REPLY} tokens. A bot that answers in full writes far more"
        yield f"About {output_tokens:,} to write, if {condition}."
    if estimator:
        seconds = estimator.estimate_seconds(input_tokens, output_tokens, mean_position)
        yield f"About {_format_duration(seconds)} on this machine{sample_note}."
    if prices:
        cost = prices.compute_cost(input_tokens, output_tokens)
        yield f"About {format_cost(cost)} at that price{sample_note}."
    elif not estimator:
        yield "--price IN,OUT estimates the cost."
    if prices and has_cost_bound:
        chat_prompts = [prompt for chat in chats for prompt in _filter_chat_prompts(prompts_by_chat[chat])]
        has_follow_up = not config.bot_prompt
        max_cost = prices.compute_cost(*_bound_run_tokens(chat_prompts, settings.token_limits, has_follow_up))
        follow_up = " and every reply needs a follow-up" if has_follow_up else ""
        yield (
            f"At most {format_cost(max_cost)}, if the model reasons up to its limit of "
            f"{settings.token_limits[-1]:,} tokens{follow_up}; retries not counted. "
            "--max-cost sets a cap."
        )


def estimate_input_size(
    prompts_by_chat: Mapping[Chat, Sequence[Prompt]],
    weights_by_chat: Mapping[Chat, float],
    count_tokens: Callable[[list[str]], Sequence[float]],
    *,
    shares_prefixes: bool,
) -> InputSize:
    """Extrapolate from the sampled chats to the whole run. `count_tokens` returns a count for each text."""
    texts = [
        (text, chat)
        for chat, prompts in prompts_by_chat.items()
        for prompt in prompts
        for text in _list_input_texts(prompt)
    ]
    if shares_prefixes:
        segments = list(_iter_prefix_tree_segments(texts, weights_by_chat))
    else:
        segments = [Segment(text, 0, weights_by_chat[chat]) for text, chat in texts]
    token_counts = count_tokens([segment.text for segment in segments])
    token_count = character_count = position_sum = 0.0
    for segment, segment_tokens in zip(segments, token_counts, strict=True):
        token_count += segment.weight * segment_tokens
        character_count += segment.weight * len(segment.text)
        position_sum += segment.weight * segment_tokens * (segment.offset + len(segment.text) / 2)
    message_count = sum(
        weights_by_chat[chat] * len(prompt.chat_messages)
        for chat, prompts in prompts_by_chat.items()
        for prompt in _filter_chat_prompts(prompts)
    )
    # The mean position in characters, times the tokens per character. `token_count` cancels out.
    mean_position = position_sum / max(character_count, 1)
    return InputSize(token_count + TOKENS_PER_MESSAGE * message_count, mean_position)


def _filter_chat_prompts(prompts: Sequence[Prompt]) -> list[ChatPrompt]:
    return [prompt for prompt in prompts if isinstance(prompt, ChatPrompt)]


def _list_input_texts(prompt: Prompt) -> list[str]:
    if isinstance(prompt, ChatPrompt):
        return [prompt.text]
    return [prompt.text + continuation for continuation in prompt.continuations]


def _bound_run_tokens(
    prompts: Sequence[ChatPrompt], token_limits: Sequence[int], has_follow_up: bool
) -> tuple[int, int]:
    """Return upper bounds on the input and output tokens of all requests that a run can make.

    An item has a question and a follow-up, which repeats the question and the reply. Each of the two is sent
    once for each token limit, and up to twice as a truncation probe.
    """
    request_count = len(token_limits) + 2
    question_tokens = sum(
        bound_input_tokens(prompt.chat_messages) + MAX_FOLLOW_UP_TOKENS for prompt in prompts
    )
    output_tokens = len(prompts) * (sum(token_limits) + 2 * PROBE_TOKEN_LIMIT)
    if not has_follow_up:
        return request_count * question_tokens, output_tokens
    return request_count * (2 * question_tokens + len(prompts) * token_limits[-1]), 2 * output_tokens


def _iter_prefix_tree_segments(
    texts: Sequence[tuple[str, Chat]], weights_by_chat: Mapping[Chat, float]
) -> Iterator[Segment]:
    """Yield what remains of each text if every shared prefix is counted once.

    Text that only one chat has gets that chat's weight, because an unsampled chat adds about as much.
    A prefix that several chats share gets weight 1, because the unsampled chats share it too.
    """
    sorted_texts = sorted(texts, key=lambda pair: pair[0])
    offsets = [count_common_prefix(*pair) for pair in pairwise(["", *(text for text, _ in sorted_texts)])]
    next_chat = None
    next_offset = 0
    shared_length = 0  # of the longest prefix that the text shares with a later text of another chat
    for (text, chat), offset in zip(reversed(sorted_texts), reversed(offsets), strict=True):
        shared_length = min(shared_length, next_offset) if chat is next_chat else next_offset
        weight = weights_by_chat[chat]
        split_index = offset if weight == 1 else max(offset, shared_length)
        if split_index > offset:
            yield Segment(text[offset:split_index], offset, 1)
        if split_index < len(text):
            yield Segment(text[split_index:], split_index, weight)
        next_chat = chat
        next_offset = offset


def _estimate_tokens(texts: list[str]) -> list[float]:
    return [len(text.encode()) / BYTES_PER_TOKEN for text in texts]


def _format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} seconds"
    if seconds < 6000:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:.1f} hours"
