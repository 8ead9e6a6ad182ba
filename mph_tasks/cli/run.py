"""`mph run`."""

import shlex
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.options import Chat, Data, ModelArgs, Price, parse_prices
from mph_tasks.core.pricing import format_cost
from mph_tasks.errors import MphError
from mph_tasks.models.generation.budget import Budget


def run_evaluation(
    models: Annotated[
        list[str], typer.Argument(help="Each a Hugging Face model's name, NAME@REVISION, or a directory.")
    ],
    task_selection: Annotated[
        str, typer.Option("--tasks", help="Names, tags, wildcards or datasets, separated by commas.")
    ] = "mph_standard",
    output_directory: Annotated[
        Path, typer.Option("--out", file_okay=False, help="The directory for the run files.")
    ] = Path("runs"),
    limit: Annotated[
        int | None, typer.Option("--limit", min=1, help="The maximum number of items per task.")
    ] = None,
    num_fewshot: Annotated[
        int, typer.Option("--num-fewshot", min=0, help="The number of few-shot examples per item.")
    ] = 0,
    dataset_sources: Data = None,
    use_chat_template: Chat = None,
    model_args: ModelArgs = "",
    batch_size: Annotated[
        str,
        typer.Option(
            "--batch-size",
            help="Limit a pass to the tokens of this many of the longest prompts. With hf, 1 is auto.",
        ),
    ] = "auto",
    backend: Annotated[
        str | None,
        typer.Option(
            "--backend",
            help="lm_eval's --model: hf, vllm, anthropic-chat, …",
            show_default="hf, or with --base-url a chat endpoint",
        ),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option("--base-url", help="A server's URL, such as http://localhost:8080/v1.")
    ] = None,
    api_key_env: Annotated[
        str | None,
        typer.Option("--api-key-env", metavar="NAME", help="The variable that holds the key for --base-url."),
    ] = None,
    gen_kwargs: Annotated[
        list[str] | None,
        typer.Option("--gen-kwargs", help="As for lm_eval, such as temperature=0.7,reasoning_effort=low."),
    ] = None,
    system_instruction: Annotated[
        str | None, typer.Option("--system-instruction", help="A system prompt, which goes before ours.")
    ] = None,
    prompt_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--prompt",
            exists=True,
            dir_okay=False,
            help="Your bot's own prompt, as YAML. Only `speak` is then run. May be repeated.",
        ),
    ] = None,
    repeats: Annotated[
        int, typer.Option("--repeats", min=1, max=100, help="Ask each generative item this many times.")
    ] = 1,
    use_cache: Annotated[
        bool,
        typer.Option(
            "--use-cache", help="Reuse finished runs' results, even of a model that may have changed."
        ),
    ] = False,
    price: Price = None,
    max_cost: Annotated[
        float | None,
        typer.Option("--max-cost", help="Stop before this command spends more. It needs --price."),
    ] = None,
    is_dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count the work, and estimate its time or cost.")
    ] = False,
) -> None:
    """Evaluate one or more models, and print the verdict. If it is interrupted, the same command resumes."""
    from mph_tasks import pipeline
    from mph_tasks.harness.run_config import RunConfig, parse_gen_kwargs
    from mph_tasks.models.backends.factory import get_backend_class

    backend = backend or pipeline.get_default_backend(base_url)
    prices = parse_prices(price)
    if prices and len(models) > 1:
        raise MphError(f"--price applies to one model, not to {len(models)}. Run each model separately.")
    budget = pipeline.create_budget(backend, prices, max_cost)
    configs = [
        RunConfig(
            tasks=tasks,
            backend=backend,
            base_url=get_backend_class(backend).resolve_base_url(base_url) if base_url else None,
            api_key_env=api_key_env,
            batch_size=batch_size,
            use_chat_template=use_chat_template,
            limit=limit,
            num_fewshot=num_fewshot,
            gen_kwargs=parse_gen_kwargs(gen_kwargs or ()),
            system_instruction=system_instruction,
            use_cache=use_cache,
        )
        for tasks in pipeline.select_task_variants(
            task_selection, dataset_sources, backend, prompt_paths or (), repeats
        )
    ]
    model_specs = pipeline.parse_model_specs(models, model_args, backend)
    if is_dry_run:
        for line in pipeline.estimate_runs(model_specs, configs, prices):
            print(line)
        return

    output_directory.mkdir(parents=True, exist_ok=True)  # so that an invalid path fails before the evaluation
    try:
        result = pipeline.evaluate_models(model_specs, configs, budget, output_directory)
    finally:
        if budget:
            _print_cost(budget)
    if result.runs_by_path:
        pipeline.report_runs(result.runs_by_path.values(), prices)
        _print_run_paths(result.runs_by_path.keys(), output_directory)
    pipeline.check_no_failures(result)


def _print_cost(budget: Budget) -> None:
    qualifier = "" if budget.is_exact else "at most "
    print(f"This command spent {qualifier}{format_cost(budget.spent)}.", file=sys.stderr)


def _print_run_paths(paths: Collection[Path], output_directory: Path) -> None:
    from mph_tasks.results.reply_files import REPLIES_SUFFIX

    if len(paths) == 1:
        print("Wrote", *paths)
    else:
        print(f"Wrote {len(paths)} run files to {output_directory}")
    if any(path.with_suffix(REPLIES_SUFFIX).exists() for path in paths):
        print(f"The replies, which can quote the chats, are in {output_directory / f'*{REPLIES_SUFFIX}'}")
    print(f"`mph report {shlex.quote(str(output_directory))}` makes a page with the details.")
