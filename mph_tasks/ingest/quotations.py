"""Removes quotations of earlier messages from a text, since they would reveal the true reply."""

import re
from collections import deque
from collections.abc import Iterable
from itertools import islice

from mph_tasks.ingest.name_matching import replace_spans
from mph_tasks.ingest.normalization import normalize_text

MAX_LOOKBACK = 200  # messages that are searched for a quotation's source
MAX_QUOTATIONS = 20  # that are looked up for one message
MIN_EXCERPT_LENGTH = 12  # characters; a shorter quotation must be a whole message
_QUOTE_MARKER = r"(?:>|&gt;|\uff1e)"
QUOTATION = re.compile(
    rf"(?:^.{{1,100}} wrote:\s{{1,4}})?(?P<lines>(?:^[ \t]{{0,4}}{_QUOTE_MARKER}.*\n?)+)"
    r"|\[quote[^\]\n]{0,100}\](?P<forum>(?s:(?!\[/?quote).)*+)\[/quote\]"
    r"|^```quote\n(?P<fenced>(?s:(?!```).)*+)```"
    r"|\A[\"\u201c\u00ab\u300c](?P<opening>[^\"\u201d\u00bb\u300d]{20,}+)[\"\u201d\u00bb\u300d]"
    r"(?: ?(?:<-+|-+>|[:,-]))?",
    re.MULTILINE | re.IGNORECASE,
)
LINE_PREFIX = re.compile(rf"^(?:[ \t]*{_QUOTE_MARKER})+ ?(?:<@\S+> )?", re.MULTILINE)
ELLIPSIS = re.compile(r"\[?(?:\.\.\.|\u2026)\]?")
OPENING_QUOTES = tuple('"\u201c\u00ab\u300c')


class QuotationRemover:
    """Processes the messages of one conversation, in order."""

    def __init__(self) -> None:
        self._history = deque[tuple[int, str]](maxlen=MAX_LOOKBACK)

    def remove_quotations(self, index: int, text: str) -> tuple[str, int | None]:
        """Return the normalized `text` of message `index`, and the index of the latest message it quotes.

        A quotation of anything else, such as an article or a shell session, is content and is not removed.
        """
        quoted_index = None
        if (
            ">" in text
            or "&gt;" in text
            or "\uff1e" in text
            or "quote" in text.lower()
            or text.startswith(OPENING_QUOTES)
        ):
            text, quoted_index = self._remove_matches(text)
        text = normalize_text(text)
        self._history.append((index, text))
        return text, quoted_index

    def _remove_matches(self, text: str) -> tuple[str, int | None]:
        spans = []
        quoted_indices = []
        for match in islice(QUOTATION.finditer(text), MAX_QUOTATIONS):
            if (index := self._find_quoted_index(match[str(match.lastgroup)])) is not None:
                spans.append((*match.span(), "\n"))
                quoted_indices.append(index)
        return replace_spans(text, spans), max(quoted_indices, default=None)

    def _find_quoted_index(self, quotation: str) -> int | None:
        lines = LINE_PREFIX.sub("", quotation[:10_000]).splitlines()
        # In a nested quotation, only the last lines are the quoted message's own.
        for part in dict.fromkeys([" ".join(lines), *reversed(lines[-3:])]):
            if not (excerpt := normalize_text(max(ELLIPSIS.split(part), key=len))):
                continue
            for index, text in reversed(self._history):
                is_excerpt = len(excerpt) >= MIN_EXCERPT_LENGTH and excerpt in text
                if excerpt == text or (is_excerpt and f"> {excerpt}" not in text):
                    return index
        return None


def repeats_turn(text: str, turns: Iterable[str]) -> bool:
    """Return whether `text` contains one of `turns` that is too long to recur by chance."""
    return any(
        turn in text and (turn.count(" ") >= 5 or (len(turn) >= 15 and not turn.isascii())) for turn in turns
    )
