"""The generative protocol: the prompt states the options, and the answer is parsed from the model's reply."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, cast, override

from mph_tasks.core.prompt import ChatPrompt
from mph_tasks.core.question import BEYOND_WINDOW
from mph_tasks.core.reply import Reply, strip_reasoning
from mph_tasks.errors import MphError
from mph_tasks.prompts import chat_prompt
from mph_tasks.protocols import Entry, ItemRequest, Protocol, Response
from mph_tasks.protocols.reply_parsing import UNPARSED, ParsedReply, parse_reply
from mph_tasks.task import GENERATIVE, Task, list_generative_variants

if TYPE_CHECKING:
    from tqdm import tqdm

    from mph_tasks.models.backends.base import Backend
    from mph_tasks.models.generation.base import TextGenerator

CHUNK_SIZE = 20_000  # item requests whose messages are in memory at once


class GenerativeProtocol(Protocol):
    name = GENERATIVE
    gives_scores = False

    @override
    def list_variants(self, task: Task) -> Iterable[Task]:
        return list_generative_variants(task)

    @override
    def ask(self, backend: Backend, requests: Sequence[ItemRequest]) -> list[Response]:
        from mph_tasks.models.generation.factory import create_generator  # slow to import

        repeat_count = requests[0].task.repeats
        generators = [
            create_generator(
                backend,
                requests[0].generation,
                use_chat_template=requests[0].use_chat_template,
                repeat_index=index,
            )
            for index in range(repeat_count)
        ]
        with backend.create_progress_bar("Asking", repeat_count * len(requests), "answer") as progress:
            responses, *later_responses = (
                [
                    response
                    for chunk in batched(requests, CHUNK_SIZE, strict=False)
                    for response in _generate_responses(generator, chunk, progress)
                ]
                for generator in generators
            )
        for response, *repeated_responses in zip(responses, *later_responses, strict=True):
            if repeated_responses:
                response.entries[0]["repeat_picks"] = [
                    other.entries[0].get("pick") for other in repeated_responses
                ]
        backend.generation_settings = generators[0].get_applied_settings()
        return responses

    @override
    def format_logged_prompt(
        self, backend: Backend, request: ItemRequest, response: Response
    ) -> tuple[str, list[str]]:
        prompt = _render_prompt(backend, request, response.dropped_turns)
        return json.dumps(prompt.chat_messages, ensure_ascii=False), prompt.answers


def _generate_responses(
    generator: TextGenerator, requests: Sequence[ItemRequest], progress: tqdm
) -> list[Response]:
    """Request each reply, and follow an unparsed one up once with a request for the option alone.

    The user's own prompt gets no follow-up, since their bot sends none.
    """
    from mph_tasks.models.generation.base import GenerationRequest

    generation_requests = (
        GenerationRequest(
            partial(_render_prompt, generator.backend, request),
            request.task.count_droppable_turns(request.item),
        )
        for request in requests
    )
    prompts, dropped_turns = zip(*map(generator.truncate_prompt, generation_requests), strict=True)
    replies = generator.generate_replies(prompts, progress)
    for request, reply in zip(requests, replies, strict=True):
        _check_context_window(request, reply)

    parsed_replies = list(map(_parse_first_reply, requests, replies, prompts, strict=True))
    follow_up_prompts = {
        index: chat_prompt.render_follow_up(
            prompts[index],
            requests[index].item,
            requests[index].task.form.language,
            strip_reasoning(replies[index].text).strip(),
        )
        for index, parsed_reply in enumerate(parsed_replies)
        if parsed_reply.status == UNPARSED and not requests[index].task.bot_prompt
    }
    progress.total += len(follow_up_prompts)
    follow_up_replies = generator.generate_replies(list(follow_up_prompts.values()), progress)
    follow_ups = {
        index: reply
        for index, reply in zip(follow_up_prompts, follow_up_replies, strict=True)
        if reply.finish_reason != BEYOND_WINDOW
    }
    responses = []
    for index, reply in enumerate(replies):
        if reply.finish_reason == BEYOND_WINDOW:
            responses.append(Response.from_skip_reason(BEYOND_WINDOW))
        else:
            entry = _build_entry(prompts[index], reply, parsed_replies[index], follow_ups.get(index))
            responses.append(Response([entry], dropped_turns[index], strategy=GENERATIVE))
    return responses


def _render_prompt(backend: Backend, request: ItemRequest, dropped_turns: int) -> ChatPrompt:
    return cast(ChatPrompt, request.prompt(backend.special_tokens, dropped_turns))


def _parse_first_reply(request: ItemRequest, reply: Reply, prompt: ChatPrompt) -> ParsedReply:
    if bot_prompt := request.task.bot_prompt:
        from mph_tasks.protocols.reply_parsing.bot_rule import parse_bot_reply  # listing tasks needs no YAML

        return parse_bot_reply(reply, bot_prompt.content)
    return _parse_reply(reply, prompt)


def _parse_reply(reply: Reply, prompt: ChatPrompt) -> ParsedReply:
    return parse_reply(reply, prompt.answers, prompt.option_texts)


def _check_context_window(request: ItemRequest, reply: Reply) -> None:
    if reply.finish_reason == BEYOND_WINDOW and request.task.subset.allows_truncation:
        raise MphError(
            f"{request.item.id} of {request.task.name} does not fit the model's window. Give the server a "
            "longer context (Ollama: OLLAMA_CONTEXT_LENGTH), or a local model a larger max_length= in "
            "--model_args. The replies so far are cached."
        )


def _build_entry(
    prompt: ChatPrompt, reply: Reply, parsed_reply: ParsedReply, follow_up: Reply | None
) -> Entry:
    if follow_up:
        reply = reply.add_usage(follow_up)
        if (parsed_follow_up := _parse_reply(follow_up, prompt)).pick is not None:
            parsed_reply = parsed_follow_up
    return Entry(
        pick=parsed_reply.pick,
        status=parsed_reply.status,
        reply=reply.text,
        followed_up=follow_up is not None,
        follow_up_reply=follow_up.text if follow_up else None,
        messages=len(prompt.chat_messages),
        tokens_in=reply.tokens_in,
        tokens_out=reply.tokens_out,
        joined=reply.joined,
        seconds=round(reply.seconds, 3),
    )


PROTOCOL = GenerativeProtocol()
