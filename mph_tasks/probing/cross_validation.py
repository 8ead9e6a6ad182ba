"""Splits a probe's examples into training, validation and test sets that share no conversation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from mph_tasks.probing.tasks import FOLD_COUNT, ProbeExample, has_predefined_splits


class Fold(NamedTuple):
    """Boolean masks over the examples."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def create_folds(examples: Sequence[ProbeExample], seed: int) -> list[Fold]:
    """Return one fold for predefined splits, and otherwise FOLD_COUNT folds that test every example once.

    The conversations are partitioned. Fold i tests on partition i, and validates on partition i + 1.
    """
    if has_predefined_splits(examples):
        splits = np.array([example.split for example in examples])
        return [Fold(train=splits == "tr", validation=splits == "va", test=splits == "te")]
    labels = [example.label for example in examples]
    conversations = [example.conversation for example in examples]
    splitter = StratifiedGroupKFold(FOLD_COUNT, shuffle=True, random_state=seed)
    partitions = np.zeros(len(examples), int)
    for partition, (_, example_indices) in enumerate(splitter.split(partitions, labels, conversations)):
        partitions[example_indices] = partition
    offsets_by_fold = [(partitions - index) % FOLD_COUNT for index in range(FOLD_COUNT)]
    return [
        Fold(train=offsets > 1, validation=offsets == 1, test=offsets == 0) for offsets in offsets_by_fold
    ]
