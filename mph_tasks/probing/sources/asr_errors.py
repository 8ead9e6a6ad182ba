"""The two tasks of Nathan et al. on automatic speech recognition (ASR) errors, with our labelling rules."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from mph_tasks.errors import import_optional
from mph_tasks.ingest.readers.sources import SourceFile
from mph_tasks.ingest.readers.tabular.rows import read_delimited_rows
from mph_tasks.probing.sources.utterances import normalize_words
from mph_tasks.probing.tasks import ProbeExample, ProbeTask

CONTEXT_WORDS = 10  # on each side of the target word
DIGIT_PATTERN = re.compile(r"\d")
LABEL_BY_EDIT_TYPE = {"equal": "none", "substitute": "substitution", "insert": "insertion"}


class TranscriptPair(NamedTuple):
    conversation: str
    reference: str  # what was said
    hypothesis: str  # the recognizer's output


def create_asr_error_tasks(transcript_pairs: Iterable[TranscriptPair]) -> list[ProbeTask]:
    examples = [example for pair in transcript_pairs for example in _iter_word_examples(pair)]
    binary_examples = [
        example._replace(label="right" if example.label == "none" else "wrong") for example in examples
    ]
    return [
        ProbeTask(
            "word_error",
            "Did the recogniser get this word right: {word}",
            binary_examples,
            get_stratum=lambda _: 0,
        ),
        ProbeTask(
            "word_error_kind",
            "Did the recogniser add, mishear or get right this word: {word}",
            examples,
            get_stratum=lambda _: 0,
        ),
    ]


def read_earnings_call(source: SourceFile) -> TranscriptPair | None:
    """Read Earnings-21's output/RECOGNIZER/CALL.nlp, with transcripts/nlp_references/CALL.nlp.

    Return None if `source` is not a recognizer's output.
    """
    if source.grandparent_directory.name != "output":
        return None
    file_name = source.path.name
    corpus_directory = source.grandparent_directory.parent
    reference_path = corpus_directory / "transcripts" / "nlp_references" / file_name  # type: ignore[operator]
    if not reference_path.exists():
        raise ValueError(f"its reference transcript {reference_path} does not exist")
    hypothesis = _read_transcript(source)
    source.path = reference_path  # so that the caller's error message names the file that is being read
    return TranscriptPair(file_name, _read_transcript(source), hypothesis)


def _read_transcript(source: SourceFile) -> str:
    tokens = (row[0] for _, row in read_delimited_rows(source, 1, "|"))
    return " ".join(token for token in tokens if not token.startswith("<"))  # such as <inaudible>


def _iter_word_examples(pair: TranscriptPair) -> Iterator[ProbeExample]:
    reference = normalize_words(pair.reference)
    hypothesis = normalize_words(pair.hypothesis)
    if not reference or not hypothesis:
        return
    jiwer = import_optional("jiwer", "probe")
    (alignment,) = jiwer.process_words(" ".join(reference), " ".join(hypothesis)).alignments
    for is_correct, group in groupby(alignment, lambda chunk: chunk.type == "equal"):
        chunks = list(group)
        nearby_words = [
            *reference[max(chunks[0].ref_start_idx - 2, 0) : chunks[-1].ref_end_idx + 1],
            *hypothesis[chunks[0].hyp_start_idx : chunks[-1].hyp_end_idx],
        ]
        # Near a number, a mismatch is often only a difference in notation: "$3" or "three dollars".
        if not is_correct and DIGIT_PATTERN.search("".join(nearby_words)):
            continue
        for chunk in chunks:
            for index in range(chunk.hyp_start_idx, chunk.hyp_end_idx):
                if not DIGIT_PATTERN.search(hypothesis[index]):
                    text, word_span = _extract_context(hypothesis, index)
                    yield ProbeExample(text, LABEL_BY_EDIT_TYPE[chunk.type], pair.conversation, word_span)


def _extract_context(words: list[str], index: int) -> tuple[str, tuple[int, int]]:
    """Return the text around `words[index]`, and the offsets of that word in it."""
    head = " ".join(words[max(index - CONTEXT_WORDS, 0) : index + 1])
    text = " ".join([head, *words[index + 1 : index + 1 + CONTEXT_WORDS]])
    return text, (len(head) - len(words[index]), len(head))
