from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mph_tasks.cli import exports
from mph_tasks.cli.options import (
    Bots,
    Chat,
    Columns,
    Data,
    DayFirst,
    Encoding,
    Exports,
    Hide,
    Humans,
    Keep,
    Model,
    ModelArgs,
    Seed,
    Window,
    parse_choices,
)
from mph_tasks.tuning.config import DEFAULT_LEARNING_RATE, DEFAULT_LORA_LEARNING_RATE, TuningOptions

if TYPE_CHECKING:
    from mph_tasks.tuning.pipeline import TuningData


def tune_model(
    model: Model,
    files: Exports,
    output_directory: Annotated[
        Path, typer.Option("--out", file_okay=False, help="The tuned model's directory.")
    ],
    objective_list: Annotated[
        str | None,
        typer.Option(
            "--on",
            help="The questions or views to learn, separated by commas.",
            show_default="speak, ar, thread, rs, rg and any that a plugin adds, if the data supports them",
        ),
    ] = None,
    use_lora: Annotated[
        bool, typer.Option("--lora", help="Tune a low-rank adapter, and merge it in.")
    ] = False,
    lora_rank: Annotated[int, typer.Option("--rank", min=1, help="The rank of the --lora adapter.")] = 16,
    steps: Annotated[int | None, typer.Option("--steps", min=1, show_default="every stretch once")] = None,
    batch_size: Annotated[
        int, typer.Option("--batch-size", min=1, help="Stretches per step, in each process.")
    ] = 1,
    learning_rate: Annotated[
        float | None,
        typer.Option(
            "--learning-rate",
            min=0,
            show_default=f"{DEFAULT_LEARNING_RATE}, or {DEFAULT_LORA_LEARNING_RATE} with LoRA",
        ),
    ] = None,
    checkpoint_interval: Annotated[
        int, typer.Option("--save-every", min=1, help="Steps between checkpoints.")
    ] = 50,
    low_memory: Annotated[
        bool | None,
        typer.Option(
            "--low-memory/--no-low-memory",
            help="Recompute activations instead of storing them.",
            show_default="if the model fills a third of the GPU",
        ),
    ] = None,
    protected_patterns: Annotated[
        str, typer.Option("--protect", help="Wildcards for the subsets whose text is excluded from training.")
    ] = "*",
    datasets: Data = None,
    use_chat_template: Chat = None,
    model_args: ModelArgs = "",
    window: Window = 15,
    seed: Seed = 0,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    day_first: DayFirst = None,
    bots: Bots = None,
    humans: Humans = None,
    keep: Keep = None,
    hide: Hide = None,
) -> None:
    """Fine-tune a model on conversations. If it is interrupted, the same command resumes."""
    from mph_tasks.tuning.decontamination import load_protected_rows
    from mph_tasks.tuning.objectives import load_objectives
    from mph_tasks.tuning.pipeline import create_training_config, prepare_data

    objectives = None
    if objective_list is not None:
        objectives = parse_choices("--on", objective_list, list(load_objectives()))
    options = TuningOptions(
        model_name=model,
        model_args=model_args,
        output_directory=output_directory,
        objectives=objectives,
        context_turns=window,
        lora_rank=lora_rank if use_lora else 0,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        use_chat_template=use_chat_template,
        seed=seed,
        checkpoint_interval=checkpoint_interval,
        low_memory=low_memory,
    )
    protected_rows = load_protected_rows(protected_patterns, datasets)
    reader_options = exports.create_reader_options(columns, encoding, day_first)
    export = exports.read_and_summarize_export(files, reader_options, bots, keep, hide, humans)
    data = prepare_data(export, protected_rows, options)
    _print_data_counts(data)

    from mph_tasks.tuning.training import train_model  # imports torch, so errors in the data come first

    config = create_training_config(options, data)
    if record := train_model(options, config, data.training_samples, data.validation_samples):
        _print_perplexities(record["held_out"]["before"], record["held_out"]["after"])
        print(f"Wrote {output_directory}. Next: mph run {output_directory}")


def _print_data_counts(data: TuningData) -> None:
    from mph_tasks.tuning.training_set import count_examples_by_objective

    example_counts = count_examples_by_objective(data.training_samples)
    counts = [
        ("turns left out: in a protected subset", data.removed_turn_count),
        ("conversations held out", data.held_out_conversation_count),
        ("stretches", len(data.training_samples)),
        *((f"  answers for {objective}", count) for objective, count in example_counts.items()),
    ]
    exports.print_counts("To learn from", counts)


def _print_perplexities(before: dict[str, str], after: dict[str, str]) -> None:
    if before:
        print("Perplexity of held-out answers, with 95% intervals. Lower is better, and 1 is certainty.")
    for objective in before:
        print(f"  {objective:<9} {before[objective]} before, {after[objective]} after")
