"""Features for the classifier that decides whether an ambiguous word refers to a participant.

Each feature string is a key in `weights/names.tsv`.
"""

import re
from collections.abc import Iterator

from mph_tasks.ingest.masking.context import DETERMINERS, WORD_CLASSES, WordContext
from mph_tasks.ingest.masking.hits import Hit
from mph_tasks.ingest.masking.lexicon import COMMON, RARE, Lexicon, is_given_name, is_name
from mph_tasks.ingest.masking.linear_model import ModelInput
from mph_tasks.ingest.masking.spelling import normalize_word
from mph_tasks.ingest.masking.usage import WordUsage

MODEL_NAME = "names"
CONTEXT_RADIUS = 60  # characters
FUNCTION_WORD_FREQUENCY = 5.6
NOUN_PHRASE_STARTS = DETERMINERS | {"this", "that"}
TOKEN = re.compile(r"[^\W_]+(?:['\u2019][^\W_]+)?|['\u2019]s\b|([^\w\s])\1*")


def extract_name_features(
    text: str, hit: Hit, context: WordContext, presence: str, usage: WordUsage, lexicon: Lexicon
) -> ModelInput:
    """`presence` says whether the name's owner takes part near `text`."""
    spelling = text[hit.start : hit.end]
    word = normalize_word(spelling)
    kind = f"{hit.kind.name} {hit.entry.relation}".strip()
    name_list = _classify_name(word)
    frequency = lexicon.get_frequency(word)
    word_features = [
        f"kind={kind}",
        f"kind={kind}, name list={name_list}",
        f"role={hit.entry.role.name}",
        f"frequency={int(2 * frequency) / 2}",
        f"frequency={int(frequency)}, dictionary={lexicon.is_word(word)}, name list={name_list}",
        f"length={min(len(word), 5)}",
        f"cue={context.cue.name}",
        f"presence={presence}",
        f"code={context.is_in_code}",
        f"message has capitals={text[:1].isupper()}",
        f"chat uses it as a word={usage.is_vocabulary(hit.entry)}",
        f"chat uses it as a name={usage.is_used_as_name(hit.entry)}",
    ]
    before = [match[0] for match in TOKEN.finditer(text, max(hit.start - CONTEXT_RADIUS, 0), hit.start)][-4:]
    after = [match[0] for match in TOKEN.finditer(text, hit.end, hit.end + CONTEXT_RADIUS)][:2]
    inflected_frequency = max(
        lexicon.get_frequency(word.removesuffix("e") + suffix) for suffix in ("ed", "ing")
    )
    if inflected_frequency >= max(frequency - 1.2, RARE):
        word_features.append(f"verb, next class={_classify_token(after[0], lexicon) if after else '$'}")
    context_features = [
        *_describe_structure(before, after, lexicon),
        *_describe_words(before, after, lexicon),
    ]
    return ModelInput((_classify_case(spelling, context),), {*word_features, *context_features})


def _classify_case(spelling: str, context: WordContext) -> str:
    if spelling.istitle():
        return "initial" if context.begins_sentence else "title"
    return "upper" if spelling.isupper() else "lower"


def _classify_name(word: str) -> str:
    if is_given_name(word):
        return "given"
    return "family" if is_name(word) else "none"


def _describe_structure(before: list[str], after: list[str], lexicon: Lexicon) -> Iterator[str]:
    previous_class = _classify_token(before[-1], lexicon) if before else "^"
    next_class = _classify_token(after[0], lexicon) if after else "$"
    yield f"previous class={previous_class}"
    yield f"next class={next_class}"
    yield f"classes={previous_class} _ {next_class}"
    if len(before) > 1 and before[-1].istitle() and before[-2].isalnum():
        yield "previous is capitalised"
    if after and after[0].istitle() and len(after[0]) > 1:
        yield "next is capitalised"
    for token in reversed(before):  # `the green carol book`
        if token.lower() in NOUN_PHRASE_STARTS:
            yield "in noun phrase"
        if _classify_token(token, lexicon) not in ("word", "rare", "-ed", "-ing", "number"):
            break


def _describe_words(before: list[str], after: list[str], lexicon: Lexicon) -> Iterator[str]:
    def generalize_token(token: str) -> str:
        word = _normalize_token(token)
        return (
            word
            if word[0].isalpha() and lexicon.get_frequency(word) >= COMMON - 0.5
            else _classify_token(token, lexicon)
        )

    left = ["^", "^", *map(generalize_token, before)]
    right = [*map(generalize_token, after), "$", "$"]
    yield f"previous={left[-1]}"
    yield f"previous two={left[-2]} {left[-1]}"
    yield f"next={right[0]}"
    yield f"next two={right[0]} {right[1]}"
    yield f"second next={right[1]}"
    yield f"both={left[-1]} _ {right[0]}"
    yield from (f"earlier={word}" for word in left[2:-1])


def _normalize_token(token: str) -> str:
    """The result is never empty, although `normalize_word` removes a lone tatweel or combining dot."""
    return (normalize_word(token) or token).replace("\u2019", "'")


def _classify_token(token: str, lexicon: Lexicon) -> str:
    """Return a rough part of speech."""
    word = _normalize_token(token)
    if word == "'s":
        return word
    if word[0] in ".,:?!/-(":
        return word[0]
    if not word[0].isalpha():
        return "number" if word[0].isdigit() else "symbol"
    base = word.partition("'")[0]
    for name, members in WORD_CLASSES.items():
        if base in members:
            return name
    frequency = lexicon.get_frequency(word)
    if frequency >= FUNCTION_WORD_FREQUENCY:
        return "function"
    if frequency < 2.5:
        return "rare"
    return next((f"-{suffix}" for suffix in ("ed", "ing", "s") if word.endswith(suffix)), "word")
