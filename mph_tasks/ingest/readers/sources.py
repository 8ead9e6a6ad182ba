"""Input files, on disk or in a zip archive. An archive is read directly, and never extracted."""

import gzip
import io
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, cast

from mph_tasks.errors import MphError

MAX_MESSAGE_CHARACTERS = 100_000
MAX_LINE_CHARACTERS = 10_000_000
MAX_UNCOMPRESSED_BYTES = 4 << 30  # of one gzip file, or of all the readable members of an archive
# Attachments are not read, and do not count towards `MAX_UNCOMPRESSED_BYTES`.
ATTACHMENT_FILE_NAME = re.compile(
    r".*\.(?:png|jpe?g|gif|webp|heic|svg|tgs|mp[34]|m4a|mov|3gp|webm|ogg|opus|aac|amr|wav|pdf|html?|css|js"
    r"|woff2?|vcf|md)",
    re.IGNORECASE,
)
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")  # as the `surrogateescape` error handler represents one
SourcePath = Path | zipfile.Path


@dataclass(frozen=True)
class ReaderOptions:
    """The values of `--column`, `--encoding`, and `--day-first` or `--month-first`."""

    columns: Mapping[str, str] = field(default_factory=dict)  # by role; "" disables the role
    encoding: str = "utf-8"
    day_first: bool | None = None
    additional_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of a repeated role

    def get_column_names(self, role: str) -> list[str]:
        """Return every non-empty name that `--column` assigns to `role`."""
        return [name for name in (self.columns.get(role), *self.additional_columns.get(role, ())) if name]

    @property
    def has_numbered_columns(self) -> bool:
        """Whether `columns` contains column numbers, as for a table with no header."""
        return all(self.columns.get(role, "").isdecimal() for role in ("speaker", "text"))

    def check_roles(self, roles: Collection[str], repeatable_roles: Collection[str] = ()) -> None:
        """Raise `MphError` if a role is not in `roles`, or is repeated and not in `repeatable_roles`."""
        if unknown_roles := self.columns.keys() - roles:
            raise MphError(f"--column has no role {min(unknown_roles)!r}. The roles are {', '.join(roles)}.")
        if repeated_roles := self.additional_columns.keys() - repeatable_roles:
            role = min(repeated_roles)
            arguments = " and ".join(f"{role}={name}" for name in self.get_column_names(role))
            raise MphError(f"--column accepts one column for {role}, but got {arguments}. Pass only one.")


@dataclass
class SourceFile:
    """An input file, and the position in it that an error message reports."""

    path: SourcePath
    options: ReaderOptions
    position: int = 0  # counted from 1; 0 if an error would concern the whole file
    position_unit: str = "line"
    is_only_file: bool = True  # no other file is read with `options`

    def __str__(self) -> str:
        return f"{self.path}, {self.position_unit} {self.position}" if self.position else str(self.path)

    @property
    def name(self) -> str:
        """The file name in lower case, without `.gz`."""
        return self.path.name.lower().removesuffix(".gz")

    @property
    def is_gzipped(self) -> bool:
        return self.path.name.lower().endswith(".gz")

    @property
    def directory(self) -> SourcePath:
        return cast(SourcePath, self.path.parent)

    @property
    def grandparent_directory(self) -> SourcePath:
        return cast(SourcePath, self.directory.parent)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if self.is_gzipped else file  # type: ignore[misc]

    def iter_lines(self, strict: bool = True) -> Iterator[str]:
        """Yield each line, without a byte-order mark, and set `position` to its number.

        An undecodable byte raises `ValueError` if `strict` is true, and otherwise matches `UNDECODED_BYTE`.
        """
        self.position = 0
        character_count = 0
        with self.open() as file:
            read_line = io.TextIOWrapper(file, self.options.encoding, "surrogateescape").readline
            try:
                while line := read_line(MAX_LINE_CHARACTERS + 1):
                    self.position += 1
                    character_count += len(line)
                    if len(line) > MAX_LINE_CHARACTERS:
                        raise ValueError(
                            f"the line exceeds {MAX_LINE_CHARACTERS:,} characters. Remove or shorten it"
                        )
                    check_uncompressed_size(character_count)
                    if not line.isascii():
                        if strict and UNDECODED_BYTE.search(line):
                            raise ValueError(self.describe_encoding_error())
                        line = line.removeprefix("\ufeff")
                    yield line
            except UnicodeError:  # `surrogateescape` cannot represent invalid UTF-16
                raise ValueError(self.describe_encoding_error()) from None
        self.position = 0

    def read_head(self, line_count: int) -> list[str]:
        """Return the first `line_count` lines, which may contain undecodable bytes."""
        lines = list(islice(self.iter_lines(strict=False), line_count))
        self.position = 0
        return lines

    def read_bytes(self) -> bytes:
        with self.open() as file:
            content = file.read(MAX_UNCOMPRESSED_BYTES + 1) if self.is_gzipped else file.read()
        check_uncompressed_size(len(content))
        return content

    def describe_encoding_error(self) -> str:
        cause = f"the text is not valid {self.options.encoding}"
        if self.is_only_file:
            return f"{cause}. Pass its encoding, such as --encoding cp1252 or utf-16"
        return (
            f"{cause}, and all files must have the same encoding. Save each as UTF-8 "
            '(in Excel, "CSV UTF-8"), which is the default'
        )


def check_uncompressed_size(byte_count: int) -> None:
    if byte_count > MAX_UNCOMPRESSED_BYTES:
        raise ValueError(f"the uncompressed size exceeds {MAX_UNCOMPRESSED_BYTES >> 30} GiB. Split the file")


def check_text_length(text: str, field_name: str) -> None:
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise ValueError(f"the {field_name} exceeds {MAX_MESSAGE_CHARACTERS:,} characters")


def list_source_files(path: Path) -> list[SourcePath]:
    """Return the files in a directory or zip archive that may contain messages, or `[path]` for a file."""
    if path.is_dir():
        return _list_directory_files(path)
    if path.suffix.lower() == ".zip":
        return _list_archive_files(path)
    return [path]


def _list_directory_files(directory: Path) -> list[SourcePath]:
    """Search recursively, except in datasets that `mph build` wrote."""
    dataset_directories = {manifest.parent for manifest in directory.rglob("mph.json")}
    files: list[SourcePath] = []
    for path in sorted(directory.rglob("*")):
        is_in_dataset = not dataset_directories.isdisjoint(path.parents)
        if path.is_file() and not is_in_dataset and _may_contain_messages(path.relative_to(directory)):
            files += list_source_files(path)
    return files


def _list_archive_files(path: Path) -> list[SourcePath]:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise MphError(f"Cannot read {path}: {error}.") from None
    members = [
        member
        for member in archive.infolist()
        if _may_contain_messages(Path(member.filename)) and not member.is_dir()
    ]
    if sum(member.file_size for member in members) > MAX_UNCOMPRESSED_BYTES:
        raise MphError(
            f"The uncompressed size of {path} exceeds {MAX_UNCOMPRESSED_BYTES >> 30} GiB. "
            "Extract the archive, or split it."
        )
    return [zipfile.Path(archive, name) for name in sorted(member.filename for member in members)]


def _may_contain_messages(relative_path: Path) -> bool:
    is_hidden = any(part.startswith((".", "__", "~$")) and part != ".." for part in relative_path.parts)
    return not is_hidden and not ATTACHMENT_FILE_NAME.fullmatch(relative_path.name)
