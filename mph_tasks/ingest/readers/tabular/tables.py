"""Converts the rows of a table to messages."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import chain, groupby, islice
from operator import itemgetter

from msgspec.structs import replace

from mph_tasks.ingest.readers.person_ids import get_person_id
from mph_tasks.ingest.readers.records import (
    REASON_BOT,
    REASON_NOTICE,
    REASON_UNKNOWN_SPEAKER,
    ExportOrigin,
    RawMessage,
    RawPerson,
    ReaderRemark,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import SourceFile
from mph_tasks.ingest.readers.tabular.columns import ColumnIndices, resolve_columns
from mph_tasks.ingest.readers.tabular.ordering import sort_messages
from mph_tasks.ingest.readers.tabular.rows import (
    Header,
    Row,
    Rows,
    format_cell,
    normalize_column_name,
    replay_rows,
)
from mph_tasks.ingest.readers.tabular.time_detection import TableSample
from mph_tasks.ingest.readers.tabular.times import MISSING_VALUES, TimeColumn
from mph_tasks.utils.text import parse_boolean

NOTICE_TYPE = re.compile(
    r"join(?:ed)?|leave|left|part|quit|system|service|systemeventmessage|guildmemberjoin|pinneditem"
    r"|(?:channel|group)(?:join|leave|topic|purpose|name|archive|unarchive|pinnedmessage)"
)
DELETED_VALUES = {"", "[deleted]", "[removed]", "[missing]", "deleted user"}
BOOLEAN_VALUES = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
SAMPLE_ROW_COUNT = 500


def read_table(
    source: SourceFile, rows: Rows, format_name: str = "a table", sheet_name: str = ""
) -> RecordIterator:
    """Yield the people, then the messages in chronological order."""
    options = source.options
    table = MessageTable(source, sheet_name)
    first_rows = []
    for header, row in islice(rows, SAMPLE_ROW_COUNT):
        table.resolve_layout(header)  # while an error can still report this row
        first_rows.append((source.position, header, row))
    if not first_rows:
        return
    rows = chain(replay_rows(source, first_rows, final_position=source.position), rows)
    source.position = 0
    table.check_required_roles()
    yield ExportOrigin(format_name)

    sample = TableSample([(header, row) for _, header, row in first_rows], table.columns_by_header)
    if "time" not in options.columns and (time_column_names := sample.detect_time_columns()):
        table.set_time_columns(time_column_names)
    yield from table.add_rows(rows)
    table.check_column_options()
    yield ReaderRemark(table.describe_columns())

    messages = _convert_replies_to_addressees(table.messages)
    if "time" in options.columns and not options.get_column_names("time"):
        yield from messages
    else:
        yield from sort_messages(messages, table.times, sample.find_descending_column)


class RowLayout:
    """The column indices of one header, resolved once for all of its rows."""

    def __init__(self, header: Header, columns: ColumnIndices) -> None:
        self.columns = columns
        self._column_count = len(header)
        self._min_cell_count = max(columns.speaker[:1] + columns.text[:1], default=0) + 1
        # -1 selects the empty cell that `extract_cells` appends, for a role that has no column.
        scalar_indices = [
            indices[0] if indices else -1
            for indices in (columns.text, columns.id, columns.reply_to, columns.time, columns.time[1:])
        ]
        name_indices = columns.speaker + columns.speaker_names
        self._get_values = itemgetter(*scalar_indices, *name_indices, *columns.conversation)
        self.name_slice = slice(len(scalar_indices), len(scalar_indices) + len(name_indices))
        self.conversation_slice = slice(self.name_slice.stop, None)

    def pad_row(self, row: Row) -> Row:
        """Return `row` with a cell for every column. Only cells after the speaker and text may be absent."""
        if len(row) < self._min_cell_count:
            raise ValueError(
                f"the row has only {len(row)} of {self._column_count} cells. "
                "Put text that contains a line break in double quotes"
            )
        return [*row, *[""] * (self._column_count - len(row))]

    def extract_cells(self, row: Row) -> tuple[str, ...]:
        """Return the text, id, reply_to and two time cells, then the speaker and conversation cells."""
        values = self._get_values([*row, ""])
        try:
            return tuple(map(str.strip, values))
        except TypeError:  # JSON and Parquet have other types than `str`
            return tuple(map(format_cell, values))


class MessageTable:
    """Collects a table's messages, because their order is known only after the last row."""

    def __init__(self, source: SourceFile, sheet_name: str) -> None:
        self.messages: list[RawMessage] = []
        self.times = TimeColumn(source.options.day_first)
        self._options = source.options
        self._layouts: dict[Header, RowLayout] = {}
        self._time_column_names: list[str] = []
        # By the number of speaker columns, then by the cells of those and of the other name columns.
        self._speaker_ids = defaultdict[int, dict[tuple[str, ...], str]](dict)
        self._get_conversation_key = cache(partial(_create_conversation_key, str(source.path), sheet_name))

    @property
    def columns_by_header(self) -> dict[Header, ColumnIndices]:
        return {header: layout.columns for header, layout in self._layouts.items()}

    def resolve_layout(self, header: Header) -> RowLayout:
        if header not in self._layouts:
            columns = resolve_columns(header, self._options)
            if self._time_column_names:
                time_indices = [header.index(name) for name in self._time_column_names if name in header]
                columns = columns._replace(time=time_indices)
            self._layouts[header] = RowLayout(header, columns)
        return self._layouts[header]

    def set_time_columns(self, names: list[str]) -> None:
        self._time_column_names = names
        self._layouts.clear()

    def add_rows(self, rows: Rows) -> Iterator[RawPerson]:
        """Append each row's message to `messages`. Yield new speakers, and addressees that have names."""
        for header, header_rows in groupby(rows, itemgetter(0)):
            yield from self._add_header_rows(self.resolve_layout(header), header_rows)

    def _add_header_rows(self, layout: RowLayout, rows: Rows) -> Iterator[RawPerson]:
        """This loop dominates the time to read a large table, so it skips the roles that have no column."""
        columns = layout.columns
        bot_indices = columns.bot
        type_indices = columns.type
        addressee_indices = columns.addressee
        label_indices = columns.label
        speaker_ids = self._speaker_ids[len(columns.speaker)]
        for header, row in rows:
            if len(row) < len(header):
                row = layout.pad_row(row)
            cells = layout.extract_cells(row)
            text, message_id, reply_to, time, date = cells[:5]
            is_bot = BOOLEAN_VALUES.get(format_cell(row[bot_indices[0]]).lower()) if bot_indices else None

            speaker_names = cells[layout.name_slice]
            if (speaker := speaker_ids.get(speaker_names)) is None:
                speaker = speaker_ids[speaker_names] = _get_speaker_id(speaker_names[: len(columns.speaker)])
                if speaker:
                    names = tuple(name for name in speaker_names if get_person_id(name) not in DELETED_VALUES)
                    yield RawPerson(speaker, names, is_bot)
            addressee = ""
            if addressee_indices:
                addressee = get_person_id(_normalize_id(format_cell(row[addressee_indices[0]])))
                if addressee and columns.addressee_names:
                    name_indices = addressee_indices + columns.addressee_names
                    yield RawPerson(addressee, tuple(format_cell(row[index]) for index in name_indices))

            if type_indices and _is_notice_type(format_cell(row[type_indices[0]])):
                exclusion_reason = REASON_NOTICE
            elif is_bot:
                exclusion_reason = REASON_BOT
            else:
                exclusion_reason = "" if speaker else REASON_UNKNOWN_SPEAKER
            self.times.append(time, date)
            self.messages.append(
                RawMessage(
                    self._get_conversation_key(cells[layout.conversation_slice]),
                    speaker,
                    "" if text in DELETED_VALUES else text,
                    "" if message_id in MISSING_VALUES else _normalize_id(message_id),
                    0,  # the messages are yielded in order, so they need no time
                    addressee,
                    "" if reply_to in MISSING_VALUES else _normalize_id(reply_to),
                    exclusion_reason,
                    should_answer=_parse_label(format_cell(row[label_indices[0]])) if label_indices else None,
                )
            )

    def check_required_roles(self) -> None:
        """Raise `ValueError` if no header so far has a speaker column, or none has a text column.

        A single JSON record, such as a notice or an image, may lack either.
        """
        for role in ("speaker", "text"):
            if not any(getattr(layout.columns, role) for layout in self._layouts.values()):
                raise ValueError(
                    f"there is no {role} column among {', '.join(self._list_column_names())}. "
                    f"Pass --column {role}=NAME"
                )

    def check_column_options(self) -> None:
        """Raise `ValueError` if `--column` names a column that is in no header."""
        column_names = self._list_column_names()
        normalized_names = set(map(normalize_column_name, column_names))
        for role in self._options.columns:
            for name in self._options.get_column_names(role):
                if normalize_column_name(name) not in normalized_names:
                    raise ValueError(
                        f"--column {role}={name} matches no column. The columns are {', '.join(column_names)}"
                    )

    def describe_columns(self) -> str:
        names_by_role: dict[str, set[str]] = {role: set() for role in ColumnIndices._fields}
        for header, layout in self._layouts.items():
            for role, indices in layout.columns._asdict().items():
                names_by_role[role].update(header[index] for index in indices)
        name_columns = names_by_role.pop("speaker_names") | names_by_role.pop("addressee_names")
        if not self.times.has_values:
            del names_by_role["time"]
        assignments = [
            f"{role}={' + '.join(sorted(names))}" for role, names in names_by_role.items() if names
        ]
        sentences = [f"Columns used: {', '.join(assignments)}."]
        if name_columns:
            sentences.append(f"More names from {', '.join(sorted(name_columns))}.")
        if not self.times.has_values:
            sentences.append("No column gives the time.")
        return " ".join(sentences)

    def _list_column_names(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self._layouts)))


