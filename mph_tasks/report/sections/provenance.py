"""What was run: each model's settings, and each task's versions and hashes."""

from collections.abc import Mapping

from mph_tasks.report.document import Section, Table
from mph_tasks.results.merging import MergedRun
from mph_tasks.results.schema import ModelInfo


def describe_model(model: ModelInfo) -> str:
    parts: list[str | None] = []
    if model.revision:
        parts.append(f"revision {model.revision.split()[-1][:10]}")
    elif model.weights:
        parts.append(f"weights {model.weights}")
    parts += [model.dtype, "chat template" if model.chat else "no chat template", f"{model.backend} backend"]
    if model.instruction:
        parts.append(f"system instruction {model.instruction[:6]}")
    parts.append(model.details)
    if model.tuned:
        parts.append(f"tuned {model.tuned}")
    return ", ".join(filter(None, parts))


def create_tasks_section(merged_run: MergedRun) -> Section:
    table_rows = [
        [
            name,
            str(record.version),
            str(record.count),
            record.scorer,
            record.data_hash,
            record.prompt_hash,
            record.package_version,
        ]
        for name, record, _ in merged_run.results
    ]
    table = Table(["Task", "Version", "Items", "Scorer", "Data", "Prompt", "mph-tasks"], table_rows)
    return Section(
        "What was run", "Results are comparable where the hashes agree.", [table], is_collapsed=True
    )


def create_models_section(models: Mapping[str, MergedRun]) -> Section:
    table_rows = [[label, run.model.name, describe_model(run.model)] for label, run in models.items()]
    text = "For a model's full diagnosis, give its runs alone to mph report."
    return Section(
        "The models", text, [Table(["Model", "Full name", "Settings"], table_rows)], is_collapsed=True
    )
