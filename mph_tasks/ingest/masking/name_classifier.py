"""Decides which of the possible names in a text refer to a person."""

import re
from collections.abc import Iterator, Sequence, Set

from mph_tasks.ingest.masking import name_features
from mph_tasks.ingest.masking.context import (
    GREETINGS,
    QUESTION_WORDS,
    SUBJECTS,
    Cue,
    WordContext,
    analyze_context,
)
from mph_tasks.ingest.masking.forms import PARTICLE, FormRole, PairRule
from mph_tasks.ingest.masking.hits import Hit, HitKind
from mph_tasks.ingest.masking.lexicon import COMMON, VERY_COMMON, Lexicon, is_given_name, is_name
from mph_tasks.ingest.masking.linear_model import ModelInput, compute_logit
from mph_tasks.ingest.masking.name_index import NameIndex
from mph_tasks.ingest.masking.spelling import normalize_word
from mph_tasks.ingest.masking.usage import WordUsage, may_be_jargon

# Between the parts of one name: `Stone, Bob`, `Ana de la Cruz`, `John F. Doe`.
NAME_SEPARATOR = re.compile(rf"[._-]?|,? (?:(?i:{PARTICLE})[ -]|[A-Z]\.? ){{0,2}}")
CONTRACTION = re.compile(r"['\u2019]t\b|(?<=\w['\u2019](?:ll|re|ve))", re.IGNORECASE)
LOGIT_THRESHOLD = -0.5  # below 0, because a leaked name costs more than a lost word
SMALL_CHAT_SIZE = 20  # participants; in such a chat, any of them can be mentioned at any time


