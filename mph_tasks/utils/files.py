"""File writes that are safe against interruption, a full disk and concurrent processes."""

import os
import tempfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from mph_tasks.errors import MphError
from mph_tasks.utils.hashing import compute_digest
from mph_tasks.utils.resources import get_cache_directory


def ensure_cache_directory(name: str) -> Path:
    """Return the cache subdirectory `name`, after creating it and checking that it is writable."""
    directory = get_cache_directory() / name
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise MphError(
            f"Cannot write to the cache {directory}: {error.strerror}. Set MPH_CACHE to a writable directory."
        ) from None
    return directory


@contextmanager
def wrap_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` to an `MphError` that names `path`, which the error of a failed write omits."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise MphError(f"Cannot write {path}: {cause}.") from None


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with wrap_write_errors(path):
            yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def lock_path(path: Path, blocking: bool = True) -> Iterator[None]:
    """Hold an inter-process lock on `path`. If `blocking` is false and it is locked, raise `MphError`."""
    from filelock import FileLock, Timeout

    lock_file = ensure_cache_directory("locks") / compute_digest(str(path.resolve()))
    try:
        with FileLock(lock_file, timeout=-1 if blocking else 0):
            yield
    except Timeout:
        raise MphError(f"Another mph command is writing to {path}.") from None


def check_output_absent(
    path: Path, *, force: bool, option: str = "--out", ignored_names: Container[str] = ()
) -> None:
    """Raise `MphError` if `path` is a file, or a directory with entries other than `ignored_names`.

    `option` is the command-line option that named `path`.
    """
    is_occupied = (
        any(entry.name not in ignored_names for entry in path.iterdir()) if path.is_dir() else path.exists()
    )
    if is_occupied and not force:
        state = "is not empty" if path.is_dir() else "exists"
        raise MphError(f"{path} {state}. Name another with {option}, or pass --force to replace it.")
