"""Splits the attention of a forward pass into blocks of consecutive nodes.

A block attends only to itself and to the ancestors of its first node. So those keys are gathered, and an
ordinary attention kernel supports any tree.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch

from mph_tasks.models.scoring.attention_interface import PositionMask
from mph_tasks.models.scoring.model_access import copy_to_device


class BlockShape(NamedTuple):
    row_count: int
    key_multiple: int  # key counts are rounded up to it, because libraries compile a kernel for each shape
    max_group_pairs: int  # of a query node and a key, in one kernel call. A group has at least one block.


class BlockGroup(NamedTuple):
    """Consecutive blocks that are padded to the same number of keys, for one kernel call."""

    key_slots: torch.Tensor  # [block, key]
    is_visible: torch.Tensor  # [block, row, key]


@dataclass(frozen=True)
class SlotLayout:
    """The keys of a forward pass, by slot: first the cached ancestors, then the nodes that it computes."""

    positions: np.ndarray
    subtree_ends: np.ndarray  # as slots
    cached_count: int

    def iter_block_groups(
        self, mask: PositionMask, shape: BlockShape, device: torch.device
    ) -> Iterator[BlockGroup]:
        """Yield groups that cover the computed nodes in order."""
        slot_count = len(self.positions)
        positions, subtree_ends = copy_to_device(np.stack([self.positions, self.subtree_ends]), device)
        for query_slots, key_slots in self._iter_group_slots(mask, shape):
            keys = copy_to_device(key_slots, device)[:, None]
            queries = torch.arange(query_slots.start, query_slots.stop, device=device).view(len(keys), -1, 1)
            is_causal = keys <= queries  # false for padding
            keys = keys.clamp(max=slot_count - 1)
            is_ancestor = is_causal & (queries < subtree_ends[keys])
            yield BlockGroup(keys[:, 0], is_ancestor & mask.is_visible(positions[queries], positions[keys]))

    def _iter_group_slots(self, mask: PositionMask, shape: BlockShape) -> Iterator[tuple[range, np.ndarray]]:
        """Yield each group's query slots, and its key slots, which are padded with the number of slots."""
        slot_count = len(self.positions)
        starts = range(self.cached_count, slot_count, shape.row_count)
        blocks = [range(start, min(start + shape.row_count, slot_count)) for start in starts]
        key_slots_by_block = {block: self._list_key_slots(block, mask) for block in blocks}
        max_key_count = max(map(len, key_slots_by_block.values()))
        group_size = max(shape.max_group_pairs // (shape.row_count * max_key_count), 1)
        partial_blocks = [(blocks.pop(),)] if len(blocks[-1]) < shape.row_count else []
        for group in [*batched(blocks, group_size), *partial_blocks]:
            key_count = max(len(key_slots_by_block[block]) for block in group)
            # At most 16 shapes for each doubling, or a long context would fragment the heap.
            key_multiple = max(shape.key_multiple, 2 ** key_count.bit_length() // 32)
            padded_slots = np.full((len(group), key_count + -key_count % key_multiple), slot_count)
            for row, block in zip(padded_slots, group, strict=True):
                row[: len(key_slots_by_block[block])] = key_slots_by_block[block]
            yield range(group[0].start, group[-1].stop), padded_slots

    def _list_key_slots(self, block: range, mask: PositionMask) -> np.ndarray:
        """Omit an ancestor that is outside the window of even the nearest query in `block`."""
        slots = np.flatnonzero(self.subtree_ends[: block.stop] > block.start)
        key_positions = self.positions[slots]
        query_positions = np.maximum(key_positions, self.positions[block.start : block.stop].min())
        return slots[mask.is_visible(*map(torch.from_numpy, (query_positions, key_positions))).numpy()]
