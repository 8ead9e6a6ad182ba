"""Converts a message's text to the form in which it is stored."""

import re
import unicodedata

from mph_tasks.core.conversation import EVERYONE, NO_TURN
from mph_tasks.core.tags import TAG_PATTERN

# Colour codes, control characters, and zero-width characters, which could hide a name from the masker.
INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff\ud800-\udfff]"
)
# Prompt rendering replaces these by names and words, so a user's text must not contain them.
RESERVED_TAG = re.compile("|".join([TAG_PATTERN.pattern, re.escape(EVERYONE), re.escape(NO_TURN)]))
# Slack's and Discord's mention markup, which is also the form of a stretch's placeholders for people.
BRACKETED_MENTION = re.compile(r"(?<!<)<++@!?([^\s<>|]++)(?:\|[^<>]*+)?>")


def normalize_text(text: str) -> str:
    """Return `text` as one line in NFC, with `<@id>` as `@id` and reserved tags in parentheses."""
    if not text.isascii() or not text.isprintable():
        normalized = " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", text)).split())
    else:
        normalized = " ".join(text.split()) if "  " in text else text.strip()
    if "[" in normalized:
        normalized = RESERVED_TAG.sub(lambda tag: f"({tag[0][1:-1]})", normalized)
    if "<@" in normalized:
        normalized = BRACKETED_MENTION.sub(r"@\1", normalized)
    return text if normalized == text else normalized  # avoids a second copy of each unchanged text
