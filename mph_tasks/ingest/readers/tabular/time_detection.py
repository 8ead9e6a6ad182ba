"""Detects time columns from a table's first rows, when the column names do not identify them."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cache, cached_property
from itertools import chain, product
from operator import attrgetter

from mph_tasks.ingest.readers.tabular.columns import ColumnIndices
from mph_tasks.ingest.readers.tabular.rows import Header, Row, format_cell, normalize_column_name
from mph_tasks.ingest.readers.tabular.times import MISSING_VALUES, NUMBER, TIME_OF_DAY, TimeColumn

ANY_MONTH = r"[^\W\d]{3,12}\.?"  # in any language
ENGLISH_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\b\.?"
DATE = re.compile(
    r"(?<![\d.])(?:\d{4}[-/.年년] ?\d\d?[-/.月월] ?\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){1,2})(?!\.?\d)"
    rf"|\b\d\d?\.?[ -](?:de )?{ANY_MONTH}[ ,-]+(?:de )?\d{{4}}|{ANY_MONTH} \d\d?,? \d{{4}}"
    rf"|\b\d\d?(?:st|nd|rd|th)?[ -]{ENGLISH_MONTH}|\b{ENGLISH_MONTH} +\d\d?(?![\d:])"
)
EPOCH_TIME = re.compile(r"1\d{9}(?:\d{3}){0,3}(?:[.,]\d+)?")  # seconds to nanoseconds, from 2001 to 2033
TIME_COLUMN_NAME = re.compile(r"time|date|stamp|epoch|unix|created|sent|posted|when|^ts|ts$")
OTHER_EVENT_COLUMN_NAME = re.compile(
    r"edit|updat|modif|delet|export|retriev|fetch|scrap|read|seen|join|expir|birth|due|^end"
)
MIN_AGREEMENT = 0.9  # the fraction of a column's values with one format, or of its steps with one sign
MIN_STEP_COUNT = 3  # fewer steps could all have one sign by chance
MAX_TIME_CHARACTERS = 60


class TimeFormat(StrEnum):
    NONE = ""
    DATETIME = "datetime"
    DATE = "date"
    TIME_OF_DAY = "time of day"
    EPOCH = "epoch"


class TableSample:
    """A table's first rows. Columns are addressed by name, since JSON records can have different keys."""

    def __init__(
        self, rows: Sequence[tuple[Header, Row]], columns_by_header: Mapping[Header, ColumnIndices]
    ) -> None:
        self._rows = rows
        self._columns_by_header = columns_by_header
        self._get_values = cache(self._extract_values)

    def detect_time_columns(self) -> list[str]:
        """Return the columns with the time of sending, or [] to keep those that were selected by name."""
        default_names = self._list_column_names(attrgetter("time"))
        default_formats = {
            _detect_column_format(values) for values in map(self._get_values, default_names) if any(values)
        }
        if default_formats and default_formats not in ({TimeFormat.DATE}, {TimeFormat.TIME_OF_DAY}):
            return []
        names_by_format = self._group_candidates(default_names)
        complete_names = names_by_format[TimeFormat.DATETIME] + [
            name
            for name in names_by_format[TimeFormat.EPOCH]
            if TIME_COLUMN_NAME.search(normalize_column_name(name)) or self._compute_trend(name)
        ]
        if complete_names:
            return [self._select_finest_column(complete_names)]
        time_names = names_by_format[TimeFormat.TIME_OF_DAY]
        date_names = names_by_format[TimeFormat.DATE]
        if pair := self._find_time_and_date_pair(time_names, date_names):
            return pair
        if default_formats:
            return []
        return [name for name in time_names + date_names if self._compute_trend(name)][:1]

    def find_descending_column(self) -> str | None:
        """Return a column whose numbers or times decrease, as if the newest message were first."""
        names = self._list_column_names(attrgetter("id")) + self._unused_column_names
        return next((name for name in names if self._compute_trend(name) < 0), None)

    @cached_property
    def _unused_column_names(self) -> list[str]:
        used_names = self._list_column_names(chain.from_iterable)
        all_names = dict.fromkeys(chain.from_iterable(self._columns_by_header))
        return [name for name in all_names if normalize_column_name(name) and name not in used_names]

    def _list_column_names(self, get_indices: Callable[[ColumnIndices], Iterable[int]]) -> list[str]:
        """Return the distinct names of the columns that `get_indices` selects in any header."""
        names = (
            header[index]
            for header, columns in self._columns_by_header.items()
            for index in get_indices(columns)
        )
        return list(dict.fromkeys(names))

    def _extract_values(self, name: str) -> list[str]:
        """Return the column `name` as text, with "" for each missing value, object or array."""
        index_by_header = {header: header.index(name) for header in self._columns_by_header if name in header}
        values = []
        for header, row in self._rows:
            index = index_by_header.get(header, len(row))
            has_scalar = index < len(row) and not isinstance(row[index], dict | list)
            text = format_cell(row[index]) if has_scalar else ""
            values.append("" if text in MISSING_VALUES else text)
        return values

    def _list_row_keys(self, role: str) -> list[tuple[str, ...]]:
        """Return each row's values in the columns of `role`."""
        columns = [self._get_values(name) for name in self._list_column_names(attrgetter(role))]
        return list(zip(*columns, strict=True)) if columns else [()] * len(self._rows)

    def _group_candidates(self, default_names: list[str]) -> dict[TimeFormat, list[str]]:
        """Group `default_names`, and the unused columns that could be the time of sending, by format."""
        names_by_format: dict[TimeFormat, list[str]] = {time_format: [] for time_format in TimeFormat}
        other_names = [
            name
            for name in self._unused_column_names
            if not OTHER_EVENT_COLUMN_NAME.search(normalize_column_name(name))
        ]
        for name in default_names + other_names:
            time_format = _detect_column_format(self._get_values(name))
            if time_format and (name in default_names or not self._is_speaker_attribute(name)):
                names_by_format[time_format].append(name)
        return names_by_format

    def _is_speaker_attribute(self, name: str) -> bool:
        """Return whether the column varies only between speakers, as an account's creation date does."""
        speakers = self._list_row_keys("speaker")
        values = self._get_values(name)
        distinct_pairs = set(zip(speakers, values, strict=True))
        return len(set(values)) > 1 and len(distinct_pairs) == len(set(speakers)) < len(speakers)

    def _find_time_and_date_pair(self, time_names: list[str], date_names: list[str]) -> list[str] | None:
        """Return a pair by which the rows are sorted. Raise `ValueError` if they are not sorted by date."""
        pairs = list(product(time_names, date_names))
        for time_name, date_name in pairs:
            if self._compute_trend(time_name, date_name):
                return [time_name, date_name]
        for time_name, date_name in pairs:
            if {1, -1} <= set(self._compute_step_signs(date_name)):
                options = " ".join(
                    f"--column {shlex.quote(f'time={name}')}" for name in (date_name, time_name)
                )
                raise ValueError(
                    f"the columns {date_name} and {time_name} contain times, but the rows are not sorted by "
                    f"them. Sort by them with {options}, or keep the row order with --column time="
                )
        return None

    def _select_finest_column(self, names: list[str]) -> str:
        """Return the column with the fewest ties. Raise `ValueError` if two of `names` disagree."""
        signs_by_name = {name: signs for name in names if any(signs := self._compute_step_signs(name))}
        if any(1 in signs and -1 in signs for signs in zip(*signs_by_name.values(), strict=True)):
            raise ValueError(
                f"the columns {' and '.join(signs_by_name)} contain times, but sort the rows differently. "
                "Pass the time of sending with --column time=NAME"
            )
        return min(signs_by_name, key=lambda name: signs_by_name[name].count(0), default=names[0])

    def _compute_step_signs(self, *names: str) -> list[int]:
        """Return, for each row, the sign of the change in time since its conversation's previous row."""
        time_column = TimeColumn(day_first=None)
        try:
            for values in zip(*map(self._get_values, names), strict=True):
                time_column.append(*values)
        except ValueError:
            return []
        conversations = self._list_row_keys("conversation")
        signs_by_interpretation = []
        for times in time_column.list_interpretations():
            signs = []
            previous_times: dict[tuple[str, ...], float] = {}
            for conversation, time in zip(conversations, times, strict=True):
                previous_time = previous_times.get(conversation, time)
                signs.append((time > previous_time) - (time < previous_time))
                previous_times[conversation] = time
            signs_by_interpretation.append(signs)
        return max(signs_by_interpretation, key=lambda signs: abs(sum(signs)))

    def _compute_trend(self, *names: str) -> int:
        """Return 1 if `MIN_AGREEMENT` of the changes are increases, -1 if they are decreases, or else 0."""
        first_value = next(filter(None, self._get_values(names[0])), "")
        if not NUMBER.fullmatch(first_value) and not _detect_value_format(first_value):
            return 0
        signs = [sign for sign in self._compute_step_signs(*names) if sign]
        if len(signs) < MIN_STEP_COUNT:
            return 0
        return next((sign for sign in (1, -1) if signs.count(sign) >= MIN_AGREEMENT * len(signs)), 0)


