"""Every generated report file has a marker, so that a user's own file is never replaced by accident."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from mph_tasks.errors import MphError
from mph_tasks.utils.files import replace_atomically

type FileContents = Mapping[Path, str | bytes]
MARKER = "Made by mph-tasks, which may replace this file."
HTML_MARKER = f"<!-- {MARKER} -->"
TEX_MARKER = f"% {MARKER}"
JSON_MARKER = f'{{\n "made": "{MARKER}"'
# CSV has no comments, so the start of the header serves as the marker.
CSV_MARKERS = (
    '"task","model","baseline","revision","dtype","chat","rank_best"',
    '"model","label","task","question"',
)
PREFIX_LENGTH = 2000  # characters, within which an SVG figure has its metadata


def write_generated_files(contents: FileContents, force: bool) -> None:
    """Write no file if any would replace one that lacks the marker, unless `force` is set."""
    check_replaceable(contents, force)
    for path, content in contents.items():
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def check_replaceable(paths: Iterable[Path], force: bool) -> None:
    for path in paths:
        if not force and path.exists() and not _has_marker(path):
            raise MphError(
                f"{path} exists, and lacks the marker of a file that mph-tasks generated. Name another path, "
                "or pass --force to replace it."
            )


def _has_marker(path: Path) -> bool:
    """The marker's position counts, because a user's own page may embed one of our charts."""
    if path.suffix in (".pdf", ".parquet"):  # in their metadata
        return MARKER.encode() in path.read_bytes()
    with path.open(encoding="utf-8", errors="replace") as file:
        prefix = file.read(PREFIX_LENGTH)
    is_figure = prefix.startswith("<?xml") and f"<dc:title>{MARKER}" in prefix.partition("</metadata>")[0]
    return is_figure or prefix.startswith(
        (HTML_MARKER, f"<!doctype html>\n{HTML_MARKER}", TEX_MARKER, JSON_MARKER, *CSV_MARKERS)
    )
