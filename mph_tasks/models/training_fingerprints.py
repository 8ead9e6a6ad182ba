"""Hashes of the texts that `mph tune` trained a model on. A run excludes the items that match them."""

import logging
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from transformers.utils import cached_file

from mph_tasks.core.conversation import Conversation
from mph_tasks.ingest.overlap import (
    TextSignature,
    compute_chat_signatures,
    compute_text_signature,
    list_distinctive_affixes,
)

FINGERPRINTS_FILE = "mph-seen.npy"
MIN_MATCH_COUNT = 3  # one text gives at most two matches, and a single shared text may be a stock phrase
logger = logging.getLogger(__name__)


class TrainingFingerprints:
    def __init__(self, hashes: Iterable[int] = ()) -> None:
        self._hashes = set(hashes)

    @classmethod
    def from_pretrained(cls, config: Any, revision: str | None) -> TrainingFingerprints:
        """Load the fingerprints of the tuned model that `config` describes, from its directory or the Hub."""
        path = cached_file(
            config.name_or_path,
            FINGERPRINTS_FILE,
            revision=revision,
            _raise_exceptions_for_missing_entries=False,
        )
        if not path:
            logger.warning(
                "The tuned model %s has no %s, so the items that it was tuned on cannot be excluded.",
                config.name_or_path,
                FINGERPRINTS_FILE,
            )
            return cls()
        return cls(np.load(path).tolist())

    def add_texts(self, texts: Iterable[str]) -> None:
        """Add the consecutive `texts` of one conversation."""
        self._hashes |= _compute_hashes([compute_text_signature(text) for text in texts])

    def save(self, model_directory: Path) -> None:
        np.save(model_directory / FINGERPRINTS_FILE, np.array(sorted(self._hashes), np.uint64))

    def contains(self, conversation: Conversation) -> bool:
        """Return whether the model was trained on the true response, or on several of the turns."""
        signatures = compute_chat_signatures(conversation)
        matches = self._hashes & _compute_hashes(signatures)
        response_hashes = _compute_hashes(signatures[len(conversation.turns) :])
        return len(matches) >= MIN_MATCH_COUNT or not matches.isdisjoint(response_hashes)


def _compute_hashes(signatures: Sequence[TextSignature]) -> set[int]:
    """Hash each distinctive affix, and each pair of adjacent non-empty texts, which identifies short ones."""
    keys = list_distinctive_affixes(signatures)
    keys += [" ".join(first + second) for first, second in pairwise(signatures) if any(first) and any(second)]
    return {xxhash.xxh3_64_intdigest(key.encode()) for key in keys}
