"""Infers from the neighbouring words whether a word refers to a person.

The greetings and titles cover several languages. The grammar is English only.
"""

import re
from enum import IntEnum
from typing import NamedTuple

from mph_tasks.ingest.masking.unspaced import has_honorific
from mph_tasks.ingest.masking.word_lists import get_words

CONTEXT_RADIUS = 40  # characters

TITLES = get_words("context", "title")
GREETINGS = get_words("context", "title", "handle_greeting", "greeting")
JOINED_GREETINGS = tuple(get_words("context", "joined_greeting"))
REPORTING_VERBS = get_words("context", "reporting_verb")
DETERMINERS = get_words("context", "determiner")
BEFORE_THING = get_words("context", "before_thing")
BEFORE_PERSON = get_words("context", "before_person")
CONNECTIVES = get_words("context", "connective")
SUBJECTS = get_words("context", "subject")
QUESTION_WORDS = get_words("context", "question_word")
OBJECT_STARTS = get_words("context", "object_start")
PHRASE_BOUNDARIES = get_words("context", "phrase_boundary")
CLAUSE_OPENERS = get_words("context", "clause_opener")
AUXILIARIES = get_words("context", "auxiliary")
IRREGULAR_PAST_VERBS = get_words("context", "irregular_past")
MONTHS = get_words("context", "month")
BEFORE_MONTH = get_words("context", "before_month")
# The keys are parts of features in `weights/names.tsv`. A word belongs to the first class that has it.
WORD_CLASSES = {
    "determiner": DETERMINERS,
    "subject": SUBJECTS,
    "question": QUESTION_WORDS,
    "auxiliary": get_words("context", "auxiliary", "plural_auxiliary"),
    "greeting": GREETINGS,
    "reporting": REPORTING_VERBS,
    "past": IRREGULAR_PAST_VERBS,
    "object": OBJECT_STARTS,
    "thing preposition": BEFORE_THING,
    "person preposition": BEFORE_PERSON,
}

_NEXT_WORD = re.compile(r"([\W_]*)([^\W_]*)")
_PREVIOUS_WORD = re.compile(r"([\W_]*)((?:[^\W_]|['\u2019])*)")  # matches the reversed text
_EMPHASIS = re.compile(r"[*_~]+")  # as in *Will*
_HOME_DIRECTORY = re.compile(r"(?:[/\\](?:home|users)[/\\]+|(?<!\S)~)$", re.IGNORECASE)
_DOCUMENT_NAME = re.compile(
    r"(?![^\W\d_])[\w.-]*\.(?:pdf|docx?|od[tsp]|xlsx?|pptx?|jpe?g|heic|mov|vcf)\b", re.IGNORECASE
)
# These precede a name, although `on` and `too` usually do not: `hang on ann`, `me too bo`, `@cy`.
_VOCATIVE_PREFIX = re.compile(
    r"(?:\b(?:(?:hang|hold|come|go) on|(?:me|you|u) too) |(?<!\S)@)$", re.IGNORECASE
)
_LOG_LINE_PREFIX = re.compile(r"(?:^|\d:\d\d\]? )<[@+ ]?$")  # precedes the speaker of a pasted log line
_COMMAND_OPTION = re.compile(r" -(?:[a-zA-Z]\b(?!')|-[a-z])")
# Precedes a setting's value: `turn the volume up to max`.
_SETTING_PREFIX = re.compile(
    r"\b(?:set|turn|crank|bump|raise|increase)\w{0,4}(?: \w+){0,4} to $", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"[.!?:\"(\[*>-]\W*$")
_CODE_SEPARATORS = ("", ".", "/", "-", "_", "=", "::")


class Cue(IntEnum):
    """The evidence that a word refers to a person. The members' names are keys in `weights/names.tsv`."""

    NOUN = -2  # the bill
    VERB = -1  # mark the build
    NONE = 0
    POSSIBLE = 1  # mark is here
    LIKELY = 2  # lunch with mark
    PERSON = 3  # ask mark about it
    ADDRESS = 4  # mark: look


class WordContext(NamedTuple):
    cue: Cue
    begins_sentence: bool
    is_in_code: bool  # as in `max_value`, `getPrice` or `-al`
    next_word: str  # empty unless exactly one space separates it from the word
    previous_word: str = ""  # likewise
    is_date: bool = False


class _Surroundings(NamedTuple):
    before: str  # the text on either side, without enclosing emphasis marks
    after: str
    previous_word: str  # in lower case
    next_word: str
    gap_before: str  # the characters between the word and those neighbours
    gap_after: str


def analyze_context(text: str, start: int, end: int) -> WordContext:
    """Return the context of the word `text[start:end]`."""
    sides = _extract_surroundings(text, start, end)
    if text[start:end].lower() in MONTHS and _is_date(sides):
        return WordContext(Cue.NOUN, begins_sentence=True, is_in_code=False, next_word="", is_date=True)
    is_in_code = _is_in_code(sides)
    if _requires_person(sides) or has_honorific(text, end):
        cue = Cue.PERSON
    elif _requires_noun(sides):
        cue = Cue.NOUN
    elif (sides.gap_before or not sides.before) and _DOCUMENT_NAME.match(sides.after):
        cue = Cue.LIKELY
    else:
        cue = _infer_grammatical_cue(sides, is_in_code)
    begins_sentence = not sides.previous_word or (
        sides.gap_before.endswith(" ") and bool(_SENTENCE_END.search(sides.gap_before))
    )
    next_word = sides.next_word if sides.gap_after == " " else ""
    previous_word = sides.previous_word if sides.gap_before == " " else ""
    return WordContext(cue, begins_sentence, is_in_code, next_word, previous_word)


