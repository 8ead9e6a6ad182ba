"""The seven tasks of Nathan et al. on spoken turns. Their data is private; the labelling rules are ours."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from mph_tasks.probing.sources.utterances import Segment, Utterance, normalize_words
from mph_tasks.probing.tasks import ProbeExample, ProbeTask

INSTRUCTION_BY_TASK = {
    "disfluency": "Does the speaker stumble here?",
    "pause": "Does the speaker fall silent for a while in the middle of this?",
    "overtalk": "Is more than one person speaking here at the same time?",
    "question": "Is this a question?",
    "role": "What is the role of the person who says this?",
    "response_length": "Will the answer to this be short or long?",
    "turn_taking": "Does the speaker stop after this, or go on?",
}
MIN_EXAMPLE_WORDS = 3
# A case between two thresholds is ambiguous, and yields no example.
MIN_PAUSE_SECONDS = 1.0  # between two words
MAX_FLUENT_GAP_SECONDS = 0.25  # exclusive
MIN_OVERLAP_SECONDS = 0.5
MAX_SHORT_RESPONSE_WORDS = 3
MIN_LONG_RESPONSE_WORDS = 15


class _Annotation(NamedTuple):
    task_name: str
    segments: Sequence[Segment]
    label: str


def create_spoken_turn_tasks(utterances: Sequence[Utterance]) -> list[ProbeTask]:
    examples_by_task: dict[str, list[ProbeExample]] = {name: [] for name in INSTRUCTION_BY_TASK}
    for conversation, group in groupby(utterances, lambda utterance: utterance.conversation):
        conversation_utterances = list(group)
        for task_name, segments, label in chain(
            _annotate_utterances(conversation_utterances),
            _annotate_overtalk(conversation_utterances),
            _annotate_turns(conversation_utterances),
        ):
            words = normalize_words(" ".join(segment.text for segment in segments))
            if len(words) >= MIN_EXAMPLE_WORDS:
                examples_by_task[task_name].append(ProbeExample(" ".join(words), label, conversation))
    return [
        ProbeTask(name, INSTRUCTION_BY_TASK[name], examples, get_stratum=_compute_length_bin)
        for name, examples in examples_by_task.items()
    ]


def _compute_length_bin(example: ProbeExample) -> int:
    """There are three bins per doubling of the word count, which correlates with nearly every label."""
    return (len(example.text.split()) ** 3).bit_length()


def _annotate_utterances(utterances: list[Utterance]) -> Iterator[_Annotation]:
    for utterance in utterances:
        segments = utterance.segments
        yield _Annotation("question", segments, "question" if utterance.is_question else "statement")
        if utterance.is_disfluent is not None:
            yield _Annotation("disfluency", segments, "disfluent" if utterance.is_disfluent else "fluent")
        if utterance.role:
            yield _Annotation("role", segments, utterance.role)
        max_gap = max((current.start - previous.end for previous, current in pairwise(segments)), default=0)
        if max_gap >= MIN_PAUSE_SECONDS:
            yield _Annotation("pause", segments, "pause")
        elif max_gap < MAX_FLUENT_GAP_SECONDS:
            yield _Annotation("pause", segments, "none")


def _annotate_overtalk(utterances: list[Utterance]) -> Iterator[_Annotation]:
    timeline = sorted(
        (segment, utterance.speaker) for utterance in utterances for segment in utterance.segments
    )
    start_times = [segment.start for segment, _ in timeline]
    max_duration = max(segment.end - segment.start for segment, _ in timeline)
    for utterance in utterances:
        start = utterance.segments[0].start
        end = utterance.segments[-1].end
        candidates = timeline[bisect_left(start_times, start - max_duration) : bisect_left(start_times, end)]
        overlapping = [
            segment for segment, speaker in candidates if speaker != utterance.speaker and segment.end > start
        ]
        overlap_seconds = sum(min(segment.end, end) - max(segment.start, start) for segment in overlapping)
        # All speakers' words in chronological order, as a single microphone would record them.
        segments = sorted([*utterance.segments, *overlapping])
        if overlap_seconds >= MIN_OVERLAP_SECONDS:
            yield _Annotation("overtalk", segments, "overtalk")
        elif not overlapping:
            yield _Annotation("overtalk", segments, "alone")


def _annotate_turns(utterances: list[Utterance]) -> Iterator[_Annotation]:
    turn_utterances = (utterance for utterance in utterances if not utterance.is_backchannel)
    turns = [list(turn) for _, turn in groupby(turn_utterances, lambda utterance: utterance.speaker)]
    for turn, response in pairwise(turns):
        for utterance in turn:
            yield _Annotation(
                "turn_taking", utterance.segments, "stops" if utterance is turn[-1] else "goes on"
            )
        word_count = sum(
            len(normalize_words(segment.text)) for utterance in response for segment in utterance.segments
        )
        if word_count <= MAX_SHORT_RESPONSE_WORDS:
            yield _Annotation("response_length", turn[-1].segments, "short")
        elif word_count >= MIN_LONG_RESPONSE_WORDS:
            yield _Annotation("response_length", turn[-1].segments, "long")
