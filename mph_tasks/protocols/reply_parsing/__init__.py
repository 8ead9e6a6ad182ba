"""Extracts the answer from a model's reply. An ambiguous reply has no answer: the parser never guesses."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mph_tasks.core.reply import CUT_OFF, REFUSED, Reply, strip_reasoning
from mph_tasks.protocols.reply_parsing import rules
from mph_tasks.protocols.reply_parsing.mentions import AnswerOptions

ANSWERED = "answered"
UNPARSED = "unparsed"
EMPTY = "empty"
REFUSAL = re.compile(
    r"\bI(?: can't| cannot| won't| will not|'m (?:unable|not able) to| am (?:unable|not able) to) "
    r"(?:help|assist|answer|comply|provide|do that|engage)"
    r"|\bI (?:must |have to )?(?:decline|refuse)"
    "|お答えできません",
    re.IGNORECASE,
)


class ParsedReply(NamedTuple):
    pick: int | None
    status: str


def parse_reply(reply: Reply, answers: Sequence[str], option_texts: Sequence[str] = ()) -> ParsedReply:
    """`answers` are the valid outputs. If they are letters, `option_texts` has the text of each."""
    if reply.finish_reason in (REFUSED, CUT_OFF):
        return ParsedReply(None, reply.finish_reason)
    if not (text := strip_reasoning(reply.text).strip()):
        return ParsedReply(None, EMPTY)
    options = AnswerOptions(answers, option_texts)
    marked_text = options.mark_mentions(text)
    picks = rules.find_answers(marked_text, options)
    if len(picks) == 1:
        return ParsedReply(picks.pop(), ANSWERED)
    return ParsedReply(None, REFUSED if REFUSAL.search(marked_text) else UNPARSED)
