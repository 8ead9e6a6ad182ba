"""Splits a model's choice answers into the scores of each task."""

import pandas as pd

from mph_tasks.analysis.grouping import get_task_row_indices, take_rows
from mph_tasks.analysis.question_lookup import find_question
from mph_tasks.core.metrics import ACCURACY_METRICS
from mph_tasks.core.task_scores import TaskScores

ITEM_COLUMNS = ("item", "source", "correct", "rule", "chance", "information", "status")
TASK_COLUMNS = (
    *("task_name", "comparison_key", "question", "question_title", "subset_label", "suite", "metric"),
    "counts_in_mean",
)


def extract_task_scores(choice_answers: pd.DataFrame) -> list[TaskScores]:
    """`choice_answers` are rows of `Evaluation.choice_answers`."""
    if choice_answers.empty:
        return []
    item_columns = {name: choice_answers[name].to_numpy() for name in ITEM_COLUMNS}
    task_columns = {name: choice_answers[name].array for name in TASK_COLUMNS}
    task_scores = []
    for indices in get_task_row_indices(choice_answers).values():
        task = {name: column[indices[0]] for name, column in task_columns.items()}
        rows = take_rows(item_columns, indices)
        task_scores.append(
            TaskScores(
                name=task["task_name"],
                comparison_key=task["comparison_key"],
                question=find_question(task["question"], task["question_title"]),
                subset_label=task["subset_label"],
                suite=task["suite"],
                primary_metric=ACCURACY_METRICS[task["metric"]],
                counts_in_mean=bool(task["counts_in_mean"]),
                item_ids=rows["item"],
                sources=rows["source"],
                correct=rows["correct"],
                rule_correct=rows["rule"],
                chance=rows["chance"],
                information=rows["information"],
                statuses=rows["status"],
            )
        )
    return task_scores
