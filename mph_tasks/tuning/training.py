"""Fine-tunes a model with transformers' `Trainer`. The loss covers only the answers."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from mph_tasks.errors import MphError
from mph_tasks.models.backends.huggingface import HuggingFaceBackend
from mph_tasks.models.chat_template import CHAT_CONFIG_KEY, should_use_chat_template
from mph_tasks.models.identity import TUNED_CONFIG_KEY
from mph_tasks.models.loading import load_model_for_tuning
from mph_tasks.models.scoring import cpu
from mph_tasks.models.scoring.model_access import Model
from mph_tasks.models.training_fingerprints import TrainingFingerprints
from mph_tasks.tuning.config import TrainingConfig, TuningOptions
from mph_tasks.tuning.dataset import TrainingDataset
from mph_tasks.tuning.memory import get_max_pass_tokens
from mph_tasks.tuning.record import (
    TuningRecord,
    create_record,
    initialize_output_directory,
    is_finished,
    write_record,
)
from mph_tasks.tuning.trainer import MultiPassTrainer
from mph_tasks.tuning.training_set import TrainingSample
from mph_tasks.tuning.validation import measure_perplexities
from mph_tasks.utils.files import lock_path

MAX_DESCRIPTION_LENGTH = 300  # characters of the description that reports show for a tuned model
MIN_FREE_BYTES = 1 << 20  # with less, any error is attributed to a full disk


def train_model(
    options: TuningOptions,
    config: TrainingConfig,
    training_samples: Sequence[TrainingSample],
    validation_samples: Sequence[TrainingSample],
) -> TuningRecord | None:
    """Start or resume a tuning, unless it is finished. Return its record, or None in a secondary process."""
    output_directory = options.output_directory
    arguments = _create_training_arguments(options, config)
    record = create_record(options, config, training_samples, arguments.world_size)
    with ExitStack() as stack:
        with arguments.main_process_first():
            if arguments.should_save:
                stack.enter_context(lock_path(output_directory, blocking=False))
            record = initialize_output_directory(output_directory, record)
        if not is_finished(record):
            with _wrap_resource_errors(output_directory):
                record = _train_and_save(
                    options, config, arguments, training_samples, validation_samples, record
                )
    return record if arguments.should_save else None


def _create_training_arguments(options: TuningOptions, config: TrainingConfig) -> Any:
    use_cpu = not torch.accelerator.is_available()
    if use_cpu:
        use_bfloat16 = torch.bfloat16 in cpu.NATIVE_DTYPES
    else:
        use_bfloat16 = transformers.utils.is_torch_bf16_gpu_available()
    return transformers.TrainingArguments(
        str(options.output_directory / "checkpoints"),
        max_steps=config.steps,
        per_device_train_batch_size=config.batch_size,
        learning_rate=config.learning_rate,
        warmup_steps=config.steps // 20,  # the first warm-up step has a learning rate of 0
        bf16=use_bfloat16,
        use_cpu=use_cpu,
        save_steps=options.checkpoint_interval,
        save_total_limit=1,
        logging_steps=max(config.steps // 20, 1),
        seed=config.seed,
        remove_unused_columns=False,
        report_to="none",
    )


@contextmanager
def _wrap_resource_errors(output_directory: Path) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise MphError(
            "The GPU is out of memory. Try --low-memory, --lora, or a smaller --window or --batch-size."
        ) from None
    except Exception as error:  # torch and safetensors each raise their own type for a full disk
        if "No space left" in str(error) or shutil.disk_usage(output_directory).free < MIN_FREE_BYTES:
            raise MphError(
                f"The disk of {output_directory} is full. Free some space, and run the same command again."
            ) from None
        raise


def _train_and_save(
    options: TuningOptions,
    config: TrainingConfig,
    arguments: Any,
    training_samples: Sequence[TrainingSample],
    validation_samples: Sequence[TrainingSample],
    record: TuningRecord,
) -> TuningRecord:
    """Return the finished record. Only the main process validates and saves; the others return `record`."""
    # Half precision would round small updates away. LoRA's own weights are always in float32.
    dtype = "auto" if config.lora_rank else "float32"
    lm = load_model_for_tuning(options.model_name, options.model_args, dtype, arguments.device)
    backend = HuggingFaceBackend(lm)
    fingerprints = backend.identity.training_fingerprints or TrainingFingerprints()
    use_chat_template = should_use_chat_template(backend.tokenizer, config.use_chat_template)
    dataset = TrainingDataset(training_samples, backend, use_chat_template=use_chat_template)
    validation_passes = (
        [dataset.create_passes(sample) for sample in validation_samples] if arguments.should_save else []
    )
    initial_perplexities = measure_perplexities(validation_passes, lm.model, use_bfloat16=arguments.bf16)

    trainer = _run_trainer(lm.model, dataset, config, arguments, low_memory=options.low_memory)
    if not arguments.should_save:
        return record

    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    if config.lora_rank:
        model = model.merge_and_unload()
    model.eval()
    description = f"from {record['base']} on {', '.join(config.objectives)}"
    setattr(model.config, TUNED_CONFIG_KEY, description[:MAX_DESCRIPTION_LENGTH])
    setattr(model.config, CHAT_CONFIG_KEY, use_chat_template)
    model.config.use_cache = True  # the trainer disables it
    for sample in training_samples:
        fingerprints.add_texts(sample.texts)
    fingerprints.save(options.output_directory)  # first, so that the model never exists without them
    model.save_pretrained(options.output_directory)
    lm.tokenizer.save_pretrained(options.output_directory)

    final_perplexities = measure_perplexities(validation_passes, model, use_bfloat16=arguments.bf16)
    finished_record = record | {"held_out": {"before": initial_perplexities, "after": final_perplexities}}
    write_record(options.output_directory, finished_record)
    shutil.rmtree(arguments.output_dir, ignore_errors=True)  # the checkpoints
    return finished_record


def _run_trainer(
    model: Model, dataset: TrainingDataset, config: TrainingConfig, arguments: Any, *, low_memory: bool | None
) -> MultiPassTrainer:
    """Train `model`, or a LoRA adapter on it, from the latest checkpoint if there is one."""
    transformers.set_seed(config.seed)
    if config.lora_rank:
        lora_config = peft.LoraConfig(
            task_type="SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM",
            r=config.lora_rank,
            lora_alpha=2 * config.lora_rank,
            target_modules="all-linear",
        )
        model = peft.get_peft_model(model, lora_config)
    trainer = MultiPassTrainer(model, arguments, data_collator=dataset.collate_batch, train_dataset=dataset)
    trainer.configure_activation_checkpointing(low_memory)
    if dataset.shares_prefixes:
        dataset.max_pass_tokens = get_max_pass_tokens(model, dataset.max_request_length)
    checkpoint = _find_latest_checkpoint(Path(arguments.output_dir))
    with cpu.retain_heap():
        trainer.train(str(checkpoint) if checkpoint else None)
    return trainer


def _find_latest_checkpoint(checkpoints_directory: Path) -> Path | None:
    # `trainer_state.json` is written last, so a checkpoint in which it is non-empty is complete.
    complete_checkpoints = [
        path.parent
        for path in checkpoints_directory.glob("checkpoint-*/trainer_state.json")
        if path.stat().st_size > 0
    ]
    return max(complete_checkpoints, key=lambda path: int(path.name.rpartition("-")[2]), default=None)
