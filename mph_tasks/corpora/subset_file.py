"""The Parquet file of one subset of a dataset, and the manifest entry that describes it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import batched, chain
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field

from mph_tasks.core.rows import Row, deserialize_row, is_stretch_row
from mph_tasks.errors import create_read_error
from mph_tasks.questions import load_questions
from mph_tasks.utils.schema import StoredModel

BATCH_SIZE = 1000  # rows in a Parquet row group
Identifier = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$", max_length=60)]
DataFileName = Annotated[str, Field(pattern=r"^data/[\w-]+\.parquet$")]


class WindowSubsetEntry(StoredModel):
    """The manifest entry of a subset of windows. Each window is one item."""

    file_name: DataFileName = Field(alias="file")
    item_count: int = Field(alias="items")
    turn_count: int = Field(alias="turns")
    inferred_turn_count: int = Field(alias="inferred")  # turns that state no addressee
    item_counts_by_degree: dict[int, int] = Field(alias="degrees")
    item_counts_by_addressee: dict[str, int] = Field(alias="addressees")


class StretchSubsetEntry(StoredModel):
    """The manifest entry of a subset of stretches. Each stretch gives many items."""

    file_name: DataFileName = Field(alias="file")
    stretch_count: int = Field(alias="stretches")
    turn_count: int = Field(alias="turns")
    item_counts_by_question: dict[Identifier, int] = Field(alias="questions")


SubsetEntry = WindowSubsetEntry | StretchSubsetEntry


def read_subset_file(path: Path) -> list[Row]:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read().to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise create_read_error(path, error) from None


def write_subset_file(directory: Path, subset_name: str, rows: Iterable[Row]) -> SubsetEntry:
    """Stream `rows` to a file in `directory`/data, and name that file by its hash."""
    batches = batched(rows, BATCH_SIZE, strict=False)
    first_batch = next(batches, ())
    schema = pa.Table.from_pylist(list(first_batch)).schema
    statistics = _SubsetStatistics()
    path = directory / "data" / subset_name
    with pq.ParquetWriter(path, schema, compression="zstd", write_page_checksum=True) as writer:
        for batch in chain([first_batch], batches):
            writer.write_table(pa.Table.from_pylist(list(batch), schema))
            statistics.add_rows(batch)
    file_name = f"data/{subset_name}-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.parquet"
    path.rename(directory / file_name)
    return statistics.create_entry(file_name)


class _SubsetStatistics:
    """Accumulates the counts of a manifest entry, one batch of rows at a time."""

    def __init__(self) -> None:
        self._questions = load_questions(with_plugins=False).values()
        self._row_count = 0
        self._turn_count = 0
        self._inferred_turn_count = 0
        self._item_counts_by_degree = Counter[int]()
        self._item_counts_by_addressee = Counter[str]()
        self._item_counts_by_question = Counter[str]()

    def add_rows(self, rows: Sequence[Row]) -> None:
        for row in rows:
            self._row_count += 1
            self._turn_count += len(row["turns"])
            self._inferred_turn_count += sum(turn["inferred"] for turn in row["turns"])
            if is_stretch_row(row):
                stretch = deserialize_row(row)
                for question in self._questions:
                    self._item_counts_by_question[question.name] += len(list(question.create_items(stretch)))
            else:
                self._item_counts_by_degree[row["degree"]] += 1
                self._item_counts_by_addressee[row["addressee"]] += 1

    def create_entry(self, file_name: str) -> SubsetEntry:
        if self._item_counts_by_question:
            return StretchSubsetEntry(
                file=file_name,
                stretches=self._row_count,
                turns=self._turn_count,
                questions=self._item_counts_by_question,
            )
        return WindowSubsetEntry(
            file=file_name,
            items=self._row_count,
            turns=self._turn_count,
            inferred=self._inferred_turn_count,
            degrees=dict(sorted(self._item_counts_by_degree.items())),
            addressees=dict(sorted(self._item_counts_by_addressee.items())),
        )
