"""Groups, pools, pairs and stratifies the rows of the answer table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mph_tasks.analysis.answer_table import REQUIRED_COLUMNS, SCORE_COLUMNS
from mph_tasks.core.answer_columns import RULE_PREFIX, Columns
from mph_tasks.core.measures import MEASURE_PREFIX, Measure
from mph_tasks.questions import get_measure

type Rows = pd.DataFrame | Columns
PAIR_SUFFIX = "_b"  # ends the columns of the second side of a pair


def iter_groups(rows: pd.DataFrame, *keys: str) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Yield each group's key and rows, in the order of `rows`. With several `keys`, a key is a tuple."""
    return iter(rows.groupby(list(keys) if len(keys) > 1 else keys[0], sort=False, observed=True))


def list_groups(rows: pd.DataFrame, *keys: str) -> list[pd.DataFrame]:
    return [group for _, group in iter_groups(rows, *keys)]


def get_task_row_indices(rows: pd.DataFrame) -> dict[int, np.ndarray]:
    """Return the row indices by `task_index`. To read a few columns, this is faster than `iter_groups`."""
    return rows.groupby("task_index", observed=True).indices


def get_group_value(rows: pd.DataFrame, column: str) -> Any:
    """Return the value of a `column` that is constant in `rows`."""
    return rows[column].array[0]


def has_values(rows: Rows, column: str) -> bool:
    """Return whether `column` exists and is not all NaN. Tasks differ in their columns."""
    return column in rows and not np.isnan(np.asarray(rows[column])).all()


def list_measures(rows: pd.DataFrame) -> list[Measure]:
    return list(map(get_measure, _list_column_names(rows, MEASURE_PREFIX)))


def list_rule_names(rows: pd.DataFrame) -> list[str]:
    return _list_column_names(rows, RULE_PREFIX)


def _list_column_names(rows: pd.DataFrame, prefix: str) -> list[str]:
    return [name.removeprefix(prefix) for name in rows if name.startswith(prefix) and has_values(rows, name)]


def align_prompts(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """In each group, keep the tasks with the most items, on their shared items. `prompt_count` counts them.

    A run with --limit therefore does not reduce the items of a full run.
    """
    if rows.empty:
        return rows.assign(prompt_count=0)
    rows = _select_maximal(rows.assign(item_count=_count_group_rows(rows, "task_index")), "item_count", keys)
    return _select_maximal(
        rows.assign(prompt_count=_count_group_rows(rows, *keys, "item")), "prompt_count", keys
    )


def pool_prompts(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Return one row for each item of each group, with its mean scores over the group's prompts."""
    rows = align_prompts(rows, *keys)
    if (rows["prompt_count"] == 1).all():
        return rows
    by_item = rows.groupby([*keys, "item"], sort=False, observed=True)
    score_columns = [name for name in rows if name.removesuffix(PAIR_SUFFIX) in SCORE_COLUMNS]
    return rows.assign(**by_item[score_columns].transform("mean"))[by_item.cumcount() == 0]


def _count_group_rows(rows: pd.DataFrame, *keys: str) -> pd.Series:
    return rows.groupby(list(keys), sort=False, observed=True)["item"].transform("size")


def _select_maximal(rows: pd.DataFrame, column: str, keys: Sequence[str]) -> pd.DataFrame:
    return rows[rows[column] == rows.groupby(list(keys), sort=False, observed=True)[column].transform("max")]


def pair_rows(first: pd.DataFrame, second: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Join on `keys` and the item. The score columns of `second` get PAIR_SUFFIX."""
    second_columns = second[[*keys, "item", "source", "has_sources", "pick", *SCORE_COLUMNS]]
    pairs = first.merge(second_columns, on=[*keys, "item"], suffixes=("", PAIR_SUFFIX))
    # The same data may have been built once before it recorded its sources, and once after.
    if (pairs[f"has_sources{PAIR_SUFFIX}"] & ~pairs["has_sources"]).any():
        sources = np.where(pairs["has_sources"], pairs["source"], pairs[f"source{PAIR_SUFFIX}"])
        return pairs.assign(cluster=pd.factorize(sources)[0])
    return pairs


def extract_arrays(rows: pd.DataFrame) -> Columns:
    """Return the columns that estimates read. Indexing a DataFrame is too slow for a leaderboard's strata."""
    names = {*REQUIRED_COLUMNS, "cluster", "prompt_count"}
    return {
        name: rows[name].to_numpy()
        for name in rows
        if name.removesuffix(PAIR_SUFFIX) in names or name.startswith(MEASURE_PREFIX)
    }


def take_rows(columns: Columns, indices: np.ndarray) -> Columns:
    return {name: column[indices] for name, column in columns.items()}