def _get_speaker_id(speaker_cells: Sequence[str]) -> str:
    """Return "" for a deleted account, because some exports give all deleted accounts one id."""
    person_ids = [get_person_id(cell) for cell in speaker_cells if cell]
    if not person_ids or person_ids[0] in DELETED_VALUES or "deleted user" in person_ids:
        return ""
    return _normalize_id(person_ids[0])


def _parse_label(cell: str) -> bool | None:
    """Return None for a message without a label. A dash is refused, since it can mean either that or no."""
    if cell in MISSING_VALUES and cell != "-":
        return None
    if (label := parse_boolean(cell)) is None:
        raise ValueError(f"the label {cell[:40]!r} is unclear. Write yes or no, or leave the cell empty")
    return label


def _create_conversation_key(path: str, sheet_name: str, cells: tuple[str, ...]) -> tuple[str, ...]:
    return (path, sheet_name, *map(_normalize_id, cells))


@lru_cache
def _is_notice_type(message_type: str) -> bool:
    return bool(NOTICE_TYPE.fullmatch(normalize_column_name(message_type)))


def _normalize_id(text: str) -> str:
    """Return `12` for full-width digits, and for `12.0`, as pandas writes a column with missing values."""
    if text.isdigit():
        return text if text.isascii() else unicodedata.normalize("NFKC", text)
    if "+" in text and re.fullmatch(r"\d(?:[.,]\d+)?[eE]\+\d+", text):
        raise ValueError(f"a spreadsheet has rounded the id {text}. Import the original with its ids as text")
    return text[:-2] if text.endswith((".0", ",0")) else text


def _convert_replies_to_addressees(messages: list[RawMessage]) -> list[RawMessage]:
    """Move `reply_to` to `addressee` if that column contains speakers instead of message ids."""
    reply_targets = {message.reply_to for message in messages} - {""}
    if not reply_targets or any(message.id in reply_targets for message in messages):
        return messages
    if not {message.speaker for message in messages}.isdisjoint(map(get_person_id, reply_targets)):
        return [
            replace(message, addressee=message.addressee or get_person_id(message.reply_to), reply_to="")
            for message in messages
        ]
    if not any(message.id for message in messages):
        raise ValueError(
            "the reply_to column contains message ids, but there is no id column. Pass --column id=NAME, "
            "or ignore the replies with --column reply_to="
        )
    return messages
