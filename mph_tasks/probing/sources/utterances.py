"""Timed utterances, from the AMI meetings or from a table."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import regex

from mph_tasks.ingest.readers import ami
from mph_tasks.ingest.readers.sources import SourceFile, SourcePath

# AMI's discourse markers and hesitations, which a single word reveals.
IGNORED_DISFLUENCY_TYPES = {"ami_dsfl_3", "ami_dsfl_5"}
# A speaker's silence ends their utterance if it lasts this long while another speaker has started one.
MIN_INTERRUPTION_SECONDS = 1.0
BACKCHANNEL_PATTERN = re.compile(
    r"(?:(?:yeah|yes|yep|ok|okay|right|u[hm]|m+|h+m+|huh|oh)\b\W*)+", re.IGNORECASE
)
FILLER_WORDS = {"um", "uh", "mm", "hmm", "er", "erm", "eh", "ah"}


class Segment(NamedTuple):
    """One or more words that share a start time and an end time, in seconds."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Utterance:
    conversation: str
    speaker: str
    segments: tuple[Segment, ...]
    is_question: bool
    role: str
    is_disfluent: bool | None  # None if it is not annotated
    is_backchannel: bool  # or another minor dialogue act, which is not a turn


def normalize_words(text: str) -> list[str]:
    """Return the words without case, punctuation or fillers, any of which could leak a label."""
    words = regex.findall(r"\w+(?:['.,]\w+)*", text.lower().replace("_", "").replace("\u2019", "'"))
    return [word for word in words if word not in FILLER_WORDS]


def read_ami_utterances(source: SourceFile, meeting_name: str) -> Iterator[Utterance]:
    """Yield an utterance for every dialogue act whose words all have times."""
    acts = ami.read_acts(source, meeting_name)
    corpus_directory = source.grandparent_directory
    roles = _read_speaker_roles(source, corpus_directory / "corpusResources" / "meetings.xml", meeting_name)
    disfluency_paths = [
        path
        for speaker in sorted({act.speaker for act in acts})
        if (path := corpus_directory / "disfluency" / f"{meeting_name}.{speaker}.disfluency.xml").exists()
    ]
    disfluent_ids = {act_id for path in disfluency_paths for act_id in _read_disfluent_act_ids(source, path)}
    for act in acts:
        words = [word for word in act.words if not word.is_punctuation]
        segments = tuple(
            Segment(word.start, word.end, word.text)
            for word in words
            if word.start is not None and word.end is not None
        )
        if len(segments) == len(words):
            yield Utterance(
                conversation=meeting_name,
                speaker=act.speaker,
                segments=segments,
                is_question="?" in act.text,
                role=roles.get(act.speaker, ""),
                is_disfluent=act.id in disfluent_ids if disfluency_paths else None,
                is_backchannel=act.type in ami.MINOR_ACT_TYPES,
            )


def merge_rows_into_utterances(rows: Iterable[Mapping[str, str]]) -> list[Utterance]:
    """Merge a speaker's rows until the end of a sentence, or until another speaker interrupts."""
    fragments = sorted(map(_parse_row, rows), key=lambda fragment: (fragment.conversation, fragment.segments))
    utterances: list[Utterance] = []
    last_index_by_speaker: dict[tuple[str, str], int] = {}
    for fragment in fragments:
        speaker_key = (fragment.conversation, fragment.speaker)
        index = last_index_by_speaker.get(speaker_key)
        if index is not None and _is_continuation(fragment, utterances[index], utterances[-1]):
            previous = utterances[index]
            utterances[index] = replace(
                fragment,
                segments=previous.segments + fragment.segments,
                is_disfluent=previous.is_disfluent or fragment.is_disfluent,
                is_backchannel=previous.is_backchannel and fragment.is_backchannel,
            )
        else:
            last_index_by_speaker[speaker_key] = len(utterances)
            utterances.append(fragment)
    return utterances


def _is_continuation(fragment: Utterance, previous: Utterance, latest: Utterance) -> bool:
    """`previous` is the last utterance of the speaker of `fragment`, and `latest` that of any speaker."""
    last_segment = previous.segments[-1]
    if re.search(r"[.?!]\W*$", last_segment.text):
        return False
    return previous is latest or fragment.segments[0].start - last_segment.end < MIN_INTERRUPTION_SECONDS


def _parse_row(row: Mapping[str, str]) -> Utterance:
    text = row["text"]
    return Utterance(
        conversation=row["conversation"],
        speaker=row["speaker"],
        segments=(Segment(_parse_seconds(row["start"]), _parse_seconds(row["end"]), text),),
        is_question="?" in text,
        role=row.get("role", ""),
        is_disfluent=row["disfluent"].lower() in ("1", "true", "yes") if row.get("disfluent") else None,
        is_backchannel=bool(BACKCHANNEL_PATTERN.fullmatch(text)),
    )


def _parse_seconds(timestamp: str) -> float:
    if not re.fullmatch(r"(?:\d+:){0,2}\d+(?:[.,]\d+)?", timestamp):
        raise ValueError(f"{timestamp!r} is not a time in seconds, MM:SS or HH:MM:SS")
    fields = timestamp.replace(",", ".").split(":")
    return sum(float(field) * 60**exponent for exponent, field in enumerate(reversed(fields)))


def _read_speaker_roles(source: SourceFile, path: SourcePath, meeting_name: str) -> dict[str, str]:
    if not path.exists():
        return {}
    speakers = ami.parse_xml(source, path).xpath("meeting[@observation=$name]/speaker", name=meeting_name)
    return {speaker.get("nxt_agent"): speaker.get("role", "") for speaker in speakers}


def _read_disfluent_act_ids(source: SourceFile, path: SourcePath) -> Iterator[str]:
    for disfluency in ami.parse_xml(source, path).iter("dsfl"):
        target_ids_by_role = {
            pointer.get("role"): ami.list_target_ids(pointer)
            for pointer in disfluency.iterchildren(f"{ami.NITE_NAMESPACE}pointer")
        }
        if IGNORED_DISFLUENCY_TYPES.isdisjoint(target_ids_by_role.get("dsfl-type", ())):
            yield from target_ids_by_role.get("da-ref", ())
