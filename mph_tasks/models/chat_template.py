"""Applies a model's chat template, and works around templates that reject or alter messages."""

import re
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import jinja2

from mph_tasks.core.prompt import ChatMessage, Prompt
from mph_tasks.errors import MphError

if TYPE_CHECKING:
    from mph_tasks.models.tokenizer import Tokenizer

CHAT_CONFIG_KEY = "mph_chat"  # an attribute that `mph tune` adds to a model's configuration
OPEN_REASONING_TAG = re.compile(r"<((?:\w+:)?(?:think|thinking|thought))>\s*\Z|\[(THINK)\]\s*\Z")


def should_use_chat_template(tokenizer: Tokenizer, user_choice: bool | None) -> bool:
    """Return `user_choice`. It defaults to how the model was tuned, or else to whether it has a template."""
    if user_choice is not None:
        return user_choice
    return getattr(tokenizer.model_config, CHAT_CONFIG_KEY, tokenizer.has_template)


def apply_chat_template(tokenizer: Tokenizer, prompt: Prompt) -> str:
    """Render the system, user and prefilled assistant messages. The text ends exactly with the prefill."""
    _require_template(tokenizer)
    user_text, prefill = prompt.messages

    def render_messages(**text_by_role: str) -> str:
        text_by_role["assistant"] = prefill
        messages = [{"role": role, "content": text} for role, text in text_by_role.items()]
        return tokenizer.render_chat(messages, is_prefilled=True)

    system_message = {"system": prompt.system} if prompt.system else {}
    try:
        text = render_messages(**system_message, user=user_text)
    except jinja2.TemplateError:
        text = ""
    if not text or prompt.system.rpartition("\n\n")[2] not in text:  # it rejects or drops a system message
        text = render_messages(user=f"{prompt.system}\n\n{user_text}")
    prefix = text.rpartition(prefill)[0]
    if open_tag := OPEN_REASONING_TAG.search(prefix):
        prefix += f"</{open_tag[1]}>\n\n" if open_tag[1] else "[/THINK]"
    return prefix + prefill


def render_generation_prompt(tokenizer: Tokenizer, messages: list[ChatMessage]) -> tuple[str, bool]:
    """Return the text that the reply continues, and whether the template required joining messages."""
    _require_template(tokenizer)
    with suppress(jinja2.TemplateError, ValueError):
        text = tokenizer.render_chat(messages, is_prefilled=False)
        if messages[0]["content"] in text:
            return text, False
    without_system_role = [
        message | {"role": "user"} if message["role"] == "system" else message for message in messages
    ]
    return tokenizer.render_chat(join_consecutive_messages(without_system_role), is_prefilled=False), True


def join_consecutive_messages(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Merge consecutive messages of one role. A merged message's `name` becomes a prefix of its line."""
    return [_join_messages(list(group)) for _, group in groupby(messages, itemgetter("role"))]


def _join_messages(messages: list[ChatMessage]) -> ChatMessage:
    if len(messages) == 1:
        return messages[0]
    lines = (
        f"{message['name']}: {message['content']}" if "name" in message else message["content"]
        for message in messages
    )
    return {"role": messages[0]["role"], "content": "\n".join(lines)}


def _require_template(tokenizer: Tokenizer) -> None:
    if not tokenizer.has_template:
        raise MphError(
            "The model's tokenizer has no chat template. Run without --apply_chat_template or, "
            "for a server, pass tokenizer_backend=huggingface and tokenizer=NAME in --model_args."
        )
