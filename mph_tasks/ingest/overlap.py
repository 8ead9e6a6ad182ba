"""Detects overlap between texts, by the letters and digits that they begin or end with.

Those do not depend on tokenization. A text that is too short to be distinctive is identified only together
with an adjacent one. `mph-seen.npy` stores hashes of these signatures, so their definition is frozen.
"""

import re
from collections.abc import Iterable

from mph_tasks.core.conversation import Conversation
from mph_tasks.core.stretch import Stretch
from mph_tasks.core.tags import TAG_PATTERN
from mph_tasks.ingest.name_matching import split_words

MIN_AFFIX_LENGTH = 20  # of a distinctive affix
MAX_AFFIX_LENGTH = 40
_PERSON_PATTERN = re.compile(rf"{TAG_PATTERN.pattern}|<@\d+>")

type TextSignature = tuple[str, str]  # the prefix and the suffix


def compute_text_signature(text: str) -> TextSignature:
    """Ignore speaker tags and mentions, which differ between items that show the same text."""
    alphanumerics = "".join(split_words(_PERSON_PATTERN.sub(" ", text)))
    return alphanumerics[:MAX_AFFIX_LENGTH], alphanumerics[-MAX_AFFIX_LENGTH:]


def compute_chat_signatures(chat: Conversation | Stretch) -> list[TextSignature]:
    """Return the signature of each turn, and then that of the true response if `chat` has one."""
    texts = [turn.text for turn in chat.turns]
    if isinstance(chat, Conversation):
        texts += chat.responses[chat.response : chat.response + 1]
    return [compute_text_signature(text) for text in texts]


def list_distinctive_affixes(signatures: Iterable[TextSignature]) -> list[str]:
    """Return the prefixes and suffixes that are long enough to identify a text on their own."""
    return [affix for signature in signatures for affix in signature if len(affix) >= MIN_AFFIX_LENGTH]
