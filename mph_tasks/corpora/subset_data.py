"""Loads and caches a subset's rows and items, and computes the hashes that identify its data."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mph_tasks.core.conversation import Conversation
from mph_tasks.core.corpus import Subset
from mph_tasks.core.question import Item, Question
from mph_tasks.core.rows import NOTE_COLUMNS, Row, deserialize_row, serialize_row, unify_columns
from mph_tasks.core.stretch import Stretch
from mph_tasks.corpora import load_corpora
from mph_tasks.errors import MphError
from mph_tasks.prompts.few_shot import FewShotSampler
from mph_tasks.task import Task
from mph_tasks.utils.files import ensure_cache_directory, lock_path, write_text
from mph_tasks.utils.hashing import compute_digest, shuffle_by_hash
from mph_tasks.utils.resources import get_cache_directory

# Adding notes, sources or reply links to a user's subset must leave its earlier runs comparable.
UNHASHED_COLUMNS = (*NOTE_COLUMNS, "source", "reply_to")


class SubsetData(NamedTuple):
    rows: list[Row]
    data_hash: str
    notes_hashes: dict[str, str]  # by scheme; empty for a pinned subset, whose `data_hash` covers its notes


def load_rows(subset: Subset) -> list[Row]:
    """Return the rows in a fixed shuffled order. The first use of a pinned subset builds and caches them."""
    if subset.directory:
        from mph_tasks.corpora.dataset_directory import read_rows  # slow to import

        return read_rows(subset.directory, subset.name)
    if not subset.data_hash:
        return _build_rows(subset)
    if rows := _read_cached_rows(subset):
        return rows
    cache_path = _get_cache_path(subset)
    with lock_path(ensure_cache_directory("subsets") / cache_path.name):
        rows = _read_cached_rows(subset)  # another process may have built them while this one waited
        if not rows:
            rows = _build_rows(subset)
            write_text(cache_path, json.dumps(rows))
    return rows


@lru_cache(maxsize=16)
def load_subset_data(subset: Subset) -> SubsetData:
    """Return the rows and their hashes. All tasks of `subset` share the result, so do not mutate it."""
    rows = load_rows(subset)
    if subset.data_hash:
        return SubsetData(rows, compute_digest(rows), {})
    data_hash = compute_digest(
        [{column: value for column, value in row.items() if column not in UNHASHED_COLUMNS} for row in rows]
    )
    notes_hashes = {
        scheme: compute_digest([row[column][scheme] for row in rows for column in NOTE_COLUMNS])
        for scheme in subset.note_schemes
    }
    return SubsetData(rows, data_hash, notes_hashes)


def load_items(task: Task) -> dict[Item, Row]:
    """Map each item of `task` to its source row. The result is cached and shared, so do not mutate it."""
    return _load_rows_by_item(task.question, task.subset, task.form.has_decoys)


@lru_cache(maxsize=32)
def _load_rows_by_item(question: Question, subset: Subset, has_decoys: bool) -> dict[Item, Row]:
    if has_decoys:
        return {
            question.add_decoys(item): row
            for item, row in _load_rows_by_item(question, subset, False).items()
        }
    rows_by_item = {
        item: row
        for row in load_subset_data(subset).rows
        for item in question.create_items(deserialize_row(row))
    }
    if len({item.id for item in rows_by_item}) < len(rows_by_item):
        raise MphError(
            f"The question {question.name} yields two items with one id in {subset.name}. An item's id is "
            "that of its conversation, so give each item a conversation with a distinct id."
        )
    return rows_by_item


def create_few_shot_sampler(task: Task) -> FewShotSampler:
    """Return a sampler that starts at the end of the whole subset, so that `--limit` changes no example."""
    conversations = map(deserialize_row, reversed(load_subset_data(task.subset).rows))
    return FewShotSampler(conversations, task.shots, has_prior=task.has_prior, language=task.subset.language)


def is_available_locally(subset: Subset) -> bool:
    """Return whether the rows of `subset` can be loaded without a download."""
    if subset.directory:
        return True
    return load_corpora()[subset.corpus].is_synthetic or _get_cache_path(subset).exists()


def iter_shuffled_rows(conversations: Iterable[Conversation | Stretch]) -> Iterator[Row]:
    """Serialize `conversations` in the order of their ids' hashes, so that `--limit` samples uniformly."""
    return map(serialize_row, shuffle_by_hash(conversations, lambda conversation: conversation.id))


def _build_rows(subset: Subset) -> list[Row]:
    return unify_columns(list(iter_shuffled_rows(load_corpora()[subset.corpus].load(subset))))


def _get_cache_path(subset: Subset) -> Path:
    return get_cache_directory() / "subsets" / f"{subset.name}-v{subset.version}.json"


def _read_cached_rows(subset: Subset) -> list[Row] | None:
    """Return None if the cache file is absent, or does not match `subset.data_hash`."""
    try:
        rows = json.loads(_get_cache_path(subset).read_bytes())
    except OSError, ValueError:
        return None
    return rows if compute_digest(rows) == subset.data_hash else None
