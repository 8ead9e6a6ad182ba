"""Renders the exported answers as CSV or Parquet."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from mph_tasks.analysis.answer_export import export_answers
from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.report.document import Document
from mph_tasks.utils.generated_files import MARKER, FileContents
from mph_tasks.utils.text import escape_spreadsheet_formula


def render_csv_file(path: Path, document: Document, evaluations: Sequence[Evaluation]) -> FileContents:
    answers = export_answers(evaluations)
    for name in answers.select_dtypes(["object", "string"]):
        escaped_texts = {text: escape_spreadsheet_formula(text) for text in answers[name].dropna().unique()}
        answers[name] = answers[name].map(escaped_texts)
    return {path: answers.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")}


def render_parquet_file(path: Path, document: Document, evaluations: Sequence[Evaluation]) -> FileContents:
    answers = export_answers(evaluations)
    answers.attrs["made"] = MARKER
    answers.to_parquet(buffer := io.BytesIO(), index=False)
    return {path: buffer.getvalue()}
