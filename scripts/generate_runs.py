"""Writes runs with random scores on the built-in subsets, for timing and testing reports and the leaderboard.

python scripts/generate_runs.py DIRECTORY [--count 200] [--tag mph_standard]
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import typer

from mph_tasks.core.answer_columns import compute_answer_columns, compute_item_columns
from mph_tasks.core.metrics import ALL_METRICS
from mph_tasks.core.records import ItemMetadata, Responses
from mph_tasks.corpora.subset_data import load_items, load_subset_data
from mph_tasks.registry import TaskRegistry, compute_prompt_hash
from mph_tasks.results.schema import ModelInfo, Run, TaskRecord
from mph_tasks.task import Task

MEAN_LOGPROB = -20.0


@cache
def load_metadata(task: Task, size: int | None) -> ItemMetadata:
    return ItemMetadata.from_items(task.question, list(load_items(task))[:size], task.subset)


def create_task_record(task: Task, metadata: ItemMetadata, logprobs: np.ndarray) -> TaskRecord:
    """The axes of `logprobs` are item, name rotation and candidate. Surplus candidates are ignored."""
    item_logprobs = [
        values[:, :count].ravel().tolist()
        for values, count in zip(logprobs, metadata.candidates, strict=True)
    ]
    scores = Responses(
        ids=metadata.ids,
        logprobs=item_logprobs,
        priors=[[MEAN_LOGPROB] * len(values) for values in item_logprobs] if task.has_prior else None,
        tokens=[[1] * len(values) for values in item_logprobs],
    )
    columns = compute_answer_columns(compute_item_columns(metadata), scores)
    totals = {
        metric.name: metric.aggregate(*(columns[name] for name in metric.columns))
        for metric in ALL_METRICS
        if metric.numerator in columns
    }
    return TaskRecord(
        **task.spec_fields,
        corpus=task.subset.corpus,
        version=task.version,
        package_version="generated",
        data_hash=load_subset_data(task.subset).data_hash,
        prompt_hash=compute_prompt_hash(task),
        scorer="generated",
        subset_size=len(load_items(task)),
        count=len(metadata.ids),
        totals={name: total for name, total in totals.items() if not np.isnan(total.value)}
        | {"trimmed": (0, 0)},
        scores=scores,
    )


def generate_run(
    name: str, tasks: Sequence[Task], skill: float, seed: int = 0, size: int | None = None
) -> Run:
    """`skill` is added to the gold's log-probability, in standard deviations. `size` limits the items."""
    rng = np.random.default_rng(seed)
    records = {}
    metadata_by_key = {}
    for task in tasks:
        metadata = load_metadata(task, size)
        item_count = len(metadata.ids)
        candidate_count = max(metadata.candidates)
        decoy_count = 2 if task.form.has_decoys else 0
        rotation_count = candidate_count - decoy_count if task.form.rotates_names else 1
        logprobs = rng.normal(MEAN_LOGPROB, 1, (item_count, rotation_count, candidate_count))
        logprobs[np.arange(item_count), :, metadata.gold] += skill
        records[task.name] = create_task_record(task, metadata, logprobs)
        metadata_by_key[records[task.name].metadata_key] = metadata
    model = ModelInfo(
        name=name, revision=None, weights=None, dtype="float32", backend="hf", chat=True, instruction=None
    )
    return Run(format=6, model=model, tasks=records, facts=metadata_by_key)


def main(directory: Path, count: int = 1, tag: str = "mph_paper") -> None:
    tasks = TaskRegistry().select_tasks([tag])
    for index in range(count):
        generate_run(f"generated/model-{index}", tasks, skill=2 * (index + 1) / count, seed=index).save(
            directory
        )


if __name__ == "__main__":
    typer.run(main)
