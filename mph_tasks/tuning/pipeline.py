"""The stages of `mph tune`.

1. `decontamination.load_protected_rows` loads the benchmark text that must not be trained on.
2. `prepare_data` removes that text from an export, splits the rest, and creates the samples.
3. `create_training_config` resolves the options whose defaults depend on the data.
4. `training.train_model` trains, validates and saves the model. Only this stage imports torch.
"""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mph_tasks.core.rows import Row
from mph_tasks.errors import MphError
from mph_tasks.ingest.export import Export
from mph_tasks.ingest.sampling import MIN_SPEAKERS
from mph_tasks.tuning.config import (
    DEFAULT_LEARNING_RATE,
    DEFAULT_LORA_LEARNING_RATE,
    TrainingConfig,
    TuningOptions,
)
from mph_tasks.tuning.data_split import split_export
from mph_tasks.tuning.decontamination import remove_overlap
from mph_tasks.tuning.objectives import list_default_objectives
from mph_tasks.tuning.training_set import TrainingSample, TrainingSet, filter_supported_objectives

MAX_VALIDATION_SAMPLES = 24


@dataclass(frozen=True)
class TuningData:
    objectives: list[str]  # those that the training samples support
    training_samples: list[TrainingSample]
    validation_samples: list[TrainingSample]  # from the held-out conversations
    held_out_conversation_count: int
    removed_turn_count: int  # turns that overlap a protected subset


def prepare_data(export: Export, protected_rows: Iterable[Row], options: TuningOptions) -> TuningData:
    objectives = list_default_objectives() if options.objectives is None else options.objectives
    clean_export = remove_overlap(export, protected_rows)
    training_split, held_out_split = split_export(clean_export, options.seed)
    training_set = TrainingSet(training_split, objectives, options.context_turns, options.seed)
    held_out_set = TrainingSet(held_out_split, objectives, options.context_turns, options.seed)
    if options.steps is None:
        training_samples = training_set.take_samples()
    else:
        training_samples = training_set.repeat_samples(options.steps * _get_global_batch_size(options))
    supported_objectives = filter_supported_objectives(objectives, training_samples)
    _check_objectives_supported(options.objectives, supported_objectives)
    return TuningData(
        objectives=supported_objectives,
        training_samples=training_samples,
        validation_samples=held_out_set.take_samples(MAX_VALIDATION_SAMPLES),
        held_out_conversation_count=len(held_out_split.conversations),
        removed_turn_count=_count_turns(export) - _count_turns(clean_export),
    )


def create_training_config(options: TuningOptions, data: TuningData) -> TrainingConfig:
    learning_rate = options.learning_rate
    if learning_rate is None:
        learning_rate = DEFAULT_LORA_LEARNING_RATE if options.lora_rank else DEFAULT_LEARNING_RATE
    steps = options.steps
    if steps is None:
        steps = math.ceil(len(data.training_samples) / _get_global_batch_size(options))
    return TrainingConfig(
        objectives=data.objectives,
        lora_rank=options.lora_rank,
        steps=steps,
        batch_size=options.batch_size,
        learning_rate=learning_rate,
        use_chat_template=options.use_chat_template,
        seed=options.seed,
    )


def _check_objectives_supported(requested: Sequence[str] | None, supported: Sequence[str]) -> None:
    """Require every `requested` objective, or if that is None, at least one of the defaults."""
    if requested is None:
        if not supported:
            raise MphError(
                f"No stretch has {MIN_SPEAKERS} or more speakers, so there is nothing to learn. "
                "See `mph build`."
            )
    elif unsupported := [name for name in requested if name not in supported]:
        raise MphError(
            f"The files have no answer to learn for --on {','.join(unsupported)}. `mph build` shows which "
            "questions they support."
        )


def _get_global_batch_size(options: TuningOptions) -> int:
    """Return the number of samples per step over all processes."""
    return options.batch_size * int(os.environ.get("WORLD_SIZE", "1"))


def _count_turns(export: Export) -> int:
    return sum(map(len, export.conversations))
