"""Encodes each distinct word and log line once, since the prompts of a stretch repeat their text.

A text is split at a space only if no token in the vocabulary can span that boundary. So no merge crosses it,
and the text's tokens are those of its words, concatenated.
"""

import re
import string
from array import array
from functools import cached_property, lru_cache
from typing import Any

import tokenizers
from transformers import TokenizersBackend

ANCHOR = "a"  # precedes a word that is encoded alone, because many tokenizers treat a text's start specially
LINE_PREFIX = "\n- "  # of a turn in a log prompt. It only affects the speed.
MAX_WORD_LENGTH = 1000  # characters; it bounds the memory for text without spaces
MAX_CACHED_WORDS = 1 << 16
MAX_CACHED_LINES = 1 << 12
# These are encoded whole, so that a small job avoids the scan of the vocabulary.
WARM_UP_TEXT_COUNT = 255
# A space is "Ġ" in a byte-level vocabulary, and "▁" in one from SentencePiece.
CHARACTER_BEFORE_SPACE = re.compile("([!-~])[ Ġ▁]")


class WordCache:
    """Wraps a transformers tokenizer. Where the cache does not apply, it calls that tokenizer."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._is_enabled = _is_plain_bpe(tokenizer)
        self._text_count = 0
        # These return the bytes of an array of token ids, which are fast to concatenate.
        self._get_first_word_ids = lru_cache(MAX_CACHED_WORDS)(self._encode_with_backend)
        self._get_word_ids = lru_cache(MAX_CACHED_WORDS)(self._encode_word)
        self._get_line_ids = lru_cache(MAX_CACHED_LINES)(self._encode_line)

    def encode_text(self, text: str, *, add_special_tokens: bool) -> array[int]:
        """Return the token ids that the tokenizer's `encode` returns.

        Whenever the number of texts has doubled, compare the two, and disable the cache if they differ.
        """
        self._text_count += 1
        if not self._is_enabled or self._text_count <= WARM_UP_TEXT_COUNT or self._has_backend_options():
            return self._encode_whole(text, add_special_tokens)
        token_ids = self._encode_from_cache(text, add_special_tokens)
        if token_ids is None or self._text_count.bit_count() == 1:
            expected_ids = self._encode_whole(text, add_special_tokens)
            self._is_enabled = token_ids in (None, expected_ids)
            return expected_ids
        return token_ids

    def _encode_whole(self, text: str, add_special_tokens: bool) -> array[int]:
        return array("i", self._tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False))

    def _encode_from_cache(self, text: str, add_special_tokens: bool) -> array[int] | None:
        """Return None if a word is too long, or changes the anchor's tokens."""
        first_line, *lines = self._line_separator.split(text)
        first_word, *words = self._word_separator.split(first_line)
        try:
            parts = [
                self._get_first_word_ids(first_word),
                *map(self._get_word_ids, words),
                *map(self._get_line_ids, lines),
            ]
        except _UncacheableWordError:
            return None
        leading_ids, trailing_ids = self._special_ids if add_special_tokens else (b"", b"")
        return array("i", b"".join([leading_ids, *parts, trailing_ids]))

    def _encode_line(self, line: str) -> bytes:
        return b"".join(map(self._get_word_ids, self._word_separator.split(line)))

    def _encode_word(self, word: str) -> bytes:
        """Encode a space and `word`, as in the middle of a text."""
        anchor_ids = self._get_first_word_ids(ANCHOR)
        token_ids = self._encode_with_backend(f"{ANCHOR} {word}")
        if not token_ids.startswith(anchor_ids):
            raise _UncacheableWordError
        return token_ids.removeprefix(anchor_ids)

    def _encode_with_backend(self, text: str) -> bytes:
        """This skips transformers' wrapper, which takes longer than encoding a word."""
        if len(text) > MAX_WORD_LENGTH:
            raise _UncacheableWordError
        (encoding,) = self._backend.encode_batch_fast([text], add_special_tokens=False)
        return array("i", encoding.ids).tobytes()

    def _has_backend_options(self) -> bool:
        """Another caller's options stay set in the backend, until the next call through transformers."""
        return bool(self._backend.truncation or self._backend.padding or self._backend.encode_special_tokens)

    @cached_property
    def _backend(self) -> tokenizers.Tokenizer:
        return self._tokenizer.backend_tokenizer

    @cached_property
    def _special_ids(self) -> tuple[bytes, bytes]:
        """The tokens that `add_special_tokens` puts before a text, and after it."""
        encoding = self._backend.encode(ANCHOR)
        is_special = encoding.special_tokens_mask
        token_ids = array("i", encoding.ids)
        text_end = len(is_special) - is_special[::-1].index(0)
        return token_ids[: is_special.index(0)].tobytes(), token_ids[text_end:].tobytes()

    @cached_property
    def _line_separator(self) -> re.Pattern[str]:
        """Matches the space of LINE_PREFIX, if that is a word separator."""
        return re.compile(f" (?<={LINE_PREFIX})" if self._word_separator.search(LINE_PREFIX) else "(?!)")

    @cached_property
    def _word_separator(self) -> re.Pattern[str]:
        """Matches a space after an ASCII character that no token joins to a space."""
        unsafe_characters = CHARACTER_BEFORE_SPACE.findall("\n".join(self._tokenizer.get_vocab()))
        # An added token can strip the space after it, or make the tokenizer insert one.
        unsafe_characters += [token[-1] for token in self._tokenizer.get_added_vocab()]
        unsafe_text = "".join(unsafe_characters)  # a normalizer may change the case
        safe_characters = {*string.ascii_letters, *string.digits, *string.punctuation}
        safe_characters -= {*unsafe_text, *unsafe_text.swapcase()}
        return re.compile(f" (?<=[{re.escape(''.join(safe_characters))}] )" if safe_characters else "(?!)")


class _UncacheableWordError(Exception):
    pass


def _is_plain_bpe(tokenizer: Any) -> bool:
    """A Unigram model is excluded because its ties are broken by the rounding of a whole text's score."""
    return (
        isinstance(tokenizer, TokenizersBackend)
        and isinstance(tokenizer.backend_tokenizer.model, tokenizers.models.BPE)
        and all(
            getattr(type(tokenizer), name) is getattr(TokenizersBackend, name)
            for name in ("encode", "_encode_plus")
        )
    )
