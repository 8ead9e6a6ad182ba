"""Finds IRC nicknames in the corpora `channels` and `ubuntu`.

These rules are part of those corpora's definitions, and `data_hash` pins them. Users' chats are read by
`ingest.mentions` and `ingest.masking`, whose results depend on dictionaries that change between releases.
"""

import re
from collections.abc import Iterable, Mapping

from mph_tasks.core.conversation import OUTSIDER, Person
from mph_tasks.ingest.name_matching import NameMatcher, fold_case, list_spellings, replace_names

FIRST_WORD_PATTERN = re.compile(r"@?([^\s:,]+)(\s*[:,]\s*|\s+)(?=\S)")


def index_by_spelling(values_by_nickname: Mapping[str, str]) -> dict[str, str]:
    """Key each value by its nickname's short and full forms. `sam` wins over the short form of `sam_`."""
    by_short_form = {list_spellings(nickname)[-1]: value for nickname, value in values_by_nickname.items()}
    by_full_form = {list_spellings(nickname)[0]: value for nickname, value in values_by_nickname.items()}
    return by_short_form | by_full_form


class NicknameMatcher:
    def __init__(self, speakers: Iterable[str], ordinary_words: Iterable[str]) -> None:
        """A nickname in `ordinary_words` counts only as a text's first word, before a colon or comma."""
        nicknames = sorted(set(speakers))
        self._nicknames_by_spelling = index_by_spelling({nickname: nickname for nickname in nicknames})
        self._unambiguous_spellings = {
            name for name in self._nicknames_by_spelling if len(name) > 2
        }.difference(ordinary_words)
        self._outsider_matcher = NameMatcher(dict.fromkeys(sorted(self._unambiguous_spellings), OUTSIDER))

    def split_addressee(self, text: str, speaker: str) -> tuple[str, str]:
        """Return the nickname that `text` starts with, or "", and the remaining text."""
        if match := FIRST_WORD_PATTERN.match(text):
            name = fold_case(match[1])
            has_punctuation = bool(match[2].strip())
            is_name = has_punctuation or name in self._unambiguous_spellings
            if is_name and self._nicknames_by_spelling.get(name, speaker) != speaker:
                return self._nicknames_by_spelling[name], text[match.end() :]
        return "", text

    def mask_text(self, text: str, tags: Mapping[str, Person]) -> str:
        """Replace each nickname by its entry in `tags`, or by OUTSIDER if it has none."""
        replacements = {
            name: tags[nickname]
            for name, nickname in self._nicknames_by_spelling.items()
            if nickname in tags and name in self._unambiguous_spellings
        }
        return replace_names(text, NameMatcher(replacements), self._outsider_matcher)
