"""Person ids for formats that identify people only by name."""

import unicodedata
from functools import lru_cache

from mph_tasks.ingest.name_matching import fold_case


@lru_cache(maxsize=1 << 16)
def get_person_id(name: str) -> str:
    """Return `name` with its case, Unicode composition and whitespace normalized."""
    return fold_case(unicodedata.normalize("NFC", " ".join(name.split())))
