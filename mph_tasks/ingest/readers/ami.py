"""Reads the AMI Meeting Corpus from its NXT XML, in which each dialogue act spans timed words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from lxml import etree

from mph_tasks.ingest.readers.records import (
    ADDRESSEE_EVERYONE,
    ExportOrigin,
    RawMessage,
    RawPerson,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import SourceFile, SourcePath

ACT_FILE_NAME = re.compile(r"(\w+)\.(\w)\.dialog-act\.xml")
NITE_NAMESPACE = "{http://nite.sourceforge.net/}"
# Backchannel, stall and fragment. The corpus gives them no addressee.
MINOR_ACT_TYPES = {"ami_da_1", "ami_da_2", "ami_da_3"}
REASON_MINOR_ACT = "backchannels, stalls and fragments"


class AmiWord(NamedTuple):
    text: str
    start: float | None  # seconds
    end: float | None
    is_punctuation: bool


@dataclass(frozen=True)
class AmiDialogueAct:
    id: str
    speaker: str
    type: str
    addressees: tuple[str, ...]
    words: tuple[AmiWord, ...]
    start: float

    @property
    def text(self) -> str:
        return "".join(word.text if word.is_punctuation else f" {word.text}" for word in self.words).strip()


def get_meeting_name(source: SourceFile) -> str | None:
    """Return the meeting's name if `source` is the first of its dialogue-act files, or else None."""
    match = ACT_FILE_NAME.fullmatch(source.path.name)
    if match and _list_act_files(source.directory, match[1])[0].name == source.path.name:
        return match[1]
    return None


def read_meeting(source: SourceFile, meeting_name: str) -> RecordIterator:
    """Yield one message for a speaker's consecutive acts that have the same addressees."""
    yield ExportOrigin("AMI meetings", "the AMI Meeting Corpus, labelled by the AMI project", "CC BY 4.0")
    conversation = ("ami", meeting_name)
    acts = read_acts(source, meeting_name)
    yield from (RawPerson(f"#{person}", ()) for act in acts for person in (act.speaker, *act.addressees))
    for act in acts:
        if act.type in MINOR_ACT_TYPES:
            yield RawMessage(conversation, "", "", exclusion_reason=REASON_MINOR_ACT)
    major_acts = (act for act in acts if act.type not in MINOR_ACT_TYPES)
    turns = [list(group) for _, group in groupby(major_acts, lambda act: (act.speaker, act.addressees))]
    turn_index_by_act_id = {act.id: index for index, turn in enumerate(turns) for act in turn}
    parent_act_ids = _read_adjacency_pairs(source, meeting_name)
    for index, turn in enumerate(turns):
        parent_indices = (turn_index_by_act_id.get(parent_act_ids.get(act.id, ""), index) for act in turn)
        yield RawMessage(
            conversation,
            f"#{turn[0].speaker}",
            " ".join(act.text for act in turn),
            id=str(index),
            addressee=_get_addressee(turn[0]),
            reply_to=next((str(parent_index) for parent_index in parent_indices if parent_index < index), ""),
            is_labelled=True,
        )


def read_acts(source: SourceFile, meeting_name: str) -> list[AmiDialogueAct]:
    """Return the meeting's acts that have words, by start time. `source` is any file in `dialogueActs/`."""
    paths = _list_act_files(source.directory, meeting_name)
    acts = [act for path in paths for act in _read_speaker_acts(source, path)]
    return sorted(acts, key=lambda act: act.start)


def parse_xml(source: SourceFile, path: SourcePath) -> Any:
    """Return the root element of `path`. Set `source.path` to `path`, so that an error names that file."""
    source.path = path
    source.position = 0
    with source.open() as file:
        return etree.parse(file, etree.XMLParser(resolve_entities=False)).getroot()


def list_target_ids(element: Any) -> list[str]:
    """Return the id in the `href` of a pointer or child element, or the first and last ids of a range."""
    return re.findall(r"id\(([^)]*)\)", element.get("href", ""))


def _get_addressee(act: AmiDialogueAct) -> str:
    if len(act.addressees) > 1:
        return ADDRESSEE_EVERYONE
    return f"#{act.addressees[0]}" if act.addressees else ""


def _read_adjacency_pairs(source: SourceFile, meeting_name: str) -> dict[str, str]:
    """Map the id of each act that answers another to the id of that other act."""
    path = source.grandparent_directory / "dialogueActs" / f"{meeting_name}.adjacency-pairs.xml"
    if not path.exists():
        return {}
    pairs = (
        {
            pointer.get("role"): "".join(list_target_ids(pointer))
            for pointer in pair.iter(f"{NITE_NAMESPACE}pointer")
        }
        for pair in parse_xml(source, path).iter("adjacency-pair")
    )
    return {pair["target"]: pair["source"] for pair in pairs if pair.get("source") and pair.get("target")}


def _list_act_files(directory: SourcePath, meeting_name: str) -> list[SourcePath]:
    paths = (directory / f"{meeting_name}.{speaker}.dialog-act.xml" for speaker in "ABCDE")
    return [path for path in paths if path.exists()]


def _read_speaker_acts(source: SourceFile, path: SourcePath) -> Iterator[AmiDialogueAct]:
    """An act with no timed word gets the start time of the previous act."""
    meeting_name, speaker = path.name.split(".")[:2]
    words_path = source.grandparent_directory / "words" / f"{meeting_name}.{speaker}.words.xml"
    if not words_path.exists():
        raise ValueError(f"the words file {words_path} does not exist")
    word_elements = list(parse_xml(source, words_path).iterchildren(etree.Element))
    index_by_id = {element.get(f"{NITE_NAMESPACE}id"): index for index, element in enumerate(word_elements)}
    start = 0.0
    for act_element in parse_xml(source, path).iter("dact"):
        source.position = act_element.sourceline
        words = []
        for child in act_element.iter(f"{NITE_NAMESPACE}child"):
            if indices := [index_by_id[word_id] for word_id in list_target_ids(child)]:
                span = word_elements[indices[0] : indices[-1] + 1]
                words += [_parse_word(element) for element in span if element.tag == "w" and element.text]
        start = next((word.start for word in words if word.start is not None), start)
        if any(not word.is_punctuation for word in words):
            pointers = act_element.iter(f"{NITE_NAMESPACE}pointer")
            act_type = next((type_id for pointer in pointers for type_id in list_target_ids(pointer)), "")
            addressees = tuple(sorted(filter(None, act_element.get("addressee", "").split(","))))
            yield AmiDialogueAct(
                act_element.get(f"{NITE_NAMESPACE}id"), speaker, act_type, addressees, tuple(words), start
            )


def _parse_word(element: Any) -> AmiWord:
    start, end = (float(time) if (time := element.get(name)) else None for name in ("starttime", "endtime"))
    return AmiWord(element.text, start, end, element.get("punc") == "true")
