"""Reads a user's table of labelled texts, timed speech, or speech recognition output."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from mph_tasks.ingest.normalization import normalize_text
from mph_tasks.ingest.readers.sources import SourceFile, check_text_length
from mph_tasks.ingest.readers.tabular.rows import format_cell, normalize_column_name, read_rows
from mph_tasks.probing.sources.asr_errors import TranscriptPair, create_asr_error_tasks
from mph_tasks.probing.sources.spoken_turns import create_spoken_turn_tasks
from mph_tasks.probing.sources.utterances import merge_rows_into_utterances
from mph_tasks.probing.tasks import SPLIT_WEIGHTS, ProbeExample, ProbeTask

type Row = dict[str, str]  # cells by the role of their column

# The normalized column names that are recognized without --column.
COLUMN_NAMES_BY_ROLE = {
    "text": ("text", "sentence", "utterance", "message", "content", "word"),
    "label": ("label", "class", "category", "target"),
    "conversation": (
        "conversation",
        "conversationid",
        "group",
        "meeting",
        "call",
        "callid",
        "dialogueid",
        "session",
    ),
    "split": ("split", "partition"),
    "speaker": ("speaker", "speakerid"),
    "start": ("start", "starttime", "begin"),
    "end": ("end", "endtime", "stop"),
    "role": ("role",),
    "disfluent": ("disfluent",),
    "reference": ("reference", "ref"),
    "recognised": ("recognised", "recognized", "hypothesis", "hyp", "asr"),
}
# The roles that each kind of table requires.
LABELLED_TEXT_ROLES = ("text", "label")
TIMED_SPEECH_ROLES = ("conversation", "speaker", "start", "end", "text")
ASR_OUTPUT_ROLES = ("reference", "recognised")


def read_table_tasks(source: SourceFile) -> list[ProbeTask]:
    # The rows are consumed lazily, so that `source` is at the offending line when an error is raised.
    rows = _iter_rows(source)
    first_row = next(rows, None)
    if not first_row:
        raise ValueError("the table has no rows")
    required_roles = max(
        (LABELLED_TEXT_ROLES, TIMED_SPEECH_ROLES, ASR_OUTPUT_ROLES),
        key=lambda roles: (first_row.keys() >= set(roles), len(first_row.keys() & roles)),
    )
    valid_rows = _validate_rows(chain([first_row], rows), required_roles)
    if required_roles == TIMED_SPEECH_ROLES:
        return create_spoken_turn_tasks(merge_rows_into_utterances(valid_rows))
    if required_roles == ASR_OUTPUT_ROLES:
        transcript_pairs = [
            TranscriptPair(row.get("conversation") or row["reference"], row["reference"], row["recognised"])
            for row in valid_rows
        ]
        return create_asr_error_tasks(transcript_pairs)
    return [ProbeTask(Path(source.name).stem, "", list(_iter_labelled_examples(valid_rows)))]


def _iter_rows(source: SourceFile) -> Iterator[Row]:
    user_columns = source.options.columns
    role_by_name = {
        name: role
        for role, names in COLUMN_NAMES_BY_ROLE.items()
        if role not in user_columns
        for name in names
    }
    role_by_name |= {normalize_column_name(name): role for role, name in user_columns.items() if name}

    @cache  # the column names are repeated with every row
    def get_role(column_name: str) -> str | None:
        return role_by_name.get(normalize_column_name(column_name))

    def is_header(column_names: Sequence[str]) -> bool:
        return any(map(get_role, column_names))

    table = read_rows(source, is_header)
    if table is None:
        raise ValueError(
            "the table has no header with a text and a label column. Name them with --column text=NAME "
            "--column label=NAME"
        )
    for column_names, values in table:
        cells = [
            (role, normalize_text(format_cell(value)))
            for column_name, value in zip(column_names, values, strict=False)
            if (role := get_role(column_name))
        ]
        row = dict(cells)
        if len(row) < len(cells):
            column_counts = Counter(role for role, _ in cells)
            role = next(role for role, count in column_counts.items() if count > 1)
            raise ValueError(f"several columns match the role {role!r}. Name one with --column {role}=NAME")
        check_text_length(row.get("text", ""), "text")
        yield row


def _validate_rows(rows: Iterable[Row], required_roles: Sequence[str]) -> Iterator[Row]:
    for row in rows:
        for role in required_roles:
            if role not in row:
                raise ValueError(f"no column has the role {role!r}. Name one with --column {role}=NAME")
        yield row


def _iter_labelled_examples(rows: Iterable[Row]) -> Iterator[ProbeExample]:
    label_by_lowercase: dict[str, str] = {}  # makes `Yes` and `yes` one class
    split_by_conversation: dict[str, str] = {}
    for row in rows:
        split = row.get("split", "").lower().replace("dev", "va")[:2]
        if "split" in row and split not in SPLIT_WEIGHTS:
            raise ValueError(f"the split is {row['split']!r}, but must be train, validation or test")
        for role in LABELLED_TEXT_ROLES:
            if not row[role]:
                raise ValueError(f"the {role} is empty")
        conversation = row.get("conversation")
        if conversation and split_by_conversation.setdefault(conversation, split) != split:
            raise ValueError(f"the conversation {conversation!r} is in two splits")
        label = label_by_lowercase.setdefault(row["label"].lower(), row["label"])
        yield ProbeExample(row["text"], label, conversation or row["text"], split=split)
