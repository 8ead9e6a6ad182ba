"""Reads a reply by the rule of the user's own prompt: a pattern that means silence, or a JSON field."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mph_tasks.core.question import YES
from mph_tasks.core.reply import CUT_OFF, REFUSED, Reply, strip_reasoning
from mph_tasks.prompts.bot_prompt import BotPromptFile
from mph_tasks.protocols.reply_parsing import ANSWERED, EMPTY, UNPARSED, ParsedReply
from mph_tasks.utils.text import parse_boolean

MAX_OBJECT_STARTS = 100  # opening braces that are tried, which bounds the time for a long reply


def parse_bot_reply(reply: Reply, prompt: BotPromptFile) -> ParsedReply:
    """A reply that was cut off still counts if its visible text decides."""
    if reply.finish_reason == REFUSED:
        return ParsedReply(None, REFUSED)
    text = strip_reasoning(reply.text).strip()
    is_cut_off = reply.finish_reason == CUT_OFF
    should_answer = None
    if prompt.json_field:
        should_answer = _read_json_field(text, prompt.json_field)
    elif prompt.silent_pattern and (text or not is_cut_off):
        is_silent = bool(re.search(prompt.silent_pattern, text))
        should_answer = not is_silent if text or is_silent else None
    if should_answer is not None:
        return ParsedReply(YES if should_answer else 1 - YES, ANSWERED)
    return ParsedReply(None, CUT_OFF if is_cut_off else UNPARSED if text else EMPTY)


def _read_json_field(text: str, field: str) -> bool | None:
    """Return None unless the objects in `text` give `field` one clear value. Dots select nested fields."""
    values = set()
    for content in _iter_json_objects(text):
        with suppress(LookupError, TypeError):
            for key in [field] if field in content else field.split("."):
                content = content[key]
            values.add(parse_boolean(str(content)))
    return values.pop() if len(values) == 1 else None


def _iter_json_objects(text: str) -> Iterator[Any]:
    """Yield the outermost objects, which prose or a code fence may surround."""
    decoder = json.JSONDecoder(strict=False)
    end = 0
    for _ in range(MAX_OBJECT_STARTS):
        if (start := text.find("{", end)) < 0:
            return
        try:
            content, end = decoder.raw_decode(text, start)
        except ValueError, RecursionError:
            end = start + 1
        else:
            yield content
