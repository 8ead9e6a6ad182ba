"""The error that is reported to the user without a traceback, and conversions to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class MphError(ValueError):
    """An error that the user can fix. The message names the cause and the remedy."""


@contextmanager
def wrap_errors(message_prefix: str) -> Iterator[None]:
    """Convert any exception to `MphError`, for code in which invalid input can raise almost any type."""
    try:
        yield
    except MphError:
        raise
    except Exception as error:
        raise MphError(f"{message_prefix}: {error}") from None


def create_read_error(source: object, error: Exception) -> MphError:
    """Return the error for an unreadable `source`. Only the first of pydantic's errors is reported."""
    cause = str(error)
    if isinstance(error, KeyError):
        cause = f"it lacks {error}"
    elif hasattr(error, "errors"):
        first_error = error.errors()[0]
        field_path = ".".join(map(str, first_error["loc"]))
        cause = f"{field_path} {first_error['msg']}".strip()
    return MphError(f"Cannot read {source}: {cause.rstrip('.')}.")


def import_optional(module_name: str, extra: str) -> Any:
    """Import a module of the optional dependency group `extra`, or raise `MphError`."""
    try:
        return import_module(module_name)
    except ModuleNotFoundError:
        raise MphError(
            f"This needs {module_name}. In your clone of mph-tasks, run: pip install '.[{extra}]'"
        ) from None
