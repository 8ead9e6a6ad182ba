"""Collects the secrets of a whole chat, so that each is masked at every occurrence."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, filterfalse

from mph_tasks.ingest.masking import addresses, links, numbers, secrets
from mph_tasks.ingest.masking.lexicon import Lexicon
from mph_tasks.ingest.masking.links import SECRET
from mph_tasks.ingest.masking.occurrences import find_occurrences, find_texts
from mph_tasks.ingest.masking.password_candidates import (
    TOPIC_CLASSES,
    PasswordTokenizer,
    ValueShape,
    classify_shape,
    is_distinctive,
)
from mph_tasks.ingest.masking.passwords import MAX_ANSWER_LENGTH, SecretTopic, Sentence
from mph_tasks.ingest.name_matching import Span, fold_case

MAX_TOPIC_DISTANCE = 3  # messages
# A guessable value with more undetected occurrences than this is part of the chat's vocabulary.
MAX_UNDETECTED_COUNT = 10
MAX_REJECTION_COUNT = 20
MAX_CACHED_PIECES = 300_000


class SecretCollector:
    def __init__(self, lexicon: Lexicon, is_listed_name: Callable[[str], bool]) -> None:
        """`is_listed_name` returns whether a value is a participant's name or handle, and so not a secret."""
        self._lexicon = lexicon
        self._tokenizer = PasswordTokenizer(lexicon, is_listed_name)
        self._classified_pieces: set[str] = set()
        self._irrelevant_pieces: set[str] = set()  # cannot cause a detection unless a topic precedes
        self._plain_pieces: set[str] = set()  # cannot cause a detection in a long message
        self._rejection_counts = Counter[str]()
        self.spans_by_text: dict[str, list[Span]] = {}

    def collect_secrets(self, conversations: Sequence[Sequence[str]]) -> None:
        """Fill `spans_by_text` for the texts of `conversations`, each of which is in chronological order."""
        detection_counts = Counter[str]()
        for texts in conversations:
            for text, sentence, topic in self.select_sentences(texts):
                if spans := self._detect_secrets(text, sentence, topic):
                    self.spans_by_text.setdefault(text, spans)
                    detection_counts.update({fold_case(text[start:end]) for start, end, _ in spans})
        self._clear_caches()
        max_counts = {
            value: count + MAX_UNDETECTED_COUNT if self._is_guessable(value) else math.inf
            for value, count in detection_counts.items()
        }
        for value, texts in find_texts(max_counts, chain.from_iterable(conversations)).items():
            for text in dict.fromkeys(texts):
                spans = [(start, end, SECRET) for start, end in find_occurrences(value, text)]
                self.spans_by_text.setdefault(text, []).extend(spans)

    def select_sentences(self, texts: Sequence[str]) -> Iterator[tuple[str, Sentence, SecretTopic | None]]:
        """Yield each text that could state a secret, with its tokens and the topic that precedes it."""
        topic = SecretTopic(0, frozenset(), is_question=False)
        topic_index = -MAX_TOPIC_DISTANCE - 1
        for index, text in enumerate(texts):
            pieces = text.split(" ")
            has_topic = index - topic_index <= MAX_TOPIC_DISTANCE
            skipped_pieces = self._plain_pieces if has_topic else self._irrelevant_pieces
            is_short_answer = has_topic and len(pieces) <= MAX_ANSWER_LENGTH
            if not is_short_answer and (
                skipped_pieces.issuperset(pieces) or self._can_skip(pieces, skipped_pieces)
            ):
                continue
            sentence = Sentence(text, pieces, self._tokenizer)
            yield text, sentence, SecretTopic(index - topic_index, *topic[1:]) if has_topic else None
            if sentence.topic_classes:
                topic = SecretTopic(0, sentence.topic_classes, "?" in text or text[:4].lower() == "what")
                topic_index = index

    def _can_skip(self, pieces: list[str], skipped_pieces: set[str]) -> bool:
        """Return whether all `pieces` are in `skipped_pieces`, after classifying the new ones."""
        for piece in filterfalse(skipped_pieces.__contains__, pieces):
            if piece not in self._classified_pieces:
                self._classify_piece(piece)
            if piece not in skipped_pieces:
                return False
        return True

    def _classify_piece(self, piece: str) -> None:
        if len(self._classified_pieces) >= MAX_CACHED_PIECES:
            self._clear_caches()
        self._classified_pieces.add(piece)
        tokens = self._tokenizer.split_piece(piece)
        if secrets.has_label_marker(piece) or any(token.word_class in TOPIC_CLASSES for token in tokens):
            return
        coined_values = [
            token.value
            for token in tokens
            if token.is_out_of_vocabulary and token.value not in self._tokenizer.vocabulary
        ]
        if not coined_values:
            self._plain_pieces.add(piece)
        if not any(map(is_distinctive, coined_values)):
            self._irrelevant_pieces.add(piece)

    def _clear_caches(self) -> None:
        self._classified_pieces.clear()
        self._irrelevant_pieces.clear()
        self._plain_pieces.clear()
        self._tokenizer.split_piece.cache_clear()

    def _detect_secrets(self, text: str, sentence: Sentence, topic: SecretTopic | None) -> list[Span]:
        spans: list[Span] = []
        for candidate in sentence.find_candidates(topic):
            if not candidate.is_password():
                self._record_rejection(candidate.value)
            elif not is_in_contact(text, *(span := sentence.get_span(candidate))):
                spans.append((*span, SECRET))
        if secrets.ASSIGNMENT_MARKER.search(text):
            spans += secrets.find_labelled_secrets(text, self._lexicon)
        if "@" in text:  # the password in a URL's `user:password@host`
            credentials = (
                (text.find(":", start, end), end)
                for start, end, label in links.find_link_parts(text)
                if label == SECRET
            )
            spans += ((colon + 1, end, SECRET) for colon, end in credentials if 0 <= colon < end - 3)
        return spans

    def _record_rejection(self, value: str) -> None:
        """A value that is rejected again and again is vocabulary, and needs a label from then on."""
        self._rejection_counts[value] += 1
        if self._rejection_counts[value] == MAX_REJECTION_COUNT:
            self._tokenizer.vocabulary.add(value)
            self._classified_pieces.discard(value)

    def _is_guessable(self, value: str) -> bool:
        """Return whether `value` could be an ordinary word, phrase, number or short model name."""
        return len(value) < 7 or classify_shape(value, self._lexicon) not in (
            ValueShape.STRONG,
            ValueShape.MIXED,
        )


def is_in_contact(text: str, start: int, end: int) -> bool:
    """Return whether the span is only a part of a phone number or a street address."""
    if not text[start].isdigit():
        return False
    offset = max(start - 100, 0)
    excerpt = text[offset : end + 100]
    return any(
        other_start <= start - offset and end - offset <= other_end and other_end - other_start > end - start
        for other_start, other_end, _ in chain(
            numbers.find_private_numbers(excerpt), addresses.find_street_addresses(excerpt)
        )
    )
