"""The base class of stored files' schemas, and the reading of versioned JSON."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydantic_core
from pydantic import BaseModel, ConfigDict

from mph_tasks.errors import create_read_error


class StoredModel(BaseModel):
    """Every field declares its stored key as its `alias`, so that renaming a field changes no file."""

    model_config = ConfigDict(serialize_by_alias=True)

    @classmethod
    def get_stored_keys(cls) -> set[str]:
        return {field.alias for field in cls.model_fields.values() if field.alias}


@contextmanager
def open_stored_json(path: Path, description: str = "") -> Iterator[Any]:
    """Yield the parsed content of `path`.

    An error that malformed content causes, here or in the block, becomes an `MphError`. Its message names
    `description`, or else `path`.
    """
    try:
        content = path.read_bytes()
        yield pydantic_core.from_json(content.decode(json.detect_encoding(content)))
    except (ArithmeticError, AttributeError, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise create_read_error(description or path, error) from None


def check_format(content: Any, newest_format: int) -> None:
    """Raise `ValueError` if the `format` of `content` is above `newest_format`."""
    stored_format = content.get("format") if isinstance(content, dict) else None
    if isinstance(stored_format, int) and stored_format > newest_format:
        raise ValueError(
            f"its format is {stored_format}, and this release reads up to {newest_format}. Upgrade mph-tasks"
        )
