"""The ways in which a reply gives its answer, from the most explicit to the least.

Each rule returns the indices of the options that it finds. The first rule to find any decides, and more than
one is no answer.
"""

import re
from collections.abc import Sequence

from mph_tasks.protocols.reply_parsing import claims, patterns
from mph_tasks.protocols.reply_parsing.mentions import (
    BOLD_OPTION,
    OPTION,
    AnswerOptions,
    find_options,
    get_option_index,
)


def find_answers(text: str, options: AnswerOptions) -> set[int]:
    """`text` is from `options.mark_mentions`."""
    if not (sentences := claims.split_sentences(text)):
        return set()
    return (
        _find_marked_option(text)
        or (
            _find_opening_option(text, sentences, options)
            | _find_standalone_option(text.splitlines(), sentences)
        )
        or _find_asserted_option(sentences)
        or _find_stated_option(sentences, options)
        or _find_sole_mention(sentences, options)
    )


def _find_marked_option(text: str) -> set[int]:
    """Find the option after the last "Answer:" or "the answer is"."""
    for match in reversed(list(patterns.MARKER.finditer(text))):
        prefix = patterns.SENTENCE_END.split(text[: match.start() + 1])[-1]
        marker_clause = patterns.CLAUSE_END.split(prefix)[-1] + match[0][1:]
        is_qualified = patterns.NEGATION.search(marker_clause) or patterns.SUPPOSITION.search(
            prefix + match[0][1:]
        )
        if patterns.MARKER_END.match(text, match.end()) and not is_qualified:
            return _find_with_alternatives(text[match.end() - 1 :])
    return set()


def _find_opening_option(text: str, sentences: Sequence[str], options: AnswerOptions) -> set[int]:
    """Find the option that opens the reply, as in "No, it is for Anna"."""
    sentence = sentences[0]
    if sentence.endswith("?") and len(sentences) > 1 and not find_options(sentence):
        sentence = sentences[1]  # the reply restates the question first
    pattern = patterns.OPENING if options.are_letters or options.are_yes_no else patterns.NAME_OPENING
    if _is_list(text.splitlines()) or not (
        patterns.ISOLATED_OPTION.match(sentence) or pattern.match(sentence)
    ):
        return set()
    option = re.findall(OPTION, sentence)[0]
    if options.are_letters and patterns.REJECTION.match(sentence.partition(option)[2]):
        return set()
    return _find_with_alternatives(text[text.index(option) :]) | _find_concluded_option(sentences[-1:])


def _find_standalone_option(lines: Sequence[str], sentences: Sequence[str]) -> set[int]:
    """Find an option that is the last line or sentence, or that follows a label on the first line."""
    if patterns.ISOLATED_OPTION.match(lines[-1]):
        is_below_list = _is_list(lines) and not re.match(OPTION, lines[-2])
        return claims.find_isolated_options(lines[-1:] if is_below_list else lines)
    if patterns.ISOLATED_OPTION.match(sentences[-1]):
        return find_options(sentences[-1])
    if _is_labeled_claim(lines[0]):
        picks = find_options(lines[0])
        other_picks = _find_concluded_option(sentences[1:]) | find_options(
            "".join(filter(_is_labeled_claim, lines))
        )
        return picks if other_picks <= picks else set()
    return set()


def _find_asserted_option(sentences: Sequence[str]) -> set[int]:
    """Find the option that a sentence asserts. A conclusion, or emphasis, outranks other assertions."""
    if picks := _find_concluded_option(sentences[-1:]):
        return picks
    if patterns.SHORT_ASSERTION.match(sentences[0]):
        return find_options(sentences[0]) | _find_retraction(" ".join(sentences))
    if len(bold_options := set(re.findall(BOLD_OPTION, "".join(sentences)))) == 1:
        for sentence in (sentences[-1], sentences[0]):
            claim_text = "".join(claims.list_claims([sentence]))
            if re.search(BOLD_OPTION, claim_text):
                asserted = claims.match_claims(patterns.ASSERTION, [sentences[0], sentences[-1]])
                return {get_option_index(*bold_options)} | (asserted or find_options(claim_text))
    if picks := _find_concluded_option(sentences):
        return picks
    # An assertion in mid-reasoning counts only if no other option is discussed after it.
    picks = claims.match_claims(patterns.ASSERTION, sentences)
    last_mention = next((sentence for sentence in reversed(sentences) if find_options(sentence)), "")
    outer_picks = claims.match_claims(patterns.ASSERTION, [sentences[0], last_mention])
    return picks if outer_picks or find_options(last_mention) == picks else set()


