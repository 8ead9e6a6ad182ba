"""`mph-tuning.json`: it identifies the tuning in an output directory, so that only that tuning resumes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mph_tasks.errors import MphError
from mph_tasks.models.identity import get_public_name
from mph_tasks.tuning.config import TrainingConfig, TuningOptions
from mph_tasks.tuning.serialization import serialize_stretch
from mph_tasks.tuning.training_set import TrainingSample, count_examples_by_objective
from mph_tasks.utils.files import write_text
from mph_tasks.utils.hashing import compute_digest
from mph_tasks.utils.schema import open_stored_json

RECORD_FILE = "mph-tuning.json"

# A finished tuning's record also has the key "held_out", with its perplexities "before" and "after".
type TuningRecord = dict[str, Any]


def create_record(
    options: TuningOptions, config: TrainingConfig, samples: Sequence[TrainingSample], process_count: int
) -> TuningRecord:
    stretch_hashes = [compute_digest(serialize_stretch(sample.stretch)) for sample in samples]
    return {
        "base": get_public_name(options.model_name),
        **config.serialize(),
        "stretches": len(samples),
        "answers": count_examples_by_objective(samples),
        "inputs": compute_digest([options.model_name, options.model_args, stretch_hashes, process_count]),
    }


def is_finished(record: TuningRecord) -> bool:
    return "held_out" in record


def write_record(output_directory: Path, record: TuningRecord) -> None:
    write_text(output_directory / RECORD_FILE, json.dumps(record, indent=2) + "\n")


def initialize_output_directory(output_directory: Path, record: TuningRecord) -> TuningRecord:
    """Write `record` unless the directory has a model or a checkpoint, and return the stored record.

    Raise `MphError` if the directory has unrelated files, or a tuning that differs from `record`.
    """
    if not any(path.is_file() and path.name != RECORD_FILE for path in output_directory.rglob("*")):
        write_record(output_directory, record)
    record_path = output_directory / RECORD_FILE
    if not record_path.exists():
        raise MphError(f"{output_directory} is not empty. Name another directory with --out.")
    with open_stored_json(record_path) as stored_record:
        changed_keys = [key for key in record if stored_record.get(key) != record[key]]
    if changed_keys:
        raise MphError(
            f"{output_directory} contains a tuning that differs in {' and '.join(changed_keys)}. "
            "Name another directory with --out, or delete this one."
        )
    return stored_record