def _detect_column_format(values: list[str]) -> TimeFormat:
    """Return the format of `MIN_AGREEMENT` of the non-empty `values`, if at least half are non-empty."""
    non_empty_values = [value for value in values if value]
    if 2 * len(non_empty_values) < len(values) or not any(map(_detect_value_format, non_empty_values[:5])):
        return TimeFormat.NONE
    formats = [_detect_value_format(value) for value in non_empty_values]
    if TimeFormat.DATETIME in formats:  # a spreadsheet omits the time of day at midnight
        formats = [TimeFormat.DATETIME if format == TimeFormat.DATE else format for format in formats]
    modal_format = max(TimeFormat, key=formats.count)
    return modal_format if formats.count(modal_format) >= MIN_AGREEMENT * len(formats) else TimeFormat.NONE


def _detect_value_format(value: str) -> TimeFormat:
    if len(value) > MAX_TIME_CHARACTERS or "://" in value:
        return TimeFormat.NONE
    if EPOCH_TIME.fullmatch(value):
        return TimeFormat.EPOCH
    if TIME_OF_DAY.fullmatch(value.strip("[]()")):
        return TimeFormat.TIME_OF_DAY
    if not DATE.search(value):
        return TimeFormat.NONE
    return TimeFormat.DATETIME if TIME_OF_DAY.search(value) else TimeFormat.DATE
