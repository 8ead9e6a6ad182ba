"""Parses a table's time column, in any common notation, into numeric sort keys."""

import math
import re
from array import array
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from dateutil import parser

TIME_OF_DAY = re.compile(
    r"(?<![\d:+-])(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s*([ap])\.?\s?m\b\.?)?", re.IGNORECASE
)
NUMERIC_DATE = re.compile(r"(?<![\d./-])(\d\d?)([./-])(\d\d?)\2\d\d")
NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
DATE_AND_HOUR = re.compile(r"(\d\d?[./-]\d\d?[./-]\d{2,4},?) (\d\d?)")
EAST_ASIAN_DATE = re.compile(r"(\d{4})[年년.] ?(\d\d?)[月월.] ?(\d\d?)[日일.]?")
MISSING_VALUES = {"", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None"}
# By `MM` and by `MM:SS`.
SECONDS_PAST_HOUR = {f"{minutes:02}": 60 * minutes for minutes in range(60)} | {
    f"{seconds // 60:02}:{seconds % 60:02}": seconds for seconds in range(3600)
}
MAX_BACKWARD_SECONDS_WITHOUT_DATE = 3600
MAX_BACKWARD_SECONDS_WITHOUT_YEAR = 180 * 86400

SortKeys = tuple[float, float]  # one time if dates have the month first, and if they have the day first


class TimeColumn:
    """Stores both interpretations of each time, because a later row can show which one is correct."""

    def __init__(self, day_first: bool | None) -> None:
        self.day_first = day_first
        # A larger step backwards could be the start of a new day or year, rather than an unsorted row.
        self.max_backward_step = math.inf
        self._month_first_times = array("d")
        self._day_first_times = array("d")
        self._last_keys: SortKeys = (-math.inf, -math.inf)
        self._midnights_by_date: dict[str, SortKeys] = {}
        self._keys_by_hour: dict[str, SortKeys | None] = {}

    @property
    def has_values(self) -> bool:
        """Whether any row had a time."""
        return self._last_keys[0] > -math.inf

    def append(self, time: str = "", date: str = "") -> None:
        """Add a row's time cells, in either order. A row with no time gets that of the previous row."""
        if date:
            time = _join_date_and_time(time, date)
        # A fast path for `01/02/2024 10:30:15`: look up `01/02/2024 10` and `30:15`, and add them.
        hour, _, minutes_and_seconds = time.partition(":")
        offset = SECONDS_PAST_HOUR.get(minutes_and_seconds)
        if offset is not None and hour not in self._keys_by_hour:
            self._keys_by_hour[hour] = self._parse_hour(hour, time)
        if offset is not None and (hour_keys := self._keys_by_hour[hour]):
            self._last_keys = (hour_keys[0] + offset, hour_keys[1] + offset)
        elif time not in MISSING_VALUES:
            self._last_keys = self._parse_time(time)
        self._month_first_times.append(self._last_keys[0])
        self._day_first_times.append(self._last_keys[1])

    def list_interpretations(self) -> list[Sequence[float]]:
        """Return one sequence of sort keys, or two if it is unknown whether the day or the month is first."""
        if self.day_first is None and self._month_first_times != self._day_first_times:
            return [self._month_first_times, self._day_first_times]
        return [self._day_first_times if self.day_first else self._month_first_times]

    def _parse_hour(self, hour: str, cell: str) -> SortKeys | None:
        """Return the start of `hour`, a prefix of `cell`, or None if it does not match `DATE_AND_HOUR`."""
        if not (match := DATE_AND_HOUR.fullmatch(hour)):
            return None
        date = match[1]
        if date not in self._midnights_by_date:
            self._parse_time(cell)  # so that an error quotes the whole cell
            self._midnights_by_date[date] = self._parse_time(f"{date} 00:00")
        month_first_midnight, day_first_midnight = self._midnights_by_date[date]
        offset = 3600 * int(match[2])
        return month_first_midnight + offset, day_first_midnight + offset

    def _parse_time(self, text: str) -> SortKeys:
        """Also update `day_first` and `max_backward_step` with what `text` shows."""
        if (value := _parse_number_or_iso_time(text)) is not None:
            return value, value
        seconds = 0.0
        midnight = text
        if match := TIME_OF_DAY.search(text):
            seconds = _count_seconds_since_midnight(match)
            midnight = f"{text[: match.start()]}00:00{text[match.end() :]}"
        if midnight.strip("[]() ") == "00:00":
            self.max_backward_step = MAX_BACKWARD_SECONDS_WITHOUT_DATE
            return seconds, seconds
        try:
            month_first_midnight, day_first_midnight, implied_day_first = _parse_date(midnight)
        except ValueError, OverflowError:
            raise ValueError(
                f"{text!r} is not a valid time. Correct it, or keep the row order with --column time="
            ) from None
        if not _has_year(midnight):
            self.max_backward_step = min(self.max_backward_step, MAX_BACKWARD_SECONDS_WITHOUT_YEAR)
        if implied_day_first is not None:
            if self.day_first not in (None, implied_day_first):
                first_field = "day" if self.day_first else "month"
                raise ValueError(f"{text!r} cannot have the {first_field} first, unlike the other dates")
            self.day_first = implied_day_first
        return month_first_midnight + seconds, day_first_midnight + seconds


def _join_date_and_time(time: str, date: str) -> str:
    """Return `time` alone if it is already more than a time of day."""
    if TIME_OF_DAY.fullmatch(date) and not TIME_OF_DAY.fullmatch(time):
        time, date = date, time
    if date and (not time or TIME_OF_DAY.fullmatch(time)):
        return f"{TIME_OF_DAY.sub('', date)} {time}".strip()
    return time


def _parse_number_or_iso_time(text: str) -> float | None:
    try:
        if NUMBER.fullmatch(text):
            return float(text.replace(",", "."))
        return _get_timestamp(datetime.fromisoformat(text)) if text[:4].isdigit() else None
    except ValueError:
        return None


def _count_seconds_since_midnight(time_of_day: re.Match[str]) -> float:
    hours, minutes, seconds, meridiem = time_of_day.groups()
    hour = int(hours)
    if meridiem:
        hour = hour % 12 + (12 if meridiem.lower() == "p" else 0)
    return 3600 * hour + 60 * int(minutes) + float((seconds or "0").replace(",", "."))


@lru_cache(maxsize=1 << 16)
def _parse_date(text: str) -> tuple[float, float, bool | None]:
    """Return the month-first and day-first timestamps, and the value of `day_first` that `text` implies."""
    text = EAST_ASIAN_DATE.sub(r"\1-\2-\3 ", text).strip("[]() ")

    def parse_timestamp(*, day_first: bool) -> float:
        default = datetime(2000, 1, 1)
        return _get_timestamp(
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=_get_utc_offset)
        )

    # Only a date such as 01/02/2024 is ambiguous. With dots, every locale puts the day first.
    numeric_date = NUMERIC_DATE.search(text)
    if not numeric_date or numeric_date[2] == ".":
        timestamp = parse_timestamp(day_first=numeric_date is not None)
        return timestamp, timestamp, None
    implied_day_first = None
    if int(numeric_date[1]) > 12:
        implied_day_first = True
    elif int(numeric_date[3]) > 12:
        implied_day_first = False
    return parse_timestamp(day_first=False), parse_timestamp(day_first=True), implied_day_first


@lru_cache
def _has_year(date: str) -> bool:
    return bool(re.search(r"\d{4}", date) or NUMERIC_DATE.search(date))


def _get_utc_offset(abbreviation: str | None, offset: int | None) -> int:
    """Ignore `abbreviation`: one such as CET is ambiguous, and a file uses only one time zone."""
    return offset or 0


def _get_timestamp(time: datetime) -> float:
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
