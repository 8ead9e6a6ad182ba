"""The order in which tasks are listed."""

from collections.abc import Sequence
from typing import Any

from mph_tasks.core.question import LOG
from mph_tasks.corpora import get_built_in_subsets
from mph_tasks.prompts.chat_prompt import HISTORY_FORMATS
from mph_tasks.prompts.grid import COMBINATIONS, SCHEMES
from mph_tasks.results.schema import TaskRecord
from mph_tasks.task import LIKELIHOOD


def get_sort_key(record: TaskRecord) -> tuple[Any, ...]:
    """Within a question, built-in values come first, and the paper's grid is in the paper's order."""
    return (
        record.kind,
        _get_position(record.protocol, [LIKELIHOOD]),
        _get_position(record.subset, list(get_built_in_subsets())),
        record.data_hash,
        record.shots,
        record.renamed,
        _get_position(record.combination, [LOG, *COMBINATIONS]),
        _get_position(record.scheme, [*SCHEMES, *HISTORY_FORMATS]),
    )


def _get_position(name: str, built_in_names: Sequence[str]) -> tuple[int, str]:
    return built_in_names.index(name) if name in built_in_names else len(built_in_names), name
