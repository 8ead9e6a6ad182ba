"""Masks the names that reveal which model wrote a reply, and changes nothing else in it."""

import re
from collections.abc import Iterable

from wordfreq import zipf_frequency

MASK = "[NAME]"
# From this Zipf frequency on, a name such as `llama` or `google` is also an English word.
MIN_COMMON_WORD_FREQUENCY = 2.0
# From this one on, a word such as `out` or `tiny` is too frequent to be taken for a name in lower case.
MIN_FREQUENT_WORD_FREQUENCY = 4.0
# A model's name may omit its developer, and in lower case nothing else marks a developer's name.
DEVELOPER_NAMES = frozenset({
    "ai2", "alibaba", "allen ai", "amazon", "anthropic", "apple", "baidu", "cohere", "databricks", "deepmind",
    "deepseek", "eleutherai", "facebook", "google", "hugging face", "huggingface", "ibm", "meta", "microsoft",
    "mistral ai", "moonshot", "nvidia", "open ai", "openai", "tencent", "tii", "xai", "zhipu",
})  # fmt: skip

# Fragments of case-insensitive patterns.
VERSION_SUFFIX = r"(?:[-. ]?\d(?:[\w.]*\w)?)?(?:-(?-i:[A-Z\d])(?:[\w.]*\w)?)*(?![\w-])"
PROPER_NOUN = r"(?-i:(?!I\b)[A-Z]\w*(?:[.-]\w+)*(?: (?!I\b)[A-Z\d]\w*(?:[.-]\w+)*)*)"
I_AM = r"\bI(?: am|['\u2019]?m)"
I_WAS = r"\bI(?: was| have been|['\u2019]ve been)"
MY_NAME_IS = r"\bmy name(?: is|['\u2019]?s)"
AI_NOUN = r"(?:[\w-]+,? ){0,4}?(?:AI|LLM|assistant|chatbot|language model)\b"
AI_NOUN_PHRASE = rf"an? {AI_NOUN}"
CREATION_VERB = r"(?:made|created|built|developed|trained|designed|tuned|released)"
ORGANIZATION_PREFIX = r"(?:(?:the team|a team|researchers) at |the )?"
ORGANIZATION_SUFFIX = r"(?: (?:ai|cloud|deepmind|labs?|platforms|research)\b)*"
POSSESSIVE = r"['\u2019]s"
CLAUSE_END = r"\s*(?:[,.!?;:)]|$)"
ATTRIBUTION = rf",? (?:(?:from|by|{CREATION_VERB} (?:by|at))\b|{AI_NOUN_PHRASE})"
BASED_ON = r"(?:(?:based|built) on|powered by|a version of)"

SELF_DESCRIPTION_PATTERN = re.compile(
    rf"(?:{I_AM}|\bas)(?: just| only)? {AI_NOUN_PHRASE}|(?:{I_AM}|{I_WAS}) {CREATION_VERB}\b"
    rf"|(?:{I_AM}|{MY_NAME_IS}|\bcall me|\bas)(?: called| named| an?| {BASED_ON})? {re.escape(MASK)}"
    rf"|(?:\bthis is {re.escape(MASK)}|{re.escape(MASK)} here)(?={ATTRIBUTION})",
    re.IGNORECASE,
)
SENTENCE_END_PATTERN = re.compile(r"[.!?](?:\s|$)|$")


