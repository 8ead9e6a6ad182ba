"""Removes the messages from a row for `mph publish --notes-only`, including those that its notes quote."""

from collections.abc import Container, Iterator

from mph_tasks.core.rows import NOTE_COLUMNS, Row
from mph_tasks.ingest.name_matching import find_word_spans, fold_case, replace_spans, split_words

# A note may not share an n-gram of MAX_NGRAM_WORDS with a message. It may not hold the whole of a shorter
# message either, unless that has fewer than MIN_NGRAM_WORDS.
MAX_NGRAM_WORDS = 5
MIN_NGRAM_WORDS = 3
type Ngram = tuple[str, ...]


def remove_messages(row: Row) -> Row:
    """Return a copy of `row` without its turns' texts, its responses, and its notes' quotations of them."""
    messages = [*(turn["text"] for turn in row["turns"]), *row["responses"]]
    ngrams = {ngram for message in messages for ngram in _iter_ngrams(message)}
    redacted = {key: value for key, value in row.items() if key not in ("responses", "response")}
    redacted["turns"] = [
        {key: value for key, value in turn.items() if key != "text"} for turn in row["turns"]
    ]
    for column in NOTE_COLUMNS:
        redacted[column] = {scheme: _redact_note(note, ngrams) for scheme, note in row[column].items()}
    return redacted


def _iter_ngrams(message: str) -> Iterator[Ngram]:
    words = split_words(message)
    if len(words) >= MIN_NGRAM_WORDS:
        for start in range(max(len(words) - MAX_NGRAM_WORDS, 0) + 1):
            yield tuple(words[start : start + MAX_NGRAM_WORDS])


def _redact_note(note: str, ngrams: Container[Ngram]) -> str:
    """Replace each run of `ngrams` in `note` by an ellipsis. A model often copies a message into a note."""
    word_spans = find_word_spans(note)
    words = [fold_case(word) for _, _, word in word_spans]
    replacements: list[tuple[int, int, str]] = []
    for index, (start, _, _) in enumerate(word_spans):
        for length in range(min(MAX_NGRAM_WORDS, len(words) - index), MIN_NGRAM_WORDS - 1, -1):
            if tuple(words[index : index + length]) in ngrams:
                _, end, _ = word_spans[index + length - 1]
                if replacements and start <= replacements[-1][1] + 1:  # merge with the previous span
                    start, previous_end, _ = replacements.pop()
                    end = max(end, previous_end)
                replacements.append((start, end, "…"))
                break
    return replace_spans(note, replacements)
