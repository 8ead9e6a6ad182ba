"""Reads WebVTT transcripts. Teams puts a cue's speaker in a voice tag, and Zoom puts it before a colon."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from mph_tasks.ingest.readers.person_ids import get_person_id
from mph_tasks.ingest.readers.records import (
    REASON_UNKNOWN_SPEAKER,
    ExportOrigin,
    RawMessage,
    RawPerson,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import SourceFile

VOICE_TAG = re.compile(r"<v(?:\.[^\s<>]*)?(?:\s([^<>]*))?>")
MARKUP_TAG = re.compile(r"</?(?:[cibuv]|ruby|rt|lang|\d[\d:.]*)(?:[.\s][^<>]*)?>")
SPEAKER_PREFIX = re.compile(r"([^:\n]{1,80}):\s+")
MINUS_SIGN = re.compile(r"-(?=\d)")


class VttCue(NamedTuple):
    speaker: str  # empty if unknown
    text: str


def is_transcript(head: Sequence[str]) -> bool:
    return next((line for line in head if line.strip()), "").lstrip().startswith("WEBVTT")


def read_transcript(source: SourceFile) -> RecordIterator | None:
    """Return the records, or None for subtitles, in which at most half of the cues have a speaker."""
    texts = _read_cue_texts(source)
    if any(VOICE_TAG.search(text) for text in texts):
        return _merge_cues(source, [cue for text in texts for cue in _split_voice_tags(text)])
    cues = list(_split_speaker_prefixes(texts))
    return _merge_cues(source, cues) if 2 * sum(bool(cue.speaker) for cue in cues) > len(cues) else None


def _read_cue_texts(source: SourceFile) -> list[str]:
    """Return them in file order, which is the order of their start times."""
    import webvtt
    from webvtt.errors import MalformedCaptionError

    lines = [line.strip() for line in source.iter_lines()]
    # Teams writes negative times if the transcription started late, but WebVTT forbids them.
    lines = [MINUS_SIGN.sub("", line) if "-->" in line else line for line in lines]
    try:
        captions = webvtt.from_string("\n".join(lines).lstrip()).captions
    except MalformedCaptionError as error:
        raise ValueError(f"{error}. Correct that cue") from None
    if len(captions) < sum("-->" in line for line in lines):  # webvtt silently skips a malformed cue
        source.position = next(
            line_number
            for line_number, line in enumerate(lines, 1)
            if "-->" in line and not webvtt.from_string(f"WEBVTT\n\n{line}\ntext").captions
        )
        raise ValueError(
            "the cue timing is invalid. Write it as 00:01:02.000 --> 00:01:04.500, and --> in a text as ->"
        )
    return [caption.raw_text for caption in captions]


def _split_voice_tags(text: str) -> Iterator[VttCue]:
    untagged_text, *tagged_parts = VOICE_TAG.split(text)
    yield VttCue("", untagged_text)
    for speaker, tagged_text in zip(tagged_parts[::2], tagged_parts[1::2], strict=True):
        yield VttCue(speaker or "", tagged_text)


def _split_speaker_prefixes(texts: list[str]) -> Iterator[VttCue]:
    """A prefix that occurs once and resembles a clause, as in `the plan is this: wait`, is not a speaker."""
    matches = [SPEAKER_PREFIX.match(text) for text in texts]
    prefix_counts = Counter(match[1] for match in matches if match)
    for text, match in zip(texts, matches, strict=True):
        words = match[1].split() if match else []
        is_clause = len(words) > 2 and sum(word.islower() for word in words) > len(words) / 2
        if match and (prefix_counts[match[1]] > 1 or not is_clause):
            yield VttCue(match[1], text[match.end() :])
        else:
            yield VttCue("", text)


def _merge_cues(source: SourceFile, cues: list[VttCue]) -> RecordIterator:
    """Yield one message for a speaker's consecutive cues, since a cue lasts only a few seconds."""
    yield ExportOrigin("meeting transcripts")
    conversation = (str(source.path),)
    plain_cues = (
        VttCue(_strip_markup(cue.speaker), text) for cue in cues if (text := _strip_markup(cue.text))
    )
    for name, speaker_cues in groupby(plain_cues, attrgetter("speaker")):
        if name:
            yield RawPerson(get_person_id(name), (name,), is_bot=False)
        yield RawMessage(
            conversation,
            get_person_id(name),
            " ".join(cue.text for cue in speaker_cues),
            exclusion_reason="" if name else REASON_UNKNOWN_SPEAKER,
        )


def _strip_markup(text: str) -> str:
    return " ".join(html.unescape(MARKUP_TAG.sub("", text)).split())
