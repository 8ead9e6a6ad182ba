"""Reads the Ubuntu corpora of Ouchi and Tsuboi (2016) and Hu et al. (2019), also in MPC-BERT's format."""

import re
from collections.abc import Iterable, Sequence

import msgspec

from mph_tasks.ingest.readers.records import ExportOrigin, RawMessage, RawPerson, RecordIterator
from mph_tasks.ingest.readers.sources import SourceFile

OUCHI_ROW = re.compile(r"[^\t]*\d[^\t]*\t[^\t]+\t[^\t]+(?:\t[^\t]*)+\t(?:-|\d+)")


class HuConversation(msgspec.Struct):
    """`spk` is a speaker's number, and `adr` an addressee's, which is negative if there is none."""

    context: list[str]
    ctx_spk: list[int]
    ctx_adr: list[int]
    answer: str
    ans_spk: int
    ans_adr: int


def is_ouchi_corpus(head: Sequence[str]) -> bool:
    rows = [line.rstrip() for line in head if "\t" in line.strip()]
    return 2 * sum(map(_is_ouchi_row, rows)) > len(rows)


def _is_ouchi_row(row: str) -> bool:
    """A headerless table's row can also end in a number, but rarely in an index into several candidates."""
    if not OUCHI_ROW.fullmatch(row):
        return False
    *candidates, label = row.split("\t")[3:]
    return len(candidates) > 1 and (label == "-" or int(label) < len(candidates))


def read_ouchi_corpus(source: SourceFile) -> RecordIterator:
    """Each line has a time, speaker, addressee, candidates and label. A blank line ends a conversation."""
    yield ExportOrigin("the Ubuntu IRC corpus", "Ouchi and Tsuboi (2016)")
    conversation = (str(source.path), "")
    for line in source.iter_lines():
        if "\t" not in line.strip():
            conversation = (str(source.path), f"{source.position:012}")
            continue
        row = line.rstrip()
        if not OUCHI_ROW.fullmatch(row):
            raise ValueError("expected a time, speaker, addressee, candidates and label, separated by tabs")
        _, speaker_cell, addressee_cell, *candidates, label = row.split("\t")
        gold_index = 0 if label == "-" else int(label)
        if gold_index >= len(candidates):
            raise ValueError(f"the label {label} is out of range for {len(candidates)} candidates")
        speaker = _parse_nick(speaker_cell)
        addressee = _parse_nick(addressee_cell)
        yield from (RawPerson(nick, (nick,), is_nickname=True) for nick in (speaker, addressee) if nick)
        yield RawMessage(conversation, speaker, candidates[gold_index], addressee=addressee)


def _parse_nick(cell: str) -> str:
    return "" if cell.strip() == "-" else cell.strip("<> ").lower()


def read_hu_corpus(source: SourceFile, conversations: Iterable[HuConversation]) -> RecordIterator:
    yield ExportOrigin(
        "the Ubuntu IRC corpus", "Hu et al. (2019) or Ouchi and Tsuboi (2016), in MPC-BERT's layout"
    )
    for conversation in conversations:
        if not len(conversation.context) == len(conversation.ctx_spk) == len(conversation.ctx_adr):
            raise ValueError("context, ctx_spk and ctx_adr differ in length")
        conversation_key = (str(source.path), f"{source.position:012}")
        turns = list(zip(conversation.ctx_spk, conversation.ctx_adr, conversation.context, strict=True))
        turns.append((conversation.ans_spk, conversation.ans_adr, conversation.answer))
        for speaker, addressee, text in turns:
            yield from (RawPerson(f"#{number}", ()) for number in (speaker, addressee))
            yield RawMessage(
                conversation_key, f"#{speaker}", text, addressee=f"#{addressee}" if addressee >= 0 else ""
            )
