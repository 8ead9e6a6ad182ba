"""The answer table: one model's answers, with a row for each item of each task.

It has the columns of `core.answer_columns`, and these, which are constant within a task.

| Column | Meaning |
| --- | --- |
| `task_index`, `task_name` | the task's index in the model's results, and its name |
| `comparison_key` | equal for two models' tasks only if they can be compared item by item |
| `subset_label` | the subset, with its data hash if the table has several versions of it |
| `heading`, `corpus_heading` | the question with the subset, or with all the corpus's subsets |
| `question`, `subset`, `combination`, `scheme`, `protocol`, `renamed`, `decoys` | the task's spec |
| `is_grid`, `suite` | whether its prompt is one of the paper's; the name of its suite, if any |
| `question_title`, `rule_name`, `picks_people`, `is_choice` | the question's stored properties |
| `metric`, `counts_in_mean` | the name of its primary metric; whether a mean over tasks includes it |
| `has_sources` | if false, each item is its own source |

`cluster` numbers the sources across the whole table.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mph_tasks.analysis.question_lookup import find_question
from mph_tasks.core.answer_columns import (
    Columns,
    compute_answer_columns,
    compute_item_columns,
    get_chance_levels,
)
from mph_tasks.core.metrics import ACC, ACCURACY_METRICS, Metric
from mph_tasks.core.question import Form, Question
from mph_tasks.core.records import ItemMetadata
from mph_tasks.prompts.grid import COMBINATIONS
from mph_tasks.results.merging import group_data_hashes
from mph_tasks.results.schema import TaskRecord, TaskResult
from mph_tasks.results.task_index import find_built_in_subset
from mph_tasks.task import LIKELIHOOD

# Categories are fast to group by.
TASK_COLUMN_DTYPES = {
    **dict.fromkeys(("task_index", "task_name", "comparison_key", "suite", "rule_name"), "category"),
    **dict.fromkeys(("subset_label", "heading", "corpus_heading", "question", "question_title"), "category"),
    **dict.fromkeys(("subset", "combination", "scheme", "protocol", "metric"), "category"),
    "counts_in_mean": "bool",
    **dict.fromkeys(("renamed", "decoys", "is_grid", "picks_people", "is_choice", "has_sources"), "bool"),
}
CATEGORICAL_ITEM_COLUMNS = ("item", "source", "stretch", "status")
PLAIN_ACCURACY_COLUMN = "correct_by_mean"  # holds `acc`, where another metric has taken over `correct`
# The scores of a model, which can be averaged over prompts and paired with another model's.
SCORE_COLUMNS = (
    *("correct", "correct_possible", "correct_by_pmi", "information", "lift", "gold_prob"),
    *(PLAIN_ACCURACY_COLUMN, "nats", "bits", "tokens"),
)
# Every table has these, filled with NaN for the tasks that lack them.
REQUIRED_COLUMNS = (
    *SCORE_COLUMNS,
    *("rule", "chance", "bytes", "pick", "is_yes", "log_odds", "seconds"),
)


def create_answer_table(results: Sequence[TaskResult], *, by_primary_metric: bool = False) -> pd.DataFrame:
    """Return the answers of those `results` that have scores. A task's rows are sorted by item id.

    If `by_primary_metric` is set, the columns of a choice task are those of `_apply_primary_metric`.
    """
    data_hashes = group_data_hashes(results)
    item_columns: dict[int, Columns] = {}  # by the `id` of the metadata, which tasks share
    task_rows = []
    task_answers = []
    for task_index, (task_name, record, metadata) in enumerate(results):
        if not record.scores or not metadata:
            continue
        if id(metadata) not in item_columns:
            item_columns[id(metadata)] = compute_item_columns(metadata)
        columns = compute_answer_columns(item_columns[id(metadata)], record.scores, record.renamed)
        columns.pop("decoys", None)  # their indices; the table's column of that name is a flag
        question = find_question(record.kind)
        metric = question.select_primary_metric(
            [name for name, accuracy in ACCURACY_METRICS.items() if accuracy.numerator in columns]
        )
        if by_primary_metric and record.is_choice:
            columns = _apply_primary_metric(columns, question, metric)
        order = np.argsort(record.scores.ids, kind="stable")
        task_answers.append({name: column[order] for name, column in columns.items()})
        task_row = _describe_task(record, metadata, has_several_versions=len(data_hashes[record.subset]) > 1)
        task_rows.append(task_row | {"task_index": task_index, "task_name": task_name, "metric": metric.name})
    return _concatenate_tasks(task_rows, task_answers)


def get_heading(record: TaskRecord, subset_label: str) -> str:
    """Return what names a task in a table, such as "AR generative ubuntu5"."""
    protocol = "" if record.protocol == LIKELIHOOD else f" {record.protocol}"
    shots = f" {record.shots}-shot" if record.shots else ""
    return f"{record.kind.upper()}{protocol}{shots} {subset_label}"


def _apply_primary_metric(columns: Columns, question: Question, metric: Metric) -> Columns:
    """Return the columns that every table, plot and verdict uses, so that none can contradict another.

    `correct` and `lift` are by `metric`, `chance` avoids any decoys, and no omitted measure remains.
    """
    omitted_names = {metric.numerator, *(measure.column for measure in question.omitted_measures)}
    correct = columns[metric.numerator]
    primary_columns = {name: column for name, column in columns.items() if name not in omitted_names}
    if metric != ACC:
        primary_columns[PLAIN_ACCURACY_COLUMN] = columns[ACC.numerator]
    return primary_columns | {
        "correct": correct,
        "lift": correct - columns["rule"],
        "chance": get_chance_levels(columns),
    }


def _describe_task(
    record: TaskRecord, metadata: ItemMetadata, *, has_several_versions: bool
) -> dict[str, Any]:
    subset_label = f"{record.subset} (data {record.data_hash[:6]})" if has_several_versions else record.subset
    heading = get_heading(record, subset_label)
    is_pooled_by_corpus = not has_several_versions and not metadata.stretches
    return record.spec._asdict() | {
        "question": record.kind,
        "comparison_key": record.comparison_key,
        "subset_label": subset_label,
        "heading": heading,
        "corpus_heading": f"{get_heading(record, record.corpus)}, all" if is_pooled_by_corpus else heading,
        "is_grid": record.combination in COMBINATIONS and record.scheme != Form().scheme,
        "suite": record.suite,
        "counts_in_mean": find_question(record.kind).counts_in_mean(find_built_in_subset(record)),
        "question_title": metadata.title,
        "rule_name": metadata.rule or "",
        "picks_people": metadata.picks_people and record.scores is not None and record.scores.picks is None,
        "is_choice": record.is_choice,
        "has_sources": metadata.sources is not None,
    }


def _concatenate_tasks(task_rows: list[dict[str, Any]], task_answers: list[Columns]) -> pd.DataFrame:
    row_counts = [len(columns["item"]) for columns in task_answers]
    names = [*(name for columns in task_answers for name in columns), "item", "source", *REQUIRED_COLUMNS]
    item_columns = {}
    for name in dict.fromkeys(names):
        parts = [
            columns[name] if name in columns else np.full(row_count, np.nan)
            for columns, row_count in zip(task_answers, row_counts, strict=True)
        ]
        column = np.concatenate(parts) if parts else np.empty(0)
        item_columns[name] = pd.Categorical(column) if name in CATEGORICAL_ITEM_COLUMNS else column
    item_columns["cluster"] = pd.factorize(item_columns["source"])[0]
    tasks = pd.DataFrame(task_rows, columns=list(TASK_COLUMN_DTYPES)).astype(TASK_COLUMN_DTYPES)
    task_columns = tasks.take(np.repeat(np.arange(len(tasks)), row_counts)).reset_index(drop=True)
    return pd.concat([task_columns, pd.DataFrame(item_columns)], axis=1)
