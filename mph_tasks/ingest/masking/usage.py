"""Collects statistics on how a chat uses each word that is also a participant's name."""

from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field

from mph_tasks.ingest.masking.context import Cue, analyze_context
from mph_tasks.ingest.masking.forms import FormRole
from mph_tasks.ingest.masking.hits import Hit, HitKind, NameEntry
from mph_tasks.ingest.masking.lexicon import RARE, Lexicon, is_given_name, is_name
from mph_tasks.ingest.masking.spelling import split_tokens, starts_unspaced

MIN_WRITER_COUNT = 3


@dataclass
class UsageStatistics:
    noun_count: int = 0
    person_count: int = 0
    cued_count: int = 0  # the context has some evidence of a person
    uncued_count: int = 0
    # Only inside a sentence:
    title_case_count: int = 0
    lower_case_count: int = 0
    # Only where no owner of the name is present:
    absent_count: int = 0
    absent_person_count: int = 0
    absent_writers: set[str] = field(default_factory=set)
    # Only after the word in lower case:
    next_words: set[str] = field(default_factory=set)


class WordUsage:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._statistics_by_key = defaultdict[str, UsageStatistics](UsageStatistics)
        self._unambiguous_name_statistics = UsageStatistics()  # of all personal names that are not words
        # Unlike `UsageStatistics.absent_writers`, this covers every kind of hit, up to MIN_WRITER_COUNT.
        self._absent_writers_by_key = defaultdict[str, set[str]](set)
        self._is_vocabulary_cache: dict[str, bool] = {}

    def record_hit(self, text: str, hit: Hit, writer: str, present: Set[str]) -> None:
        entry = hit.entry
        is_absent = entry.owners.isdisjoint(present)
        if is_absent and len(self._absent_writers_by_key[entry.key]) < MIN_WRITER_COUNT:
            self._absent_writers_by_key[entry.key].add(writer)
        if entry.role <= FormRole.COMBINED or hit.kind in (HitKind.MISSPELT, HitKind.COMMON_WORD):
            return
        word = text[hit.start : hit.end]
        is_unambiguous = hit.kind is HitKind.NAME and not may_be_jargon(entry)
        if is_unambiguous and (entry.role < FormRole.PERSONAL or not word.isalpha()):
            return
        self._is_vocabulary_cache.clear()
        context = analyze_context(text, hit.start, hit.end)
        stats = self._unambiguous_name_statistics if is_unambiguous else self._statistics_by_key[entry.key]
        if not context.begins_sentence and not context.is_in_code:
            stats.title_case_count += word.istitle()
            stats.lower_case_count += word.islower()
        if is_unambiguous:
            return
        is_person = context.cue >= Cue.PERSON
        stats.person_count += is_person
        stats.noun_count += context.cue is Cue.NOUN
        if context.cue > Cue.NONE:
            stats.cued_count += 1
        else:
            stats.uncued_count += 1
            if word.islower() and context.next_word:
                stats.next_words.add(context.next_word)
        if is_absent:
            stats.absent_count += 1
            stats.absent_person_count += is_person
            stats.absent_writers.add(writer)

    def is_vocabulary(self, entry: NameEntry) -> bool:
        """Return whether the chat shows that the word usually does not refer to a person."""
        if entry.key not in self._is_vocabulary_cache:
            stats = self._statistics_by_key.get(entry.key)
            self._is_vocabulary_cache[entry.key] = stats is not None and (
                self.is_used_as_noun(entry)
                or self._is_never_used_as_name(entry, stats)
                or self._is_jargon(entry, stats)
                or self._lacks_name_capitalization(entry, stats)
            )
        return self._is_vocabulary_cache[entry.key]

    def is_used_without_owner(self, entry: NameEntry) -> bool:
        """Return whether several participants write the word where none of its owners is present."""
        return len(self._absent_writers_by_key.get(entry.key, ())) >= MIN_WRITER_COUNT

    def is_used_as_noun(self, entry: NameEntry) -> bool:
        """Return whether the chat has `the distro` or `install lilo` more often than `thanks lilo`."""
        if not (stats := self._statistics_by_key.get(entry.key)):
            return False
        if entry.role < FormRole.PERSONAL and not stats.person_count and not is_given_name(entry.key):
            return stats.noun_count >= (1 if self._is_attested(entry) else 2)
        return stats.noun_count >= 2 and stats.noun_count > stats.person_count and self._is_attested(entry)

    def is_used_as_name(self, entry: NameEntry) -> bool:
        """Return whether the word often refers to a person, in lower case too, and is never a noun."""
        if not (stats := self._statistics_by_key.get(entry.key)) or stats.noun_count:
            return False
        return stats.person_count >= 3 and 3 * stats.person_count >= stats.lower_case_count

    def has_phrase(self, entry: NameEntry, next_word: str) -> bool:
        """Return whether the chat has the word in lower case before `next_word`, as in `grace period`."""
        stats = self._statistics_by_key.get(entry.key)
        return stats is not None and next_word in stats.next_words

    def _is_attested(self, entry: NameEntry) -> bool:
        """Return whether the word lists have the word, other than as a personal name."""
        if is_name(entry.key) and not self._lexicon.is_word(entry.key):
            return False
        tokens = split_tokens(entry.spellings[0].lower()) if entry.spellings else []
        is_compound = len(tokens) > 1 and all(self._lexicon.get_frequency(token) >= RARE for token in tokens)
        return is_compound or self._lexicon.get_frequency(entry.key) > 0

    def _is_never_used_as_name(self, entry: NameEntry, stats: UsageStatistics) -> bool:
        """Return whether it is an attested word that the chat uses repeatedly, but never for a person."""
        is_word = entry.role < FormRole.PERSONAL and not is_name(entry.key) and self._is_attested(entry)
        return is_word and not stats.person_count and stats.uncued_count >= 3 * (stats.cued_count + 1)

    def _is_jargon(self, entry: NameEntry, stats: UsageStatistics) -> bool:
        """People write a nickname while its owner is present, but `sudo` at any time."""
        if not may_be_jargon(entry) or (_is_alphabetic_handle(entry) and not entry.is_public):
            return False  # colleagues are mentioned in their absence
        if 10 * stats.absent_person_count > stats.absent_count:
            return False
        writer_count = len(stats.absent_writers)
        is_mostly_name = is_given_name(entry.key) and self._lexicon.is_mostly_name(entry.key)
        if self._is_attested(entry) and not is_mostly_name:
            return writer_count >= 3
        if is_name(entry.key):
            return writer_count >= 4 and stats.noun_count >= 2
        return writer_count >= (3 if stats.noun_count else 6) and stats.person_count < stats.absent_count

    def _lacks_name_capitalization(self, entry: NameEntry, stats: UsageStatistics) -> bool:
        """Return whether it is a word that recurs in lower case, in a chat that capitalises its names."""
        names = self._unambiguous_name_statistics
        capitalizes_names = names.title_case_count >= 10 * (names.lower_case_count + 1)
        return capitalizes_names and stats.lower_case_count >= 3 and self._lexicon.is_word(entry.key)


def may_be_jargon(entry: NameEntry) -> bool:
    """Return whether the chat's usage may override the word lists, which lack many technical terms."""
    if entry.role is FormRole.USER_HIDDEN:
        return False
    if entry.is_public or entry.role is FormRole.HANDLE_PART or _is_alphabetic_handle(entry):
        return True
    return entry.role is FormRole.HANDLE and starts_unspaced(entry.key)  # a handle in kana


def _is_alphabetic_handle(entry: NameEntry) -> bool:
    return entry.role is FormRole.HANDLE and all(map(str.isalpha, entry.spellings)) and entry.key.isascii()
