"""Splits an export's conversations into a training split and a held-out split."""

from collections.abc import Sequence
from dataclasses import replace

from mph_tasks.ingest.export import Export
from mph_tasks.ingest.sampling import MIN_SPEAKERS
from mph_tasks.tuning.serialization import serialize_post
from mph_tasks.utils.hashing import shuffle_by_hash

HELD_OUT_FRACTION = 0.05  # of the conversations
MIN_HELD_OUT_COUNT = 2  # unless that is more than half of the conversations


def split_export(export: Export, seed: int) -> tuple[Export, Export]:
    """Return the training and held-out splits. Neither has a conversation with fewer than `MIN_SPEAKERS`."""

    def get_shuffle_key(index: int) -> str:
        posts = export.conversations[index]
        return f"{seed} {serialize_post(posts[0])} {serialize_post(posts[-1])}"

    group_indices = [
        index
        for index, posts in enumerate(export.conversations)
        if len({post.speaker for post in posts}) >= MIN_SPEAKERS
    ]
    indices = shuffle_by_hash(group_indices, get_shuffle_key)
    held_out_count = min(max(round(HELD_OUT_FRACTION * len(indices)), MIN_HELD_OUT_COUNT), len(indices) // 2)
    return (
        _select_conversations(export, indices[held_out_count:]),
        _select_conversations(export, indices[:held_out_count]),
    )


def _select_conversations(export: Export, indices: Sequence[int]) -> Export:
    return replace(
        export,
        conversations=[export.conversations[index] for index in indices],
        parent_distances=[export.parent_distances[index] for index in indices],
        flags=[export.flags[index] for index in indices],
    )
