"""Describes what makes a result differ from a complete run at default settings."""

from collections import Counter, defaultdict

from mph_tasks.core.question import SKIP_REASONS
from mph_tasks.report.formatting import format_percent
from mph_tasks.results.merging import MergedRun
from mph_tasks.results.schema import ModelInfo, TaskRecord

MAX_LISTED_TASKS = 3


def list_caveats(model: ModelInfo, record: TaskRecord, *, include_item_count: bool = True) -> list[str]:
    """Return the reasons why `record` is not comparable with other models' results."""
    caveats = []
    if record.is_partial and include_item_count:
        caveats.append(f"{record.count} of {record.subset_size} items")
    if truncated_fraction := record.get_total("trimmed"):
        caveats.append(f"{format_percent(truncated_fraction)}% of prompts trimmed")
    if record.shots:
        caveats.append(f"{record.shots} solved examples in each prompt")
    for reason, count in Counter(record.scores.unasked.values() if record.scores else ()).items():
        caveats.append(f"{count} items left out as {SKIP_REASONS.get(reason, reason)}")
    if model.instruction is not None:
        caveats.append("an added system instruction")
    if record.scores is None:
        caveats.append("no per-item scores")
    return caveats


def list_warnings(merged_run: MergedRun) -> list[str]:
    """Tasks with the same caveats share one warning. So do all partial tasks, as after --limit."""
    warnings = list(merged_run.notices)
    partial_records = [record for _, record, _ in merged_run.results if record.is_partial]
    if len(partial_records) > 1:
        run_count = sum(record.count for record in partial_records)
        total_count = sum(record.subset_size for record in partial_records)
        warnings.append(
            f"Only a part of {len(partial_records)} tasks was run: {run_count:,} of {total_count:,} items."
        )
    names_by_caveats = defaultdict(list)
    for name, record, _ in merged_run.results:
        if caveats := list_caveats(merged_run.model, record, include_item_count=len(partial_records) == 1):
            names_by_caveats[", ".join(caveats)].append(name)
    for text, names in names_by_caveats.items():
        subject = (
            ", ".join(names) if len(names) <= MAX_LISTED_TASKS else f"{names[0]} and {len(names) - 1} more"
        )
        warnings.append(f"{subject}: {text}.")
    return warnings
