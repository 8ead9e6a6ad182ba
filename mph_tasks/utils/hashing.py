"""Hashes and shuffles that are the same in every Python version."""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any


def compute_digest(value: Any) -> str:
    """Return a 16-digit hash of a JSON-serializable `value`."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def shuffle_by_hash[T](values: Iterable[T], key: Callable[[T], str]) -> list[T]:
    """Return `values` sorted by the hash of their `key`. Unlike `random.shuffle`, this order is frozen."""
    return sorted(values, key=lambda value: hashlib.sha256(key(value).encode()).digest())
