"""Finds the spans of a text that address a participant by name."""

import re
from collections.abc import Mapping

from mph_tasks.ingest.masking.contacts import MATRIX_SERVER
from mph_tasks.ingest.masking.unspaced import HONORIFIC
from mph_tasks.ingest.name_matching import Span, fold_case
from mph_tasks.ingest.participants import Participants

_SEPARATORS = ":,\uff1a\uff0c\u3001"
_EMOTICON = r":(?:['^-]?(?:[)(\]\[DPp]+|[OoSsXx3/\\|*$@])(?![\w/])|[\w+-]{1,40}:(?![\w/]))"
_PUNCTUATION = rf" ?(?!{_EMOTICON})[{_SEPARATORS}]"
LEADING_NAME = re.compile(rf"(?!@[^\s:]+{MATRIX_SERVER})@?([^{_SEPARATORS}]{{1,80}}+)[{_SEPARATORS}](?![/:])")
TRAILING_HONORIFIC = re.compile(rf" ?(?:{HONORIFIC})$")
# After a space, an honorific can also start the sentence: ちゃんと, 君は, 先生が.
_SPACED_HONORIFIC = (
    rf"さん(?!ぽ|ざん|ま[をがはの食])|ちゃん(?!と|こ)|くん|さま(?!ざま)|様(?![子々])|(?:{HONORIFIC})(?!\w)"
)
NAME_SUFFIX = re.compile(rf"(?:{HONORIFIC}| (?:{_SPACED_HONORIFIC}))?(?:{_PUNCTUATION})? ?")


def find_mentions(
    participants: Participants,
    text: str,
    local_directory: Mapping[str, str],
    global_directory: Mapping[str, str],
) -> list[Span]:
    """Return `(start, end, person_id)` for each leading `name:` or `name,`, and each `@name`.

    A span includes the honorific, punctuation and space after the name. The directories map a name to a
    person's id, within the text's conversation and within the whole export.
    """
    mentions: list[Span] = []
    if text.isascii() and ":" not in text and "," not in text and "@" not in text:
        return mentions
    offset = 0
    while match := LEADING_NAME.match(text, offset):
        name = match[1].rstrip()
        if not (person_id := _look_up_name(fold_case(name), local_directory)):
            break
        end = _skip_suffix(text, match.start(1) + len(name))
        mentions.append((offset, end, person_id))
        offset = end
    if "@" not in text:
        return mentions
    for start, end, name in participants.find_handles(text):
        person_id = local_directory.get(name) or global_directory.get(name)
        is_possessive = fold_case(text[end : end + 2]) == "'s"
        if person_id and start >= offset and not is_possessive:
            offset = _skip_suffix(text, end)
            mentions.append((start, offset, person_id))
    return mentions


def select_addressee(mentions: list[Span]) -> str:
    """Return the only person mentioned at the start of the text, or else the only one mentioned, or ""."""
    leading_ids = set()
    offset = 0
    for start, end, person_id in mentions:
        if start == offset:
            leading_ids.add(person_id)
            offset = end
    candidate_ids = leading_ids or {person_id for _, _, person_id in mentions}
    return candidate_ids.pop() if len(candidate_ids) == 1 else ""


def _look_up_name(name: str, directory: Mapping[str, str]) -> str | None:
    if name.isascii():
        return directory.get(name)
    return directory.get(name) or directory.get(TRAILING_HONORIFIC.sub("", name))


def _skip_suffix(text: str, name_end: int) -> int:
    return NAME_SUFFIX.match(text, name_end).end()  # type: ignore[union-attr]
