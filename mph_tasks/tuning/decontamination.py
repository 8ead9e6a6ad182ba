"""Removes the text of protected subsets from an export, so that tuning contaminates no benchmark item."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import pairwise

from mph_tasks.core.conversation import Conversation
from mph_tasks.core.rows import Row, deserialize_row
from mph_tasks.corpora.subset_data import load_rows
from mph_tasks.errors import MphError
from mph_tasks.ingest.export import Export
from mph_tasks.ingest.overlap import (
    TextSignature,
    compute_chat_signatures,
    compute_text_signature,
    list_distinctive_affixes,
)
from mph_tasks.registry import TaskRegistry


def load_protected_rows(patterns: str, datasets: Sequence[str] | None) -> list[Row]:
    """Return the rows of the subsets, built in or in `datasets`, that match comma-separated `patterns`."""
    subsets = TaskRegistry.from_environment(datasets).subsets
    protected_subsets = [
        subset
        for name, subset in subsets.items()
        if any(fnmatchcase(name, pattern.strip()) for pattern in patterns.split(","))
    ]
    if patterns and not protected_subsets:
        raise MphError(f"--protect {patterns!r} matches no subset. The subsets are {', '.join(subsets)}.")
    try:
        return [row for subset in protected_subsets if not subset.is_scripted for row in load_rows(subset)]
    except MphError as error:
        raise MphError(
            f"{error}\nTo tune without checking for overlap with that subset, list the others in --protect."
        ) from None


def remove_overlap(export: Export, protected_rows: Iterable[Row]) -> Export:
    """Return `export` without the posts that occur in `protected_rows`.

    A short text such as "thanks" is removed only if an adjacent text matches too.
    """
    protected_affixes: set[str] = set()
    protected_pairs: set[tuple[TextSignature, TextSignature]] = set()
    for chat in map(deserialize_row, protected_rows):
        signatures = compute_chat_signatures(chat)
        protected_pairs.update(pairwise(signatures))
        if isinstance(chat, Conversation):  # false responses are protected too, but are adjacent to no turn
            signatures += map(compute_text_signature, chat.responses)
        protected_affixes.update(list_distinctive_affixes(signatures))

    retained_indices = []
    for posts in export.conversations:
        signatures = [compute_text_signature(export.participants.mask_text(post.text, {})) for post in posts]
        overlapping_indices = {
            index for index, signature in enumerate(signatures) if not protected_affixes.isdisjoint(signature)
        }
        for index, pair in enumerate(pairwise(signatures)):
            if pair in protected_pairs:
                overlapping_indices.update((index, index + 1))
        retained_indices.append([index for index in range(len(posts)) if index not in overlapping_indices])
    return _select_posts(export, retained_indices)


def _select_posts(export: Export, indices_by_conversation: Sequence[Sequence[int]]) -> Export:
    """Return `export` with only the posts at these indices. A reply to any other post loses its link."""
    selection = replace(export, conversations=[], parent_distances=[], flags=[])
    for indices, posts, links, flags in zip(
        indices_by_conversation, export.conversations, export.parent_distances, export.flags, strict=True
    ):
        new_indices = {old_index: new_index for new_index, old_index in enumerate(indices)}
        parent_distances = (
            new_index - new_indices.get(old_index - links[old_index], new_index)
            for old_index, new_index in new_indices.items()
        )
        selection.conversations.append([posts[index] for index in indices])
        selection.parent_distances.append(array("i", parent_distances))
        selection.flags.append(bytearray(flags[index] for index in indices))
    return selection