class ModelNameMasker:
    """Masks the words of `model_names`, and any name that a reply claims as its own or its developer's."""

    def __init__(self, model_names: Iterable[str]) -> None:
        words = {word for model_name in model_names for word in _extract_name_words(model_name)}
        distinctive_name = _join_alternatives(filter(_is_distinctive, words)) + VERSION_SUFFIX
        name = _join_alternatives(word.rstrip("0123456789") for word in words) + VERSION_SUFFIX
        capitalized_name = rf"(?-i:(?=[A-Z])){name}"
        developer = rf"{_join_alternatives(DEVELOPER_NAMES)}(?![\w-]){ORGANIZATION_SUFFIX}"
        full_name, unambiguous_name = _build_full_name_patterns(words, name, developer)
        self._distinctive_name_pattern = _compile_name_pattern(r"\b", distinctive_name)
        self._introduction_patterns = [
            # These match lower case too, so the context must show that a word is a name.
            _compile_name_pattern(rf"{MY_NAME_IS} ", rf"{PROPER_NOUN}|{full_name}|{name}"),
            _compile_name_pattern(rf"(?:{I_AM}(?: called| named| {BASED_ON})?|\bcall me) ", unambiguous_name),
            _compile_name_pattern(rf"{I_AM} an? ", rf"{full_name}(?= (?:language )?(?:model|AI|LLM)\b)"),
            _compile_name_pattern(rf"{I_AM} ", rf"{developer}(?:(?<= AI)|(?={POSSESSIVE} {AI_NOUN}))"),
            _compile_name_pattern(r"\bas ", rf"{full_name}(?=,? I\b)"),
            _compile_name_pattern(r"\bthis is ", rf"{full_name}(?={ATTRIBUTION})"),
            _compile_name_pattern(r"^|[,.!?] ", rf"{full_name}(?= here(?:{CLAUSE_END}|{ATTRIBUTION}))"),
            _compile_name_pattern(r"\b", rf"{developer}(?= {CREATION_VERB} me{CLAUSE_END})"),
            # In these, a capital letter is part of the evidence.
            _compile_name_pattern(
                rf"(?:{I_AM}(?: called| named)?|\bcall me) ", rf"{capitalized_name}(?: {capitalized_name})*"
            ),
            _compile_name_pattern(rf"{I_AM} ", rf"{PROPER_NOUN}(?=, {AI_NOUN_PHRASE})"),
            _compile_name_pattern(r"\bas ", rf"{capitalized_name}(?=,? I\b)"),
        ]
        # These apply only inside a self-description.
        self._description_patterns = [
            _compile_name_pattern(
                rf"\b(?:{CREATION_VERB} (?:by|at)|from|named|called) {ORGANIZATION_PREFIX}",
                rf"{PROPER_NOUN}|{full_name}|{developer}|{name}",
            ),
            _compile_name_pattern(
                rf"\bby {ORGANIZATION_PREFIX}|\(", rf"(?={developer})(?:{PROPER_NOUN}|{developer})"
            ),
            _compile_name_pattern(rf"\b{BASED_ON} ", full_name),
            _compile_name_pattern(r"\b", capitalized_name),
        ]

    def mask_reply(self, reply: str, chat_text: str) -> str:
        """A name that occurs in `chat_text` is masked only where `reply` claims it."""

        def mask_unless_in_chat(match: re.Match[str]) -> str:
            return match[0] if re.search(rf"\b{re.escape(match[0])}\b", chat_text, re.IGNORECASE) else MASK

        for pattern in self._introduction_patterns:
            reply = pattern.sub(rf"\1{MASK}", reply)
        return self._mask_self_descriptions(self._distinctive_name_pattern.sub(mask_unless_in_chat, reply))

    def _mask_self_descriptions(self, text: str) -> str:
        """A self-description extends from a match of SELF_DESCRIPTION_PATTERN to the end of its sentence."""
        match = SELF_DESCRIPTION_PATTERN.search(text)
        if not match:
            return text
        end = next(SENTENCE_END_PATTERN.finditer(text, match.end())).end()
        description = text[match.start() : end]
        for pattern in self._description_patterns:
            description = pattern.sub(rf"\1{MASK}", description)
        return text[: match.start()] + description + self._mask_self_descriptions(text[end:])


def _extract_name_words(model_name: str) -> set[str]:
    """For `HuggingFaceTB/SmolLM2-135M`, return HuggingFaceTB, HuggingFace, SmolLM2 and SmolLM."""
    owner_and_name = " ".join(model_name.rstrip("/").split("/")[-2:])
    words = set(re.findall(r"(?<![A-Za-z\d])[A-Za-z]{3,}\d*", owner_and_name))
    words |= {word.rstrip("0123456789") for word in words}
    return words | {
        match[1] for word in words if (match := re.fullmatch(r"(.+[a-z][A-Z][a-z]+)[A-Z]+", word))
    }


def _build_full_name_patterns(words: set[str], name: str, developer: str) -> tuple[str, str]:
    """Return two patterns for a model's full name, such as `meta's llama 3.2 1b instruct`.

    The second also requires a version number, or a position in which an ordinary word is unlikely.
    """
    family = _join_alternatives(
        word
        for word in words
        if word.isalpha()
        and word.lower() not in DEVELOPER_NAMES
        and zipf_frequency(word, "en") < MIN_FREQUENT_WORD_FREQUENCY
    )
    prefix = rf"(?:(?:{developer}(?:{POSSESSIVE})? |{_join_alternatives(DEVELOPER_NAMES)}-))?{family}"
    suffix = rf"(?:[-. ]?\d(?:[\w.]*\w)?)?(?:-\w(?:[\w.]*\w)?| \d[\d.]*[bm]\b| {name})*+(?![\w-])"
    # A hyphenated compound without a version number, such as `opt-in`, is an ordinary word.
    full_name = rf"{prefix}(?!-[a-z]){suffix}"
    name_end = rf"{CLAUSE_END}|{ATTRIBUTION}| (?:and|but|here)\b"
    return full_name, rf"{prefix}(?=[- ]?\d){suffix}|{full_name}(?={name_end})"


def _is_distinctive(word: str) -> bool:
    """Return whether `word` has a digit, is in camel case, or is rare in English."""
    if re.search(r"\d|[a-z][A-Z]", word):
        return True
    return len(word) > 3 and zipf_frequency(word, "en") < MIN_COMMON_WORD_FREQUENCY


def _join_alternatives(words: Iterable[str]) -> str:
    """Return a pattern that matches any of `words`. `HuggingFace` also matches `Hugging Face`."""
    longest_first = sorted(set(words), key=lambda word: (-len(word), word))
    alternatives = "|".join(re.sub("(?<=[a-z])(?=[A-Z])", " ?", word) for word in longest_first)
    return f"(?:{alternatives})" if alternatives else "(?:(?!))"


def _compile_name_pattern(prefix: str, name: str) -> re.Pattern[str]:
    """Group 1 captures `prefix`. A name after `[` is a speaker tag or a mask, and does not match."""
    return re.compile(rf"({prefix})(?<!\[)(?:{name})", re.IGNORECASE)