def ends_with_greeting(letters: str) -> bool:
    """`letters` are concatenated words, as in a hashtag."""
    return letters.endswith(JOINED_GREETINGS)


def _extract_surroundings(text: str, start: int, end: int) -> _Surroundings:
    before = text[max(start - CONTEXT_RADIUS, 0) : start]
    after = text[end : end + CONTEXT_RADIUS]
    if emphasis := _EMPHASIS.match(after):
        marks = emphasis[0]
        if before.endswith(marks) and not before.removesuffix(marks)[-1:].isalnum():
            before = before.removesuffix(marks)
            after = after.removeprefix(marks)
    reversed_gap, reversed_word = _PREVIOUS_WORD.match(before[::-1]).groups()  # type: ignore[union-attr]
    gap_after, next_word = _NEXT_WORD.match(after).groups()  # type: ignore[union-attr]
    return _Surroundings(
        before, after, reversed_word[::-1].lower(), next_word.lower(), reversed_gap[::-1], gap_after
    )


def _requires_person(sides: _Surroundings) -> bool:
    """The string tests before each `search` only save time."""
    before, after, previous_word, next_word, gap_before, gap_after = sides
    if after.startswith((" and I ", "++ ")) or (not gap_before and ends_with_greeting(previous_word)):
        return True
    if after.startswith(">") and after[1:2] not in ("", "<") and _LOG_LINE_PREFIX.search(before):
        return True
    if gap_before.endswith(("/", "\\", "~")) and _HOME_DIRECTORY.search(before):
        return True
    if gap_after == " " and next_word in OBJECT_STARTS:  # a verb: `go on mark it`
        return False
    may_be_vocative = previous_word in ("on", "too") or gap_before.endswith("@")
    return may_be_vocative and bool(_VOCATIVE_PREFIX.search(before))


def _requires_noun(sides: _Surroundings) -> bool:
    return bool(
        sides.before.lower() in ("this ", "that ")
        or _COMMAND_OPTION.match(sides.after)
        or (sides.previous_word == "to" and _SETTING_PREFIX.search(sides.before))
    )


def _is_date(sides: _Surroundings) -> bool:
    if sides.gap_before == " " and (sides.previous_word in BEFORE_MONTH or sides.previous_word[:1].isdigit()):
        return True
    return sides.gap_after == " " and sides.next_word[:1].isdigit()


def _is_in_code(sides: _Surroundings) -> bool:
    return bool(
        (sides.previous_word and sides.gap_before in _CODE_SEPARATORS)
        or (sides.next_word and sides.gap_after in _CODE_SEPARATORS)
        or sides.gap_before.endswith(("-", "<", "`", "$", "/"))
        or sides.gap_after.startswith(("(", "=", " =", "`"))
    )


def _infer_grammatical_cue(sides: _Surroundings, is_in_code: bool) -> Cue:
    before, _, previous_word, next_word, gap_before, gap_after = sides
    adjacent_previous = previous_word if gap_before == " " else ""
    adjacent_next = next_word if gap_after == " " else ""
    if adjacent_previous in DETERMINERS:
        return Cue.NOUN
    if is_in_code:
        return Cue.NONE
    if not before and gap_after.startswith((": ", ", ", "; ", "> ")):
        return Cue.ADDRESS if gap_after[0] in ":>" else Cue.PERSON
    ends_phrase = not adjacent_next or adjacent_next in PHRASE_BOUNDARIES
    is_greeted = previous_word in (TITLES if gap_before == ". " else GREETINGS) and len(gap_before) <= 2
    if is_greeted and ends_phrase:
        return Cue.PERSON
    if adjacent_next in REPORTING_VERBS:
        words = before.lower().split()
        is_in_noun_phrase = len(words) > 1 and words[-2] in DETERMINERS  # `the login page says`
        return Cue.POSSIBLE if is_in_noun_phrase else Cue.PERSON
    is_possessive = gap_after in ("'", "\u2019") and next_word == "s"
    if adjacent_previous in BEFORE_THING and not is_possessive:
        return Cue.NOUN
    begins_clause = not adjacent_previous or adjacent_previous in CLAUSE_OPENERS
    if (
        is_possessive
        or (begins_clause and _is_past_tense(adjacent_next))
        or (adjacent_previous in BEFORE_PERSON and ends_phrase)
    ):
        return Cue.LIKELY
    ends_question = bool(previous_word) and gap_before == ", " and gap_after.startswith("?")
    if (
        is_greeted
        or ends_question
        or (begins_clause and adjacent_next in AUXILIARIES)
        or (adjacent_previous in CONNECTIVES and ends_phrase)
    ):
        return Cue.POSSIBLE
    return Cue.VERB if adjacent_next in SUBJECTS or adjacent_next in OBJECT_STARTS else Cue.NONE


def _is_past_tense(word: str) -> bool:
    return word in IRREGULAR_PAST_VERBS or (len(word) > 4 and word.endswith("ed") and word[-3] != "e")