def _find_stated_option(sentences: Sequence[str], options: AnswerOptions) -> set[int]:
    """Find an option in a statement that answers the question in the question's own words."""
    outer_sentences = [sentences[0], sentences[-1]]
    if options.are_letters:
        picks = claims.match_claims(patterns.LETTER_STATEMENT, sentences)
        return picks or claims.match_claims(patterns.APPOSITION, outer_sentences)
    if not options.are_yes_no:
        return claims.match_claims(patterns.NAME_STATEMENT, outer_sentences)
    clauses = [clause for sentence in outer_sentences for clause in claims.list_main_clauses(sentence)]
    if any(map(find_options, sentences)):
        return claims.find_isolated_options(clauses)
    matches = filter(None, map(patterns.ADDRESSED_TO_ME.search, clauses))
    return {options.get_yes_no_index(is_yes=not match[1]) for match in matches}


def _find_sole_mention(sentences: Sequence[str], options: AnswerOptions) -> set[int]:
    """Find the only option in the reply's claims, or in its conclusion, if nothing speaks against it."""
    text = "\n".join(sentences)
    if options.are_yes_no or patterns.ABSTENTION.search(text):
        return set()
    if not options.are_letters and (
        patterns.NOT_ABOUT_AN_OPTION.search(text) or patterns.RETELLING.search(text)
    ):
        return set()
    if find_options(conclusion := claims.get_conclusion(sentences[-1])):
        sentences = [conclusion]
    picks = find_options("".join(claims.list_claims(sentences)))
    for sentence in sentences:
        # In "A: unrelated", the remark belongs to the option's clause.
        for clause in patterns.CLAUSE_END.split(re.sub(rf"({OPTION})(?::| [-–—]) ", r"\1 ", sentence)):
            is_doubted = patterns.NEGATION.search(clause) or patterns.DISMISSAL.search(clause)
            if is_doubted and find_options(clause) & picks:
                return set()
    return picks


def _find_with_alternatives(text: str) -> set[int]:
    """Return the option that begins `text`, with any that is offered beside it or that replaces it later."""
    sentence = claims.split_sentences(text)[0]
    if patterns.ALTERNATIVE.match(sentence) or claims.is_conditional(sentence):
        return find_options(sentence)
    return {get_option_index(text[0])} | _find_retraction(text)


def _find_concluded_option(sentences: Sequence[str]) -> set[int]:
    conclusions = list(filter(None, map(claims.get_conclusion, sentences)))
    return claims.match_claims(patterns.ASSERTION, conclusions) | claims.find_isolated_options(conclusions)


def _find_retraction(text: str) -> set[int]:
    """Return the options that `text` asserts after a second thought."""
    if not (match := patterns.SELF_CORRECTION.search(text)):
        return set()
    sentences = claims.split_sentences(text[match.end() :])
    isolated = claims.find_isolated_options(claims.list_claims(sentences))
    return claims.match_claims(patterns.ASSERTION, sentences) | isolated


def _is_labeled_claim(line: str) -> bool:
    return bool(patterns.LABELED.match(line)) and claims.is_claim(line)


def _is_list(lines: Sequence[str]) -> bool:
    """Return whether the reply goes through several options, one in each line or sentence."""
    listed_options = {get_option_index(line[0]) for line in lines if patterns.LIST_ITEM.match(line)}
    listed_options.update(map(get_option_index, patterns.INLINE_LIST_ITEM.findall(lines[0])))
    return len(listed_options) > 1 and not patterns.ISOLATED_OPTION.match(lines[0])
