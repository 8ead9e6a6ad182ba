"""Renders all the leaderboard's tables as one CSV file."""

import csv
import io
from collections.abc import Iterator, Sequence

from mph_tasks.core.metrics import ACC, ACC_PMI, ACC_POSSIBLE, ACC_SUM, INFORMATION, Metric
from mph_tasks.leaderboard.entries import RowScores, UnrankedResult
from mph_tasks.leaderboard.tables import SuiteTable, TaskTable
from mph_tasks.results.schema import ModelInfo
from mph_tasks.stats.significance import RankRange
from mph_tasks.utils.text import escape_spreadsheet_formula

type CsvRow = dict[str, object]
ESTIMATE_SUFFIXES = ("", "_low", "_high")
COLUMNS = (
    *("task", "model", "baseline", "revision", "dtype", "chat", "rank_best", "rank_worst"),
    *("acc", "acc_low", "acc_high", "lift", "lift_low", "lift_high", "not_ranked_because", "tuned"),
    *(
        metric.name + suffix
        for metric in (ACC_POSSIBLE, ACC_PMI, INFORMATION)
        for suffix in ESTIMATE_SUFFIXES
    ),
    *("settings", "primary_metric"),
    *(ACC_SUM.name + suffix for suffix in ESTIMATE_SUFFIXES),  # only if it is a plugin's primary metric
)
DECIMALS = 4


def render_csv(
    suite_tables: Sequence[SuiteTable], task_tables: Sequence[TaskTable], unranked: Sequence[UnrankedResult]
) -> str:
    rows = [row for table in suite_tables for row in _iter_suite_rows(table)]
    rows += [
        _create_row(table.name, table.primary_metric, row.name, row.scores, row.model, row.ranks)
        for table in task_tables
        for row in table.rows
    ]
    rows += [
        _create_row(
            result.task_name, result.metric, result.model.name, RowScores(result.accuracy), result.model
        )
        | {"not_ranked_because": result.reason}
        for result in unranked
    ]
    writer = csv.DictWriter(
        buffer := io.StringIO(), COLUMNS, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows({name: _format_cell(value) for name, value in row.items()} for row in rows)
    return buffer.getvalue()


def _iter_suite_rows(table: SuiteTable) -> Iterator[CsvRow]:
    """The overall score's task is the suite's name, and a question's is like `mph_standard:ar`."""
    for column in (table.ranking.mean_column, *table.ranking.question_columns):
        task_name = f"{table.name}:{column.key}" if column.key else table.name
        metric = column.metrics[0] if column.key else ACC
        for model, aggregate, ranks in zip(table.models, column.scores, column.ranks, strict=True):
            yield _create_row(
                task_name, metric, model.name, RowScores(aggregate.score, aggregate.lift), model, ranks
            )
        yield _create_row(
            task_name, metric, "each task's strongest rule", RowScores(column.scores[0].rule_score)
        )


def _create_row(
    task_name: str,
    primary_metric: Metric,
    name: str,
    scores: RowScores,
    model: ModelInfo | None = None,
    ranks: RankRange | None = None,
) -> CsvRow:
    row: CsvRow = {
        "task": task_name,
        "model": name,
        "baseline": model is None,
        "primary_metric": primary_metric.name,
    }
    if model:
        row |= {
            "revision": model.revision,
            "dtype": model.dtype,
            "chat": model.chat,
            "tuned": model.tuned,
            "settings": model.details,
        }
    if ranks:
        row["rank_best"], row["rank_worst"] = ranks
    estimates = {primary_metric.name: scores.accuracy, "lift": scores.lift}
    estimates |= {secondary.metric.name: estimate for secondary, estimate in scores.secondary.items()}
    for metric_name, estimate in estimates.items():
        if estimate:
            row |= {
                metric_name + suffix: value for suffix, value in zip(ESTIMATE_SUFFIXES, estimate, strict=True)
            }
    return row


def _format_cell(value: object) -> object:
    if isinstance(value, str):
        return escape_spreadsheet_formula(value)
    return round(value, DECIMALS) if isinstance(value, float) else value
