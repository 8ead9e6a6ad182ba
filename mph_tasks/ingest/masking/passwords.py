"""Finds passwords and numeric codes in sentences, with a linear classifier over their shape and context.

Each feature string is a key in `weights/passwords.tsv`.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from statistics import median
from typing import NamedTuple

from mph_tasks.ingest.masking.linear_model import ModelInput, compute_logit
from mph_tasks.ingest.masking.password_candidates import (
    PREDICATE_SUFFIX,
    TOPIC_CLASSES,
    PasswordToken,
    PasswordTokenizer,
    ValueShape,
    is_distinctive,
)

MODEL_NAME = "passwords"
CONTEXT_RADIUS = 20  # tokens on either side of a candidate
MAX_LABEL_DISTANCE = 7  # tokens between a label and its copula
MAX_PHRASE_LENGTH = 24  # words
MAX_CLAUSE_LENGTH = 7  # words
MAX_ANSWER_LENGTH = 4  # words of a message in which a dictionary word needs no label
UNUSUAL_FREQUENCY = 3.8
FUNCTION_WORD_FREQUENCY = 5.8
QUOTES = frozenset("\"'`\u201c\u201d")
WORD_LABEL_CLASSES = frozenset({"password", "key"})  # their value can consist of letters
VERB_CLASSES = frozenset({"copula", "filler", "link"})
LINK_CLASSES = VERB_CLASSES | TOPIC_CLASSES
CONTEXT_CLASSES = TOPIC_CLASSES | {"access", "attempt", "spacing"}
NOUN_CLASSES = TOPIC_CLASSES | {"identifier"}
BEFORE_TRAILING_LABEL = (["as", "the"], ["is", "the"], ["as", "your"])
MIXED = "mixed"
VALUE_KINDS = {
    ValueShape.NUMBER: "digits",
    ValueShape.WORD: "letters",
    ValueShape.COMPOUND: "letters",
    ValueShape.PHRASE: "letters",
}


class SecretTopic(NamedTuple):
    """The latest earlier message that mentions a password, key, code or lock."""

    distance: int  # in messages, from 1
    word_classes: frozenset[str]
    is_question: bool


class PasswordCandidate(NamedTuple):
    value: str  # of its first token
    first_index: int
    end_index: int
    model_input: ModelInput
    is_certain: bool  # letters with digits that are assigned to a password label

    def is_password(self) -> bool:
        return self.is_certain or compute_logit(MODEL_NAME, self.model_input) > 0


class Sentence:
    """A message's tokens."""

    def __init__(self, text: str, pieces: list[str], tokenizer: PasswordTokenizer) -> None:
        """`pieces` is `text`, split at its spaces."""
        self._text = text
        self._tokenizer = tokenizer
        self._tokens = tokenizer.split_text(text, pieces)
        self._classes = [token.word_class for token in self._tokens]
        if "qualifier" in self._classes:
            self._reclassify_qualified_nouns()
        self.topic_classes = TOPIC_CLASSES.intersection(self._classes)

    def find_candidates(self, topic: SecretTopic | None) -> Iterator[PasswordCandidate]:
        has_topic = bool(topic or self.topic_classes)
        has_context = has_topic or not CONTEXT_CLASSES.isdisjoint(self._classes)
        word_starts = self._find_word_starts() if has_context else set()
        for index, token in enumerate(self._tokens):
            if not token.shape or not (token.is_out_of_vocabulary or index in word_starts):
                continue
            if token.value in self._tokenizer.vocabulary:
                is_candidate = bool(self._find_label(index))
            else:
                is_candidate = has_context or is_distinctive(token.value)
            if is_candidate:
                value_features = self._tokenizer.describe_value(token.value)
                end = self._find_group_end(index)
                yield self._create_candidate(index, end, token.shape, value_features, topic)
        if not has_topic:
            return
        for index in sorted(word_starts):
            for end, kind in self._find_phrases(index).items():
                value_features = _describe_phrase(self._tokens[index:end], kind)
                yield self._create_candidate(index, end, ValueShape.PHRASE, value_features, topic)

    def get_span(self, candidate: PasswordCandidate) -> tuple[int, int]:
        last_index = candidate.end_index - 1
        end = self._offsets[last_index] + len(self._tokens[last_index].value)
        return self._offsets[candidate.first_index], end

    @cached_property
    def _offsets(self) -> list[int]:
        """The position of each token's value in the text."""
        offsets = []
        position = 0
        for token in self._tokens:
            spelling = token.prefix + token.value + token.suffix
            position = self._text.index(spelling, position)
            offsets.append(position + len(token.prefix))
            position += len(spelling)
        return offsets

    def _reclassify_qualified_nouns(self) -> None:
        """The nouns in `error code` and `primary key` are not labels of secrets."""
        for index in range(1, len(self._tokens)):
            is_qualified = self._classes[index - 1] == "qualifier" and not self._tokens[index - 1].suffix
            if is_qualified and self._classes[index] in ("code", "key"):
                self._classes[index] = "identifier"

    def _find_word_starts(self) -> set[int]:
        """Return the indexes at which a password of dictionary words can start. Most words cannot."""
        is_short = len(self._tokens) <= MAX_ANSWER_LENGTH
        if not (is_short or self.topic_classes):
            return set()
        indexes = set()
        follows_label = False
        for index, token in enumerate(self._tokens):
            if self._classes[index] in TOPIC_CLASSES:
                follows_label = True
            elif (
                (token.shape or token.word_class == "numeral")
                and token.value[0].isalpha()
                and self._is_value_position(index)
                and (self._is_marked_word(index, is_short) or (follows_label and self._has_word_label(index)))
            ):
                indexes.add(index)
        return indexes

    def _is_marked_word(self, index: int, is_short_message: bool) -> bool:
        """Return whether the word is quoted, in capitals, a numeral, or unusual and at a clause's end."""
        token = self._tokens[index]
        if token.prefix or token.value.isupper() or token.word_class == "numeral":
            return True
        ends_clause = bool(token.suffix) or index == len(self._tokens) - 1
        return token.frequency < UNUSUAL_FREQUENCY and (is_short_message or ends_clause)

    def _has_word_label(self, index: int) -> bool:
        label = self._find_label(index)
        return label.startswith("password") or label in ("key direct", "code direct")

    def _is_value_position(self, index: int) -> bool:
        """Return whether the token follows punctuation, a label, or a word such as `is` or `try`."""
        if index == 0 or self._tokens[index].prefix:
            return True
        previous = self._tokens[index - 1]
        follows_punctuation = bool(previous.suffix) or not previous.value[-1:].isalnum()
        return follows_punctuation or self._classes[index - 1] in LINK_CLASSES

    def _find_label(self, index: int) -> str:
        """Return the label's class and position in `LABEL [for the wifi] is [still] VALUE`, or ""."""
        if not self.topic_classes:
            return ""
        if [token.word for token in self._tokens[index + 1 : index + 3]] in BEFORE_TRAILING_LABEL:
            label_class = next(filter(TOPIC_CLASSES.__contains__, self._classes[index + 3 : index + 5]), "")
            if label_class:
                return f"{label_class} direct"  # `use VALUE as the password`
        end = index
        while end > max(index - 4, 0) and self._classes[end - 1] in ("copula", "filler"):
            end -= 1
        has_copula = "copula" in self._classes[end:index] or (end > 0 and ":" in self._tokens[end - 1].suffix)
        labels = []
        for label_index in reversed(range(max(end - (MAX_LABEL_DISTANCE if has_copula else 1), 0), end)):
            if self._tokens[label_index].suffix.strip(":=\"'"):
                break
            if self._classes[label_index] in TOPIC_CLASSES:
                position = "direct" if label_index == end - 1 else "distant"
                labels.append(f"{self._classes[label_index]} {position if has_copula else 'bare'}")
        # The nearest label counts, but a password label outranks `wifi` or `door`.
        return min(labels, key=lambda label: not label.startswith("password"), default="")

    def _find_group_end(self, index: int) -> int:
        """Return the index after a key in groups of equal length, such as `4mQp 9vXa Lr2B`."""
        length = len(self._tokens[index].value)
        groups = takewhile(
            lambda token: (
                len(token.value) == length
                and token.shape not in (None, ValueShape.WORD)
                and token.value.isalnum()
            ),
            self._get_clause(index),
        )
        group_count = len(list(groups))
        return index + (group_count if group_count >= 3 else 1)

    def _get_clause(self, index: int) -> Iterator[PasswordToken]:
        """Yield the tokens from `index` up to the next punctuation."""
        for token in self._tokens[index : index + MAX_PHRASE_LENGTH]:
            yield token
            if token.suffix:
                return

    def _find_phrases(self, index: int) -> dict[int, str]:
        """Map the end index of each possible value of several words, from `index` on, to its kind."""
        if any(map(str.isdigit, self._tokens[index].value)):
            return {}
        lengths = {"numerals": len(list(takewhile(_is_numeral, self._get_clause(index))))}
        if self._tokens[index].prefix[-1:] in QUOTES:
            clause = list(self._get_clause(index))
            lengths["quotation"] = len(clause) if clause[-1].suffix.strip(".,?")[:1] in QUOTES else 0
        elif not self.topic_classes.isdisjoint(WORD_LABEL_CLASSES):
            lengths["words"] = len(list(takewhile(_is_content_word, self._get_clause(index))))
            if lengths["words"] and self._find_label(index):
                clause_length = len(list(self._get_clause(index)))
                lengths["clause"] = clause_length if clause_length <= MAX_CLAUSE_LENGTH else 0
        return {index + length: kind for kind, length in reversed(lengths.items()) if length > 1}

    def _create_candidate(
        self, index: int, end: int, shape: ValueShape, value_features: list[str], topic: SecretTopic | None
    ) -> PasswordCandidate:
        label = self._find_label(index)
        features = {
            f"label={label}",
            *value_features,
            *_describe_topic(topic),
            *self._describe_context(index, end),
        }
        value_kind = VALUE_KINDS.get(shape, MIXED)
        is_certain = value_kind == MIXED and label in ("password direct", "password distant")
        return PasswordCandidate(
            self._tokens[index].value, index, end, ModelInput((value_kind, shape.name), features), is_certain
        )

    def _describe_context(self, index: int, end: int) -> list[str]:
        start = max(index - CONTEXT_RADIUS, 0)
        before = self._tokens[start:index]
        after = self._tokens[end : end + CONTEXT_RADIUS]
        classes_before = self._classes[start:index]
        classes_after = self._classes[end : end + CONTEXT_RADIUS]
        previous_class = classes_before[-1] if before else "^"
        position = "position=value" if self._is_value_position(index) else "position=modifier"
        suffix = self._tokens[end - 1].suffix[:1]
        ends_clause = bool(suffix) or not after
        previous_words = ["^", "^", *(token.feature for token in before[-2:])]
        previous_suffix = before[-1].suffix[-1:] if before else ""
        classes_before.reverse()
        features = [
            position,
            f"{position}, ends clause={ends_clause}",
            f"previous class={previous_class}",
            f"previous={previous_suffix or previous_words[-1]}",
            f"previous two={previous_words[-2]} {previous_words[-1]}{previous_suffix}",
            f"next={suffix or (after[0].feature if after else '$')}",
            f"prefix={self._tokens[index].prefix[-1:]}",
            f"nearest noun={next(filter(NOUN_CLASSES.__contains__, classes_before), '')}",
            f"subject class={next((name for name in classes_before if name not in VERB_CLASSES), '^')}",
            *[f"word={token.feature}" for token in before + after],
        ]
        for word_class in CONTEXT_CLASSES.intersection(classes_before + classes_after) or ["none"]:
            features += [f"message has {word_class}", f"message has {word_class}, {position}"]
        if not ends_clause:
            features.append(
                f"next class={classes_after[0] or ('content' if after[0].frequency < 5.3 else 'function')}"
            )
        return features


