"""Finds names in scripts without spaces between words: Chinese, Japanese, Korean and Thai."""

import re
from collections.abc import Iterator, Mapping

import regex

from mph_tasks.ingest.masking.forms import FormRole
from mph_tasks.ingest.masking.hits import Hit, HitKind, NameEntry
from mph_tasks.ingest.masking.lexicon import Lexicon, is_name
from mph_tasks.ingest.masking.spelling import starts_unspaced

# The lookaheads exclude words such as さんぽ and 様子.
HONORIFIC = (
    r"さん(?!ぽ|ざん)|ちゃん|くん|さま(?!ざま)|様(?![子々])|君|氏|殿|先生|先輩|せんぱい|部長|課長|社長"
    r"|老师|老師|女士|小姐|同学|同學|经理|經理|医生|醫生|老板|老闆|主任|教授|阿姨|叔叔|太太|大哥|大姐"
    r"|总|總|哥|姐|님|씨"
)
FOLLOWING_HONORIFIC = re.compile(f" ?(?:{HONORIFIC})")
FAMILIAR_PREFIXES = ("小", "老", "阿")  # of a Chinese surname
KATAKANA_PAIR = regex.compile(r"[\p{Katakana}ー]{2}")
HANGUL_PAIR = regex.compile(r"\p{Hangul}{2}")
CONTEXT_RADIUS = 4  # characters
MAX_WORD_LENGTH = 8  # characters
NAME_FREQUENCY = 4.6  # the assumed Zipf frequency of a participant's name in a chat
UNKNOWN_CHARACTER_FREQUENCY = 2.0


class UnspacedNameMatcher:
    def __init__(self, entries: Mapping[str, NameEntry], lexicon: Lexicon) -> None:
        self._entries = entries
        self._lexicon = lexicon
        self._lengths_by_initial: dict[str, set[int]] = {}
        for key in entries:
            if starts_unspaced(key):
                self._lengths_by_initial.setdefault(key[0], set()).add(len(key))

    def find_hits(self, piece: str) -> Iterator[Hit]:
        previous_end = 0
        for start, character in enumerate(piece):
            if start < previous_end or character not in self._lengths_by_initial:
                continue
            for length in sorted(self._lengths_by_initial[character], reverse=True):
                end = start + length
                entry = self._entries.get(piece[start:end]) if end <= len(piece) else None
                if entry and (
                    entry.role is FormRole.USER_HIDDEN
                    or len(piece) == length > 1
                    or self._is_name_in_context(piece, start, end)
                ):
                    yield Hit(start, end, entry, HitKind.NAME)
                    previous_end = end
                    break

    def _is_name_in_context(self, text: str, start: int, end: int) -> bool:
        """Return whether `text[start:end]` is a separate word here, and not an ordinary one."""
        name = text[start:end]
        if len(name) == 1:
            return self._is_single_character_name(text, start)
        before = text[max(start - CONTEXT_RADIUS, 0) : start]
        after = text[end : end + CONTEXT_RADIUS]
        if len(name) <= 2 and HANGUL_PAIR.fullmatch(before[-1:] + name[0]):
            return False
        if has_honorific(text, end):
            return True
        boundaries = (before[-1:] + name[0], name[-1] + after[:1])
        if len(name) <= 3 and any(map(KATAKANA_PAIR.fullmatch, boundaries)):
            return False
        frequency = max(NAME_FREQUENCY, self._lexicon.get_frequency(name) + 0.5 if is_name(name) else 0)
        score_as_name = (
            self._score_segmentation(before)
            + _zipf_to_log_probability(frequency)
            + self._score_segmentation(after)
        )
        return score_as_name >= self._score_segmentation(before + name + after)

    def _is_single_character_name(self, text: str, index: int) -> bool:
        """One character is a name only with a title, and not where it ends or starts another word."""
        get_frequency = self._lexicon.get_frequency
        name = text[index]
        previous = text[max(index - 1, 0) : index]
        if previous in FAMILIAR_PREFIXES:
            return is_name(name) and get_frequency(previous + name) < 4.2
        if previous and get_frequency(previous + name) >= 3.5:
            return False
        return has_honorific(text, index + 1) and get_frequency(name + text[index + 1]) < 4.2

    def _score_segmentation(self, text: str) -> float:
        """Return the log probability of the most likely segmentation of `text` into words."""
        prefix_scores = [0.0]
        for end in range(1, len(text) + 1):
            scores = [prefix_scores[-1] + _zipf_to_log_probability(UNKNOWN_CHARACTER_FREQUENCY)]
            for start in range(max(end - MAX_WORD_LENGTH, 0), end):
                if frequency := self._lexicon.get_frequency(text[start:end]):
                    scores.append(prefix_scores[start] + _zipf_to_log_probability(frequency))
            prefix_scores.append(max(scores))
        return prefix_scores[-1]


def has_honorific(text: str, name_end: int) -> bool:
    return bool(FOLLOWING_HONORIFIC.match(text, name_end))


def _zipf_to_log_probability(frequency: float) -> float:
    return frequency - 9
