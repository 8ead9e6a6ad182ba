"""Renders a report's summary: as JSON for a program, and as Markdown for a pull request."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mph_tasks.analysis.estimates import estimate_total_accuracy
from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.ranking import Ranking, ScoreColumn
from mph_tasks.report.document import Document
from mph_tasks.results.model_labels import create_model_labels
from mph_tasks.stats.intervals import Estimate
from mph_tasks.utils.generated_files import HTML_MARKER, MARKER, FileContents
from mph_tasks.utils.page_templates import render_page

JSON_FORMAT = 1


def render_markdown_file(path: Path, document: Document, evaluations: Sequence[Evaluation]) -> FileContents:
    return {path: render_page("report.md", document=document, marker=HTML_MARKER)}


def render_json_file(path: Path, document: Document, evaluations: Sequence[Evaluation]) -> FileContents:
    labels = create_model_labels([evaluation.model for evaluation in evaluations])
    models = dict(zip(labels, evaluations, strict=True))
    content = {
        "made": MARKER,
        "format": JSON_FORMAT,
        "verdict": document.verdict,
        "warnings": document.warnings,
        "models": {label: evaluation.model.model_dump() for label, evaluation in models.items()},
        "totals": {
            label: {
                name: _serialize_estimate(estimate_total_accuracy(record))
                for name, record, _ in evaluation.results
                if record.is_choice and not record.scores
            }
            for label, evaluation in models.items()
        },
        "ranking": _serialize_ranking(document.ranking) if document.ranking else None,
    }
    return {path: json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n"}


def _serialize_ranking(ranking: Ranking) -> dict[str, Any]:
    def serialize_columns(columns: list[ScoreColumn]) -> dict[str, Any]:
        return {column.key: _serialize_column(column, ranking.labels) for column in columns}

    return {
        "suite": ranking.suite_name or None,
        "mean": _serialize_column(ranking.mean_column, ranking.labels),
        "questions": serialize_columns(ranking.question_columns),
        "tasks": serialize_columns(ranking.task_columns),
        "differences": [
            {
                "first": difference.first_label,
                "second": difference.second_label,
                "score": _serialize_estimate(difference.score),
                "information": _serialize_estimate(difference.information),
                "better": difference.better_label,
            }
            for difference in ranking.list_differences()
        ],
    }


def _serialize_column(column: ScoreColumn, labels: Sequence[str]) -> dict[str, Any]:
    first = column.scores[0]
    return {
        "tasks": [task.name for task in first.tasks],
        "metrics": [metric.name for metric in column.metrics],
        "rescaled": first.is_rescaled,
        "items": first.item_count,
        "chance": first.chance,
        "rule": _serialize_estimate(first.rule_score),
        "scores": {
            label: _serialize_estimate(score.score)
            for label, score in zip(labels, column.scores, strict=True)
        },
        "ranks": dict(zip(labels, column.ranks, strict=True)),
    }


def _serialize_estimate(estimate: Estimate | None) -> dict[str, float | None] | None:
    if not estimate:
        return None
    return {
        name: None if math.isnan(number) else float(number) for name, number in estimate._asdict().items()
    }