def _is_numeral(token: PasswordToken) -> bool:
    return token.word_class == "numeral" or token.word == "one"


def _is_content_word(token: PasswordToken) -> bool:
    if not token.word.isalnum() or token.word_class in ("filler", "predicate", "link", *TOPIC_CLASSES):
        return False
    return not token.word.isalpha() or token.frequency <= FUNCTION_WORD_FREQUENCY


def _describe_phrase(tokens: list[PasswordToken], kind: str) -> list[str]:
    frequencies = [token.frequency for token in tokens]
    function_word_count = sum(frequency > FUNCTION_WORD_FREQUENCY for frequency in frequencies)
    return [
        kind,
        f"{kind} of {min(len(tokens), 5)}",
        f"function words={min(function_word_count, 3)}",
        f"first frequency={int(frequencies[0])}",
        f"median frequency={int(2 * median(frequencies)) / 2}",
        f"starts with predicate={bool(PREDICATE_SUFFIX.fullmatch(tokens[0].word))}",
        f"has listed word={any(token.word_class not in ('', 'numeral') for token in tokens)}",
    ]


def _describe_topic(topic: SecretTopic | None) -> list[str]:
    if topic is None:
        return ["no topic"]
    position = f"topic distance={topic.distance}, question={topic.is_question}"
    return [position, *(f"topic={word_class}" for word_class in topic.word_classes)]
