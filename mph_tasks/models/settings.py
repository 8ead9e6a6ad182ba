"""Formats model and generation settings for run files."""

import json
import re
from collections.abc import Mapping
from typing import Any

from mph_tasks.utils.hashing import compute_digest

MAX_RECORDED_LENGTH = 80  # characters of a value


def format_settings(settings: Mapping[str, Any]) -> tuple[str, ...]:
    """Return `name=value` for each setting, as a run file records it. A long value is hashed."""
    return tuple(f"{name}={_format_value(settings[name])}" for name in sorted(settings))


def _format_value(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    is_word = isinstance(value, str) and re.fullmatch(r"[\w.-]+", value)
    text = value if is_word else json.dumps(value, sort_keys=True, default=str)
    return text if len(text) <= MAX_RECORDED_LENGTH else f"#{compute_digest(text)[:8]}"
