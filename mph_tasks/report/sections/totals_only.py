"""The results that have totals but no per-item scores: lm-eval's output without --log_samples."""

from collections.abc import Mapping

from mph_tasks.analysis.estimates import estimate_total_accuracy
from mph_tasks.analysis.question_lookup import get_primary_metric
from mph_tasks.core.metrics import INFORMATION
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import (
    MISSING,
    format_percent,
    format_percent_interval,
    format_sentence_interval,
)
from mph_tasks.results.merging import MergedRun
from mph_tasks.results.schema import TaskRecord

TITLE = "Totals only"
ADVICE = "A verdict needs each item's scores: run lm_eval with --log_samples, or use mph run."


def create_model_section(merged_run: MergedRun) -> Section:
    tables = [
        Table(
            ["Metric", "Value", "Standard error"],
            [
                [metric, *(_format_total(metric, number) for number in total)]
                for metric, total in record.totals.items()
            ],
            f"{name}: {get_primary_metric(record).name} {_format_accuracy(record)} on {record.count} items",
        )
        for name, record, _ in merged_run.results
        if record.is_choice and not record.scores
    ]
    return Section(
        TITLE,
        "These tasks were run without --log_samples. Baselines, the hangover, plots, pooled schemes, name "
        "bias, the viewer and paired tests need per-item scores: add that option, or use mph run.",
        tables,
    )


def create_multi_model_section(models: Mapping[str, MergedRun]) -> Section:
    """Show every model on each task for which any has only totals."""
    records_by_model = {
        label: {record.comparison_key: record for _, record, _ in run.results}
        for label, run in models.items()
    }
    task_names = {
        record.comparison_key: name
        for run in models.values()
        for name, record, _ in run.results
        if record.is_choice and not record.scores
    }
    table_rows = [
        [
            name,
            *(
                _format_accuracy(records[key]) if key in records else MISSING
                for records in records_by_model.values()
            ),
        ]
        for key, name in task_names.items()
    ]
    text = "Accuracy, in percent. A paired test needs per-item scores: add --log_samples, or use mph run."
    return Section(TITLE, text, [Table(["Task", *models], table_rows)], is_summary=True)


def list_findings(merged_run: MergedRun) -> list[str]:
    sentences = [
        f"On {name}, it gets {format_sentence_interval(estimate_total_accuracy(record), '%')} right."
        if record.is_choice
        else f"On {name}, its perplexity is {record.get_total('perplexity'):.1f}."
        for name, record, _ in merged_run.results
    ]
    return [*sentences, ADVICE]


def _format_accuracy(record: TaskRecord) -> str:
    return format_percent_interval(estimate_total_accuracy(record))


def _format_total(metric: str, value: float | None) -> str:
    if value is None:
        return MISSING
    return f"{value:.3f} bits" if metric == INFORMATION.name else format_percent(value)
