"""Converts lm-eval's results to a run. It copies only named fields, because the others may be private."""

import ast
import json
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pydantic_core

from mph_tasks.core.records import ItemMetadata, Responses
from mph_tasks.core.rows import Row, deserialize_row
from mph_tasks.questions import get_question
from mph_tasks.results.migrations import migrate_task_to_format_4
from mph_tasks.results.model_labels import CHECKPOINT_STEP
from mph_tasks.results.schema import ModelInfo, Run, TaskRecord
from mph_tasks.results.task_index import find_built_in_subset

type SampleLoader = Callable[[str], Iterable[dict[str, Any]]]  # from a task's name to its samples


def is_lm_eval_results(content: dict[str, Any]) -> bool:
    return isinstance(content.get("configs"), dict) and "n-samples" in content


def read_logged_samples(results_path: Path, task_name: str) -> Iterator[dict[str, Any]]:
    """Yield the samples that --log_samples wrote beside `results_path`, if any."""
    timestamp = results_path.stem.rpartition("_")[2]
    path = results_path.with_name(f"samples_{task_name}_{timestamp}.jsonl")
    if not path.exists():
        return
    with path.open(encoding="utf-8-sig") as lines:
        for line_number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                yield pydantic_core.from_json(line)
            except ValueError:
                raise ValueError(f"line {line_number} of {path.name} is not valid JSON") from None


def convert_to_run(results: dict[str, Any], load_samples: SampleLoader) -> Run | None:
    """Return None if `results` has no mph task."""
    metadata_by_task = {
        name: config["metadata"]
        for name, config in results["configs"].items()
        if config.get("output_type") == "mph_choose"
    }
    if not metadata_by_task:
        return None
    records: dict[str, TaskRecord] = {}
    docs_by_key: dict[str, dict[str, Row]] = {}  # by `metadata_key` and item id
    for name, task_metadata in metadata_by_task.items():
        docs, responses = _collect_samples(load_samples(name))
        counts = results["n-samples"][name]
        fields = task_metadata | {"totals": _extract_totals(results["results"][name])}
        if "decoys" not in task_metadata:  # written by a release before format 4
            name, fields = migrate_task_to_format_4(name, fields, reserved_names=metadata_by_task)
        records[name] = TaskRecord(
            **{key: fields[key] for key in TaskRecord.get_stored_keys() & fields.keys()},
            subset_size=counts["original"],
            count=counts["effective"],
            scores=responses,
        )
        if responses:
            docs_by_key.setdefault(records[name].metadata_key, {}).update(docs)
    records_by_key = {record.metadata_key: record for record in records.values()}
    return Run(
        format=6,
        model=_extract_model_info(results["config"], next(iter(metadata_by_task.values()))),
        tasks=records,
        facts={key: _create_item_metadata(records_by_key[key], docs) for key, docs in docs_by_key.items()},
    )


def _collect_samples(samples: Iterable[dict[str, Any]]) -> tuple[dict[str, Row], Responses | None]:
    """Return the docs by item id, and the responses. lm-eval's own doc ids can be wrong."""
    docs = {}
    logged_responses = {}
    for sample in samples:
        item_id = sample["doc"]["id"]
        docs[item_id] = sample["doc"]
        logged_responses[item_id] = [list(map(_parse_entry, entries)) for entries in sample["filtered_resps"]]
    return docs, Responses.from_logged(logged_responses) if logged_responses else None


def _parse_entry(entry: str | dict[str, Any]) -> dict[str, Any]:
    """With a server backend, lm-eval copies an entry into a plain dict, and so logs its Python `repr`."""
    if not isinstance(entry, str):
        return entry
    return ast.literal_eval(entry) if entry.startswith("{'") else json.loads(entry)


def _extract_totals(table: dict[str, Any]) -> dict[str, tuple[float, float | None]]:
    totals = {}
    for metric in sorted(key.removesuffix(",none") for key in table if key.endswith(",none")):
        value = table[f"{metric},none"]
        if not metric.endswith("_stderr") and not math.isnan(value):
            error = table.get(f"{metric}_stderr,none", "N/A")
            totals[metric] = (value, None if error == "N/A" else error)
    return totals


def _create_item_metadata(record: TaskRecord, docs: dict[str, Row]) -> ItemMetadata:
    """A doc is the row that its item comes from, and one row may give several items."""
    question = get_question(record.kind)
    rows = {doc.get("row", doc["id"]): doc for doc in docs.values()}
    chats = (deserialize_row(doc | {"id": row_id}) for row_id, doc in rows.items())
    items = [item for chat in chats for item in question.create_items(chat) if item.id in docs]
    if record.decoys:
        items = list(map(question.add_decoys, items))
    return ItemMetadata.from_items(question, items, find_built_in_subset(record))


def _extract_model_info(config: dict[str, Any], task_metadata: dict[str, Any]) -> ModelInfo:
    arguments = config["model_args"] or {}
    if isinstance(arguments, str):
        arguments = dict(pair.strip().partition("=")[::2] for pair in arguments.split(","))
    requested_revision = str(arguments.get("revision", ""))
    revision = config.get("model_sha") or requested_revision
    if revision != requested_revision and CHECKPOINT_STEP.search(requested_revision):
        revision = f"{requested_revision} {revision}"
    return ModelInfo(
        name=task_metadata["model"],
        revision=revision or None,
        weights=task_metadata.get("weights"),
        dtype=str(config.get("model_dtype") or arguments.get("dtype", "")).removeprefix("torch.") or None,
        backend=Path(config["model"]).name,  # for a model object, lm-eval may put its path here
        chat=task_metadata["chat"],
        instruction=task_metadata["instruction"],
        tuned=task_metadata.get("tuned"),
        address=task_metadata.get("address"),
        settings=tuple(task_metadata.get("settings", ())),
        prompt=task_metadata.get("prompt"),
        prompt_digest=task_metadata.get("prompt_digest"),
    )
