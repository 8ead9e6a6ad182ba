"""The stages of `mph run`, in order.

A stage imports lm-eval, torch or pandas only when it runs, so that an invalid option is reported at once.
"""

import gc
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mph_tasks.core.pricing import Prices
from mph_tasks.errors import MphError
from mph_tasks.harness.run_config import RunConfig
from mph_tasks.models.backends.chat import ChatBackend
from mph_tasks.models.backends.factory import get_backend_class
from mph_tasks.models.generation.budget import Budget
from mph_tasks.registry import TaskRegistry, apply_bot_prompt, parse_task_selection, to_generative_tasks
from mph_tasks.task import Task

if TYPE_CHECKING:
    from mph_tasks.results.schema import Run


class ModelSpec(NamedTuple):
    label: str  # the command-line argument, with any @REVISION
    name: str
    model_args: str


class PipelineResult(NamedTuple):
    runs_by_path: dict[Path, Run]
    error_messages: list[str]  # one for each model that failed


def get_default_backend(base_url: str | None) -> str:
    return ChatBackend.cli_names[0] if base_url else "hf"


def create_budget(backend: str, prices: Prices | None, max_cost: float | None) -> Budget | None:
    """Return None unless `backend` is a chat endpoint and `prices` is set."""
    is_billed = prices is not None and get_backend_class(backend).chat_api is not None
    if max_cost is not None and not (is_billed and max_cost > 0):
        raise MphError("--max-cost takes a positive amount, and needs --price and a chat endpoint.")
    return Budget(prices, max_cost) if prices and is_billed else None


def select_task_variants(
    selection: str,
    dataset_sources: Iterable[str] | None,
    backend: str,
    prompt_paths: Sequence[Path],
    repeats: int,
) -> list[list[Task]]:
    """Parse the value of --tasks. Return the tasks of each run of a model: one run for each prompt file.

    A chat endpoint gets the generative variant of each likelihood task.
    """
    tasks = parse_task_selection(selection, dataset_sources)
    if prompt_paths:
        from mph_tasks.prompts.bot_prompt import read_bot_prompt

        prompts = {(prompt.file_name, prompt.hash): prompt for prompt in map(read_bot_prompt, prompt_paths)}
        variants = [apply_bot_prompt(tasks, prompt) for prompt in prompts.values()]
    else:
        variants = [to_generative_tasks(tasks) if get_backend_class(backend).chat_api else tasks]
    if repeats > 1 and not any(task.is_generative for task in variants[0]):
        raise MphError(
            "--repeats applies to generative tasks, and none is selected. A likelihood does not vary."
        )
    return [
        [replace(task, repeats=repeats) if task.is_generative else task for task in variant]
        for variant in variants
    ]


def parse_model_specs(labels: Iterable[str], model_args: str, backend: str) -> list[ModelSpec]:
    """Parse each distinct label as NAME or NAME@REVISION."""
    return [_parse_model_spec(label, model_args, backend) for label in dict.fromkeys(labels)]


def estimate_runs(
    model_specs: Sequence[ModelSpec], configs: Sequence[RunConfig], prices: Prices | None
) -> Iterator[str]:
    """Yield the lines that --dry-run prints."""
    from mph_tasks.harness.dry_run import estimate_run

    for spec, config in product(model_specs, configs):
        if len(model_specs) * len(configs) > 1:
            yield _name_run(spec, config)
        yield from estimate_run(spec.name, spec.model_args, config, prices)


def evaluate_models(
    model_specs: Sequence[ModelSpec],
    configs: Sequence[RunConfig],
    budget: Budget | None,
    output_directory: Path,
) -> PipelineResult:
    """Evaluate each model with each config, and save the run files. A lone run's error propagates."""
    from mph_tasks.harness.runner import Runner
    from mph_tasks.results import lm_eval_output, reply_files

    runners = [(config, Runner(config, budget)) for config in configs]
    is_single_run = len(model_specs) * len(configs) == 1
    runs_by_path: dict[Path, Run] = {}
    error_messages = []
    for spec, (config, runner) in product(model_specs, runners):
        label = _name_run(spec, config)
        if not is_single_run:
            print(f"Running {label}", file=sys.stderr)
            gc.collect()  # lm-eval's objects hold the previous model in a reference cycle
        try:
            results = runner.evaluate_model(spec.name, spec.model_args)
        except Exception as error:  # the other models may take hours, and should not wait for a fix
            if is_single_run:
                raise
            error_messages.append(f"{label}: {error if isinstance(error, MphError) else repr(error)}")
            continue
        if results and (run := lm_eval_output.convert_to_run(results, results["samples"].get)):
            run_path = run.save(output_directory)
            reply_files.write_replies(run, run_path)
            runs_by_path[run_path] = run
    for _, runner in runners:
        runner.mark_finished()
    return PipelineResult(runs_by_path, error_messages)


def report_runs(runs: Iterable[Run], prices: Prices | None) -> None:
    """Print the verdict of the report on `runs`."""
    from mph_tasks.analysis.evaluation import create_evaluations
    from mph_tasks.report import multi_model
    from mph_tasks.report.renderers import terminal
    from mph_tasks.results.task_index import TaskIndex

    evaluations = create_evaluations(runs, TaskIndex(TaskRegistry()))
    terminal.print_verdict(multi_model.create_report(evaluations, prices=prices))


def check_no_failures(result: PipelineResult) -> None:
    if not result.error_messages:
        return
    lines = list(result.error_messages)
    if result.runs_by_path:
        lines.append("The other models have finished. To resume, name only those that failed.")
    raise MphError("\n".join(lines))


def _name_run(spec: ModelSpec, config: RunConfig) -> str:
    return f"{spec.label}, {config.bot_prompt.file_name}" if config.bot_prompt else spec.label


def _parse_model_spec(label: str, model_args: str, backend: str) -> ModelSpec:
    """An @ is part of the name for a server's model, and for an existing directory."""
    name, _, revision = label.partition("@")
    if not revision or not get_backend_class(backend).runs_in_process or Path(label).exists():
        return ModelSpec(label, label, model_args)
    return ModelSpec(label, name, ",".join(filter(None, [model_args, f"revision={revision}"])))
