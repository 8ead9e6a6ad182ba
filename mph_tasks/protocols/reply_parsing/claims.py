"""Splits a reply into claims: main clauses that are not negated, not questions, and not left open."""

import re
from collections.abc import Iterable

from mph_tasks.protocols.reply_parsing import patterns
from mph_tasks.protocols.reply_parsing.mentions import BOLD_OPTION, find_options, get_option_index


def split_sentences(text: str) -> list[str]:
    return [sentence for part in patterns.SENTENCE_END.split(text) if (sentence := part.strip())]


def list_main_clauses(sentence: str) -> list[str]:
    """Return none for a question, or for a sentence that leaves the choice open."""
    if sentence.endswith("?") or is_undecided(sentence):
        return []
    clauses = map(str.strip, patterns.CLAUSE_END.split(sentence))
    return [clause for clause in clauses if clause and not patterns.SUBORDINATE_CLAUSE.match(clause)]


def list_claims(sentences: Iterable[str]) -> list[str]:
    return [clause for sentence in sentences for clause in list_main_clauses(sentence) if is_claim(clause)]


def is_claim(clause: str) -> bool:
    return not (patterns.NEGATION.search(clause) or patterns.RETELLING.search(clause))


def match_claims(pattern: re.Pattern[str], sentences: Iterable[str]) -> set[int]:
    """Return the options that `pattern` captures. Of two in one match, an emphasized one wins."""
    picks = set[int]()
    for claim in list_claims(sentences):
        for match in pattern.finditer(claim):
            options = "".join(filter(None, match.groups()))
            picks.update(map(get_option_index, re.findall(BOLD_OPTION, options) or options))
    return picks


def find_isolated_options(texts: Iterable[str]) -> set[int]:
    """Return the option of each text that holds nothing else."""
    return find_options("".join(filter(patterns.ISOLATED_OPTION.match, texts)))


def get_conclusion(sentence: str) -> str:
    """Return the part of `sentence` from its last "so" or "therefore" on, or else an empty string."""
    cues = list(patterns.CONCLUSION.finditer(sentence))
    return sentence[cues[-1].start() :] if cues and not is_undecided(sentence) else ""


def is_undecided(sentence: str) -> bool:
    statement = patterns.EXPLANATION_START.split(patterns.PREAMBLE.sub("", sentence))[0]
    alternative = patterns.ALTERNATIVE.search(statement)
    if alternative and not patterns.NEGATION.search(statement[: alternative.start()]):
        return True
    return bool(patterns.UNDECIDED.search(statement) or is_conditional(sentence))


def is_conditional(sentence: str) -> bool:
    return bool(patterns.CONDITION.search(sentence)) and len(find_options(sentence)) > 1
