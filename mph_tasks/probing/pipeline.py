"""The stages of `mph probe`: select the tasks, sample their examples, probe every model, and report."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mph_tasks.analysis.evaluation import Evaluation, load_evaluations
from mph_tasks.errors import MphError
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.probing.experiment import ProbeExperiment
from mph_tasks.probing.report import create_probe_report
from mph_tasks.probing.sources import load_probe_tasks
from mph_tasks.probing.tasks import ProbeTask, sample_examples
from mph_tasks.registry import TaskRegistry
from mph_tasks.report.document import Document
from mph_tasks.results.task_index import TaskIndex


@dataclass(frozen=True, kw_only=True)
class ProbingConfig:
    models: Sequence[str]
    source_names: Sequence[str]
    task_selection: str  # names or glob patterns, separated by commas or spaces
    run_paths: Sequence[Path]
    datasets: list[str] | None
    reader_options: ReaderOptions
    max_examples: int  # per task
    use_mlp: bool
    seed: int
    model_args: str
    use_chat_template: bool | None
    batch_size: int | None


class ProbedModel(NamedTuple):
    name: str
    torch_dtype: str  # such as "torch.float32"
    weights_hash: str | None
    truncated_task_names: set[str]


def run_probing(config: ProbingConfig) -> Document:
    evaluations = load_evaluations(
        config.run_paths, TaskIndex(TaskRegistry.from_environment(config.datasets))
    )
    experiments, warnings = _create_experiments(_select_tasks(config), config)
    model_names: list[str] = []
    evaluation_by_model = []
    for model in config.models:
        probed_model = _probe_model(model, experiments, config)
        name = probed_model.name
        if config.run_paths and name in model_names:
            raise MphError(
                f"Two models are named {name}, so --runs is ambiguous. Rename one model's directory."
            )
        model_names.append(name)
        if task_names := ", ".join(sorted(probed_model.truncated_task_names)):
            warnings.append(f"{name} saw only the end of some inputs of {task_names}.")
        matches = [evaluation for evaluation in evaluations if _is_same_model(evaluation, probed_model)]
        evaluation_by_model.append(matches[0] if matches else None)
        if len(matches) > 1:
            warnings.append(f"Of the runs of {name}, the first is shown.")
        elif config.run_paths and not matches:
            warnings.append(f"No run is of {name}.")
    return create_probe_report(model_names, experiments, evaluation_by_model, warnings)


def _select_tasks(config: ProbingConfig) -> list[ProbeTask]:
    tasks = [
        task
        for source_name in config.source_names
        for task in load_probe_tasks(source_name, config.reader_options, config.datasets)
    ]
    task_names = [task.name for task in tasks]
    patterns = config.task_selection.replace(",", " ").split() or [config.task_selection]
    for pattern in patterns:
        if not fnmatch.filter(task_names, pattern):
            raise MphError(
                f"--tasks {pattern!r} matches no probe task. The tasks are {', '.join(task_names)}."
            )
    return [task for task in tasks if any(fnmatch.fnmatch(task.name, pattern) for pattern in patterns)]


def _create_experiments(
    tasks: Sequence[ProbeTask], config: ProbingConfig
) -> tuple[list[ProbeExperiment], list[str]]:
    """Return the experiments, and a warning for every task that has too little data."""
    experiments = []
    warnings = []
    for task in tasks:
        try:
            examples = sample_examples(task, config.max_examples, config.seed)
        except MphError as error:  # a transcript seldom has data for all seven of its tasks
            warnings.append(str(error))
        else:
            experiments.append(ProbeExperiment(task, examples, config.seed))
    if not experiments:
        raise MphError("\n".join(warnings))
    return experiments, warnings


def _probe_model(model: str, experiments: Sequence[ProbeExperiment], config: ProbingConfig) -> ProbedModel:
    """Add `model` to `experiments`. The result has no reference to it, so that its memory is released."""
    # Importing torch is slow, and errors in the sources must not wait for it.
    from mph_tasks.models.loading import load_model
    from mph_tasks.probing.hidden_states import HiddenStateExtractor

    # In half precision, a hidden state would depend on the rest of its batch.
    lm, _ = load_model(model, f"dtype=float32,{config.model_args}")
    extractor = HiddenStateExtractor(lm, config.use_chat_template, config.batch_size)
    for experiment in experiments:
        states = extractor.extract_states(experiment.task, experiment.examples)
        experiment.add_model(states, use_mlp=config.use_mlp)
    identity = extractor.backend.identity
    return ProbedModel(
        identity.name, str(lm.model.dtype), identity.run_metadata["weights"], extractor.truncated_task_names
    )


def _is_same_model(evaluation: Evaluation, model: ProbedModel) -> bool:
    if evaluation.model.name != model.name:
        return False
    # The hash of the weights depends on their dtype.
    is_hash_comparable = f"torch.{evaluation.model.dtype}" == model.torch_dtype
    return not is_hash_comparable or evaluation.model.weights in (model.weights_hash, None)
