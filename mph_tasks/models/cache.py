"""Caches a model's results on disk, under keys that cover everything the results depend on."""

import hashlib
import pickle
import sqlite3
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

import xxhash
from tqdm import tqdm

from mph_tasks.errors import MphError
from mph_tasks.utils import files

if TYPE_CHECKING:
    import numpy as np

    from mph_tasks.models.identity import ModelIdentity

# Takes the indices of the uncached keys. Yields an index into that list, and the result.
type ComputeFunction[Result] = Callable[[list[int]], Generator[tuple[int, Result]]]


class CacheTable:
    """Unlike lm-eval's --use_cache file, it has a journal against kills, and a checksum for each entry."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = sqlite3.connect(path, timeout=120, isolation_level=None)
        self._execute_sql("pragma synchronous = off")
        self._execute_sql(
            "create table if not exists results (key text primary key, checksum blob, value blob)"
        )

    def get(self, key: str) -> Any:
        for checksum, value in self._execute_sql("select checksum, value from results where key = ?", key):
            if isinstance(value, bytes) and xxhash.xxh3_64_digest(value) == checksum:
                return pickle.loads(value)
        return None

    def __setitem__(self, key: str, result: Any) -> None:
        value = pickle.dumps(result)
        self._execute_sql("replace into results values (?, ?, ?)", key, xxhash.xxh3_64_digest(value), value)

    def _execute_sql(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise MphError(
                f"Cannot use the cache {self._path}: {error}. If the disk is full or read-only, set "
                "MPH_CACHE to another directory; if not, delete that file. Then run the same command again."
            ) from None


class RunCacheTable(CacheTable):
    """The table as one run sees it.

    The model behind a name can change. So unless `reuse_all` is true, a run reads only the results that an
    unfinished run with the same `run_id` wrote.
    """

    def __init__(self, path: Path, run_id: str, *, reuse_all: bool) -> None:
        super().__init__(path)
        self._run_id = run_id
        self._reuse_all = reuse_all
        self._execute_sql("create table if not exists unfinished (run_id, key, primary key (run_id, key))")

    @override
    def get(self, key: str) -> Any:
        query = "select 1 from unfinished where run_id = ? and key = ?"
        return super().get(key) if self._reuse_all or self._execute_sql(query, self._run_id, key) else None

    @override
    def __setitem__(self, key: str, result: Any) -> None:
        super().__setitem__(key, result)
        if not self._reuse_all:
            self._execute_sql("replace into unfinished values (?, ?)", self._run_id, key)

    def mark_finished(self) -> None:
        self._execute_sql("delete from unfinished where run_id = ?", self._run_id)


def get_table_path(kind: str, model_name: str, rank: int = 0) -> Path:
    """Return a file for each model and process, so that they seldom wait for a lock."""
    name_hash = hashlib.sha256(model_name.encode()).hexdigest()[:16]
    return files.ensure_cache_directory(kind) / f"{name_hash}_rank{rank}.db"


def open_table(kind: str, model_name: str, rank: int = 0) -> CacheTable:
    return CacheTable(get_table_path(kind, model_name, rank))


def compute_key(context: np.ndarray, *settings: object) -> bytes:
    """Return the key of a result that depends on these tokens and settings, besides the model."""
    return hashlib.sha256(repr(settings).encode() + context.tobytes()).digest()


class ResultCache:
    """One model's results. `table` is a `CacheTable`, lm-eval's --use_cache file, or None for no caching."""

    def __init__(self, identity: ModelIdentity, table: Any) -> None:
        self._table = table
        self._model_key = b"" if table is None else identity.cache_key
        self._is_reused_by_key: dict[str, bool] = {}

    @property
    def result_count(self) -> int:
        """The number of distinct results that were requested."""
        return len(self._is_reused_by_key)

    @property
    def reused_count(self) -> int:
        """The number of those that an earlier run computed."""
        return sum(self._is_reused_by_key.values())

    def get_or_compute[Result](
        self,
        keys: Sequence[bytes],
        compute: ComputeFunction[Result],
        progress: tqdm,
        is_reusable: Callable[[Result], bool] = lambda _: True,
    ) -> list[Result]:
        """Return each key's result. Missing ones are computed, and cached as they arrive."""
        table_keys = ["mph-" + hashlib.sha256(self._model_key + key).hexdigest() for key in keys]
        results: list[Any] = [None if self._table is None else self._table.get(key) for key in table_keys]
        missing_indices = []
        for index, (key, result) in enumerate(zip(table_keys, results, strict=True)):
            is_hit = result is not None and is_reusable(result)
            self._is_reused_by_key.setdefault(key, is_hit)
            if not is_hit:
                missing_indices.append(index)
        progress.update(len(results) - len(missing_indices))
        if missing_indices:
            with closing(compute(missing_indices)) as computed:
                for position, result in computed:
                    index = missing_indices[position]
                    results[index] = result
                    if self._table is not None and is_reusable(result):
                        self._table[table_keys[index]] = result
                    progress.update()
        return results
