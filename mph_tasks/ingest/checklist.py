"""Writes the CSV file of `mph build --check`: the replaced values, and the possible leaks that remain."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import regex

from mph_tasks.ingest.masking.context import Cue, analyze_context
from mph_tasks.ingest.masking.lexicon import COMMON, RARE, Lexicon, is_given_name, is_name
from mph_tasks.ingest.masking.spelling import UNSPACED_RUN, WORD, normalize_word
from mph_tasks.ingest.masking.unspaced import HONORIFIC
from mph_tasks.ingest.name_matching import NameMatcher, find_names
from mph_tasks.ingest.participants import Participants
from mph_tasks.utils import files
from mph_tasks.utils.text import escape_spreadsheet_formula

HEADER = ("status", "kind", "word", "count")
TAG = re.compile(r"\[[A-Z]+\]|<@\d+>")
NAME_WITH_HONORIFIC = regex.compile(
    rf"(?:\p{{Han}}{{1,4}}|[\p{{Katakana}}ー]{{2,8}}|\p{{Hangul}}{{2,3}})(?=(?:{HONORIFIC}))"
)
WordCounts = Counter[tuple[str, str]]  # by kind and word


def write_checklist(path: Path, participants: Participants, masked_texts: Iterable[str]) -> None:
    """The file holds all the private values, so only its owner may read it."""
    replaced_counts = WordCounts()
    for (label, word), count in participants.replacement_counts.items():
        replaced_counts[_get_kind(label), word] += count
    remaining_counts = _count_remaining_words(masked_texts, replaced_counts, participants)
    remaining_words = {word for _, word in remaining_counts}
    rows = [("remains", kind, word, count) for (kind, word), count in remaining_counts.items()]
    rows += [
        ("partly replaced" if word in remaining_words else "replaced", kind, word, count)
        for (kind, word), count in replaced_counts.items()
    ]
    rows.sort(key=lambda row: (row[0] != "remains", *row[:2], -row[3], row[2]))
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(HEADER)
    writer.writerows(
        (status, kind, escape_spreadsheet_formula(word), count) for status, kind, word, count in rows
    )
    with files.replace_atomically(path) as temporary_path:
        temporary_path.touch(mode=0o600)
        temporary_path.write_text(buffer.getvalue(), encoding="utf-8-sig")  # Excel needs the byte-order mark


def _count_remaining_words(
    masked_texts: Iterable[str], replaced_counts: WordCounts, participants: Participants
) -> WordCounts:
    """Count the likely names in `masked_texts`, and the values that were replaced elsewhere."""
    kind_by_word = {word: kind for kind, word in replaced_counts}
    replaced_words = NameMatcher(kind_by_word)
    counts = WordCounts()
    for masked_text, repeat_count in Counter(masked_texts).items():
        text = TAG.sub("\0", masked_text)
        kinds = {
            (start, end): kind
            for start, end, kind in find_names(text, replaced_words)
            if text[start:end] in kind_by_word
        }
        kinds |= {(start, end): kind for start, end, kind in _find_likely_names(text, participants)}
        for (start, end), kind in kinds.items():
            counts[kind, text[start:end]] += repeat_count
    return counts


def _get_kind(label: str) -> str:
    return {"": "name", "[OTHER]": "unlisted handle"}.get(label, label.strip("[]").lower())


def _find_likely_names(text: str, participants: Participants) -> Iterator[tuple[int, int, str]]:
    """Yield `(start, end, kind)` for each word of `text` that may be a name."""
    listed_names = dict(participants.masker.find_listed_names(text))
    yield from ((start, end, "listed, kept as a word") for start, end in listed_names.items())
    for word in WORD.finditer(text):
        if word.start() in listed_names:
            continue
        if UNSPACED_RUN.match(word[0]):
            yield from (
                (name.start(), name.end(), "likely name")
                for name in NAME_WITH_HONORIFIC.finditer(text, *word.span())
            )
            continue
        end = word.start() + len(re.sub("['\u2019]s$", "", word[0]))
        if _is_likely_name(text, word.start(), end, participants.lexicon):
            yield word.start(), end, "likely name"


def _is_likely_name(text: str, start: int, end: int, lexicon: Lexicon) -> bool:
    word = normalize_word(text[start:end])
    is_dictionary_word = lexicon.is_word(word)
    frequency = lexicon.get_frequency(word)
    if len(word) < 3 or (is_dictionary_word and not is_name(word)):
        return False
    if is_given_name(word) and (not is_dictionary_word or lexicon.is_mostly_name(word)):
        return True
    context = analyze_context(text, start, end)
    if context.cue >= Cue.PERSON and (frequency < RARE or is_name(word)):
        return True
    if not text[start:end].istitle() or context.is_in_code or context.cue is Cue.NOUN:
        return False
    if is_dictionary_word:
        return not context.begins_sentence
    return is_name(word) or frequency < COMMON
