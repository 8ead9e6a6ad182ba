"""The values that `measure_masking.py` injects into real text. The templates and lists are model-written."""

from typing import NamedTuple


class Injection(NamedTuple):
    kind: str
    text: str
    targets: tuple[str, ...]  # the parts of `text` that must be masked, or must remain in a look-alike
    is_clause: bool = True  # it is inserted before or after a message, and otherwise between any two words
