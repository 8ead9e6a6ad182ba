"""The checks that a run must pass before it is ranked beside other people's."""

from collections.abc import Iterator
from functools import cache

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import get_task_row_indices
from mph_tasks.core.metrics import ALL_METRICS
from mph_tasks.core.records import ItemMetadata
from mph_tasks.corpora.subset_data import is_available_locally, load_items
from mph_tasks.errors import MphError
from mph_tasks.results.schema import Run, TaskRecord
from mph_tasks.results.task_index import TaskIndex
from mph_tasks.task import Task

TOLERANCE = 1e-6


def validate_totals(evaluation: Evaluation) -> None:
    """Raise `MphError` unless the stored totals follow from the per-item scores."""
    column_names = list({name for metric in ALL_METRICS for name in metric.columns})
    columns = {
        name: column.to_numpy(float)
        for name, column in evaluation.answers.reindex(columns=column_names).items()
    }
    for task_index, row_indices in get_task_row_indices(evaluation.answers).items():
        task_name, record, _ = evaluation.results[task_index]
        for metric in ALL_METRICS:
            if metric.name not in record.totals:
                continue
            stored_value = record.get_total(metric.name)
            computed_value = metric.aggregate(*(columns[name][row_indices] for name in metric.columns)).value
            if not abs(stored_value - computed_value) <= TOLERANCE * max(abs(computed_value), 1):
                raise MphError(
                    f"{evaluation.model.name} states {metric.name} {stored_value:.4f} for {task_name}, "
                    f"but its scores give {computed_value:.4f}."
                )


def validate_full_results(run: Run, task_index: TaskIndex) -> None:
    """Raise `MphError` unless each result on a whole built-in subset has that subset's item metadata.

    It compares pinned hashes, so it needs no data, and gives the same result on every machine.
    """
    get_metadata_hash = cache(lambda key: run.facts[key].hash)
    for name, record, metadata, task in _iter_built_in_results(run, task_index):
        if record.is_partial:
            continue
        expected_hash = task.subset.facts_hashes[task.metadata_name]
        if get_metadata_hash(record.metadata_key) != expected_hash or record.count != len(metadata.ids):
            raise _create_mismatch_error(run, name, task)


def validate_partial_results(run: Run, task_index: TaskIndex) -> None:
    """Check the same of partial results, if their data needs no download. They are never ranked."""
    partial_results = {
        record.metadata_key: (name, metadata, task)
        for name, record, metadata, task in _iter_built_in_results(run, task_index)
        if record.is_partial and is_available_locally(task.subset)
    }
    for name, metadata, task in partial_results.values():
        item_ids = set(metadata.ids)
        items = [item for item in load_items(task) if item.id in item_ids]
        if not items or ItemMetadata.from_items(task.question, items, task.subset).hash != metadata.hash:
            raise _create_mismatch_error(run, name, task)


def _iter_built_in_results(
    run: Run, task_index: TaskIndex
) -> Iterator[tuple[str, TaskRecord, ItemMetadata, Task]]:
    for name, record, metadata in run.results:
        task = task_index.find_task(record)
        if task and task.is_pinned and metadata and record.data_hash == task.subset.data_hash:
            yield name, record, metadata, task


def _create_mismatch_error(run: Run, task_name: str, task: Task) -> MphError:
    return MphError(
        f"In {run.model.name}'s {task_name}, the items, correct answers or rules are not those of "
        f"{task.subset.name}, whose data hash it has."
    )
