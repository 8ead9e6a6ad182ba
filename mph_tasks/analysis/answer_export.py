"""The answer table as users get it, from `mph_tasks.answers` and in CSV and Parquet files."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from mph_tasks.analysis.evaluation import Evaluation, create_evaluations
from mph_tasks.analysis.grouping import has_values, list_measures
from mph_tasks.core.answer_columns import NO_PICK
from mph_tasks.core.question import BINARY_ANSWERS
from mph_tasks.errors import MphError
from mph_tasks.registry import TaskRegistry
from mph_tasks.results.model_labels import create_model_labels
from mph_tasks.results.run_files import read_runs
from mph_tasks.results.task_index import TaskIndex

type PathLike = str | os.PathLike[str]
# The columns that are always exported: the public name, the name in the answer table, and the dtype.
FIXED_COLUMNS = (
    ("task", "task_name", "string"),
    ("question", "question", "string"),
    ("subset", "subset_label", "string"),
    ("input", "combination", "string"),
    ("scheme", "scheme", "string"),
    ("protocol", "protocol", "string"),
    ("item", "item", "string"),
    ("source", "source", "string"),
    ("candidates", "candidates", "Int64"),
    ("gold", "gold", "Int64"),
    ("pick", "pick", "Int64"),
    ("status", "status", "string"),
    ("correct", "correct", "Int64"),
    ("chance", "chance", "float64"),
    ("rule_correct", "rule", "Int64"),
)
OPTIONAL_COLUMNS = (
    *("correct_by_pmi", "correct_by_sum", "correct_possible", "same_person", "gold_prob", "information"),
    *("log_odds", "weight", "tokens_in", "tokens_out", "seconds", "followed_up", "bits", "tokens", "bytes"),
    *("changed", "disagreement"),
)


def answers(runs: PathLike | Iterable[PathLike]) -> pd.DataFrame:
    """Return a row for each answer in `runs`: run files, lm-eval results, or directories of either."""
    paths = [Path(runs)] if isinstance(runs, str | os.PathLike) else list(map(Path, runs))
    return export_answers(create_evaluations(read_runs(paths), TaskIndex(TaskRegistry())))


def export_answers(evaluations: Sequence[Evaluation]) -> pd.DataFrame:
    labels = create_model_labels([evaluation.model for evaluation in evaluations])
    tables = [
        _export_model_answers(evaluation.answers, evaluation.model.name, label)
        for evaluation, label in zip(evaluations, labels, strict=True)
        if len(evaluation.answers)
    ]
    if not tables:
        raise MphError("These runs hold only totals. Run lm_eval with --log_samples, or use mph run.")
    return pd.concat(tables, ignore_index=True)


def _export_model_answers(rows: pd.DataFrame, model_name: str, label: str) -> pd.DataFrame:
    public_names, internal_names, dtypes = zip(*FIXED_COLUMNS, strict=True)
    table = rows.reindex(columns=internal_names).set_axis(public_names, axis="columns")
    table["pick"] = table["pick"].mask(table["pick"] == NO_PICK)
    table = table.astype(dict(zip(public_names, dtypes, strict=True)))
    reserved_names = {"model", "label", *public_names, *OPTIONAL_COLUMNS}  # a plugin's measure may have one
    measure_columns = {}
    for measure in list_measures(rows):
        name = f"measure_{measure.name}" if measure.name in reserved_names else measure.name
        measure_columns[name] = values = rows[measure.column]
        if not measure.is_ordered:
            labels = {level: measure.format_label(level) for level in values.dropna().unique()}
            measure_columns[f"{name}_text"] = values.map(labels).astype("string")
    if has_values(rows, "is_yes"):
        for name in ("gold", "pick"):
            binary_indices = table[name].where(rows["is_yes"].notna())
            table[f"{name}_text"] = binary_indices.map(dict(enumerate(BINARY_ANSWERS))).astype("string")
    optional_columns = {name: rows[name] for name in OPTIONAL_COLUMNS if has_values(rows, name)}
    table = table.assign(**(measure_columns | optional_columns))
    table.insert(0, "model", model_name)
    table.insert(1, "label", label)
    return table