class NameClassifier:
    def __init__(self, index: NameIndex, usage: WordUsage, lexicon: Lexicon) -> None:
        self._pairs = index.pairs
        self._is_small_chat = index.person_count <= SMALL_CHAT_SIZE
        self._usage = usage
        self._lexicon = lexicon

    def find_names(self, text: str, hits: Sequence[Hit], present: Set[str]) -> Iterator[list[Hit]]:
        """Yield the parts of each name. `present` holds the ids of those who take part near `text`."""
        for group in self.group_hits(text, hits):
            decision = len(group) > 1 or self.apply_rules(text, group[0], present)
            if decision is None:
                features = self.extract_features(text, group[0], present)
                decision = compute_logit(name_features.MODEL_NAME, features) > LOGIT_THRESHOLD
            if decision:
                yield group

    def group_hits(self, text: str, hits: Sequence[Hit]) -> list[list[Hit]]:
        """Group adjacent hits that are parts of one name."""
        groups: list[list[Hit]] = []
        for hit in hits:
            if groups and self._extends_group(text, groups[-1], hit):
                groups[-1].append(hit)
            else:
                groups.append([hit])
        return groups

    def apply_rules(self, text: str, hit: Hit, present: Set[str]) -> bool | None:
        """Return whether `hit` refers to a person, or None if the linear model must decide."""
        entry = hit.entry
        is_present = not entry.owners.isdisjoint(present)
        is_weak_match = (
            hit.kind in (HitKind.COMMON_WORD, HitKind.MISSPELT, HitKind.SHORT_FORM)
            or entry.role is FormRole.FRAGMENT
        )
        if (is_weak_match and not (is_present or self._is_small_chat)) or CONTRACTION.match(text, hit.end):
            return False
        if hit.kind is HitKind.MISSPELT or (hit.kind is HitKind.NAME and not may_be_jargon(entry)):
            return True
        is_vocabulary = self._usage.is_vocabulary(entry)
        if hit.kind is HitKind.SHORT_FORM:
            return False if is_vocabulary else None
        word = text[hit.start : hit.end]
        if entry.is_public and not is_present:
            if word.isupper() and len(word) <= 4 and word.isalpha():
                return self._lexicon.get_frequency(normalize_word(word)) < 2  # `NAT` is not `nat`
            if len(word) <= 3 and text.endswith("-", 0, hit.start) and text.startswith("-", hit.end):
                return False  # `virtualbox-ose-modules`
        if hit.kind is HitKind.NAME and not is_vocabulary:
            return True
        context = analyze_context(text, hit.start, hit.end)
        if context.is_date:
            return False
        if is_present and entry.is_public and self._is_addressed_in_channel(text, hit, context):
            return True
        if hit.kind is HitKind.NAME:  # both jargon and a nickname
            return is_present and (context.cue > Cue.NONE or not word.isalpha())
        frequency = self._lexicon.get_frequency(normalize_word(word))
        is_word_handle = hit.kind in (HitKind.WORD, HitKind.COMMON_WORD)
        is_common_handle = is_word_handle and frequency >= COMMON + 0.5 and not is_name(word)
        is_vocabulary_handle = is_vocabulary and (
            entry.role < FormRole.PERSONAL or (entry.is_public and not is_present)
        )
        if is_common_handle or is_vocabulary_handle or (entry.is_public and is_word_handle):
            if self._is_handle_mention(word, hit, context, is_present, is_vocabulary):
                return True
            has_name_capital = word.istitle() and not context.begins_sentence
            is_unclear = has_name_capital or context.next_word in SUBJECTS
            return None if is_unclear and not (entry.is_public or is_common_handle) else False
        return None if is_word_handle else self._apply_personal_name_rules(word, hit, context)

    def extract_features(self, text: str, hit: Hit, present: Set[str]) -> ModelInput:
        if hit.entry.owners.isdisjoint(present):
            presence = "small chat" if self._is_small_chat else "absent"
        else:
            presence = "present"
        context = analyze_context(text, hit.start, hit.end)
        return name_features.extract_name_features(text, hit, context, presence, self._usage, self._lexicon)

    def _extends_group(self, text: str, group: list[Hit], hit: Hit) -> bool:
        last = group[-1]
        rule = self._pairs.get((last.entry.key, hit.entry.key))
        if rule is None or not NAME_SEPARATOR.fullmatch(text, last.end, hit.start):
            return False
        if any(hit.entry is earlier.entry for earlier in group):
            return False
        if all(part.kind is HitKind.NAME or text[part.start].isupper() for part in (last, hit)):
            return True
        # not `mark the green`
        is_adjacent = hit.start - last.end <= 1 or HitKind.NAME in (
            last.kind,
            hit.kind,
        )
        if not is_adjacent or "," in text[last.end : hit.start]:
            return False
        if rule is PairRule.UNLESS_VOCABULARY:
            rarer = min(last.entry, hit.entry, key=lambda entry: self._lexicon.get_frequency(entry.key))
            return not self._usage.is_used_without_owner(rarer)
        return rule is PairRule.ANY_CASE

    def _is_addressed_in_channel(self, text: str, hit: Hit, context: WordContext) -> bool:
        """In a channel, a bare nickname starts or ends a line, or is a bot's argument: `!help | ann`."""
        if text.startswith("!") and text.endswith(("| ", "> "), 0, hit.start):
            return True
        word = text[hit.start : hit.end]
        frequency = self._lexicon.get_frequency(normalize_word(word))
        if context.is_in_code or context.cue is Cue.NOUN or frequency >= 5:
            return False
        if word in hit.entry.spellings and not (word.islower() or word.istitle() or word.isupper()):
            return True  # `FabulouS`
        is_unusual = frequency < COMMON and not self._usage.is_used_as_noun(hit.entry)
        if hit.start == 0:
            starts_clause = context.next_word in SUBJECTS or context.next_word in QUESTION_WORDS
            return is_unusual or starts_clause or hit.entry.role >= FormRole.PERSONAL
        return is_unusual and not text[hit.end :].strip(" ?!.")

    def _is_handle_mention(
        self, word: str, hit: Hit, context: WordContext, is_present: bool, is_vocabulary: bool
    ) -> bool:
        """A handle that is an ordinary word counts only with evidence that it means its owner."""
        frequency = self._lexicon.get_frequency(normalize_word(word))
        is_unusual = frequency < COMMON and not is_vocabulary
        if context.cue is Cue.ADDRESS:
            return is_present or is_unusual
        if context.cue is Cue.PERSON:
            return is_unusual or (is_present and frequency < 5 and normalize_word(word) not in GREETINGS)
        if hit.entry.role is FormRole.FRAGMENT or context.cue is Cue.NOUN or context.is_in_code:
            return False
        if word in hit.entry.spellings and word[0].isupper() and not context.begins_sentence:
            return frequency < COMMON and (is_unusual or not self._usage.is_used_without_owner(hit.entry))
        return is_unusual and (is_present or context.cue is Cue.LIKELY)

    def _apply_personal_name_rules(self, word: str, hit: Hit, context: WordContext) -> bool | None:
        """Decide the clear cases for a given name or surname that is also a word."""
        if context.cue >= Cue.PERSON or (context.cue is Cue.LIKELY and is_given_name(word)):
            return True
        is_very_common = self._lexicon.get_frequency(normalize_word(word)) >= VERY_COMMON
        if word.islower():
            is_predicate = context.previous_word in ("is", "was", "be") and self._lexicon.is_adjective(word)
            return False if is_very_common or is_predicate else None  # `how long`, `it is sunny`
        if not context.begins_sentence or context.is_in_code:
            return None
        if hit.kind is HitKind.MOSTLY_WORD and context.cue <= Cue.NONE:
            is_imperative = context.next_word in ("the", "a", "an", "them")  # `Mark the page`
            if is_very_common or is_imperative or self._usage.has_phrase(hit.entry, context.next_word):
                return False
        is_subject = context.cue > Cue.NONE or context.next_word.endswith("s")  # `Rose looks busy`
        return True if is_subject and is_given_name(word) else None
