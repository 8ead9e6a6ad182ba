"""`mph build`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mph_tasks.cli.exports import (
    create_corrections,
    create_reader_options,
    print_counts,
    print_export_summary,
    print_names,
)
from mph_tasks.cli.options import (
    Bots,
    Columns,
    DayFirst,
    Encoding,
    Exports,
    Force,
    Hide,
    Humans,
    Keep,
    Seed,
    Window,
)

if TYPE_CHECKING:
    from mph_tasks.corpora.building import BuildConfig, BuildSummary
    from mph_tasks.ingest.windows import WindowSampler

MIN_RECOMMENDED_ITEMS = 100  # at this count, an accuracy's interval is about 10 points either way


def run_build(
    files: Exports,
    name: Annotated[
        str, typer.Option("--name", help="The subsets become NAME, and NAME3 to NAME6 by speaker count.")
    ],
    output_directory: Annotated[
        Path, typer.Option("--out", file_okay=False, help="The dataset's directory.")
    ],
    window: Window = 15,
    overlap: Annotated[bool, typer.Option("--overlap/--no-overlap", help="Let windows share turns.")] = False,
    balance: Annotated[
        bool,
        typer.Option(
            "--balance/--no-balance", help="Make each recency rank the right addressee equally often."
        ),
    ] = True,
    max_stretches: Annotated[
        int,
        typer.Option(
            "--stretches", min=0, max=10_000, help="The maximum number of stretches in the subset NAME."
        ),
    ] = 200,
    assistant: Annotated[
        str | None,
        typer.Option("--assistant", help="Your bot: its turns are kept, and `speak` is asked about it."),
    ] = None,
    seed: Seed = 0,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    day_first: DayFirst = None,
    bots: Bots = None,
    humans: Humans = None,
    keep: Keep = None,
    hide: Hide = None,
    checklist_path: Annotated[
        Path | None,
        typer.Option(
            "--check",
            dir_okay=False,
            help="A CSV file for each replaced word, and each likely name that remains.",
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Make subsets and tasks of your own conversations, with names, contact details and secrets replaced."""
    from mph_tasks.corpora.building import BuildConfig, build_dataset
    from mph_tasks.ingest.windows import WindowConfig

    config = BuildConfig(
        name=name,
        export_paths=files,
        output_directory=output_directory,
        reader_options=create_reader_options(columns, encoding, day_first),
        corrections=create_corrections(bots, keep, hide, humans, assistant),
        window_config=WindowConfig(window, seed, overlap, balance),
        max_stretches=max_stretches,
        checklist_path=checklist_path,
        force=force,
    )
    summary = build_dataset(
        config, on_export_read=print_export_summary, on_windows_sampled=partial(_print_window_counts, name)
    )
    _print_build_summary(summary, config)


def _print_window_counts(dataset_name: str, windows: WindowSampler) -> None:
    from mph_tasks.ingest.windows import REMEDY_BY_FILTER

    counts = [("one for each turn", len(windows.posts))]
    counts += [(f"  removed: {reason}", windows.removed_counts[reason]) for reason in REMEDY_BY_FILTER]
    counts += [
        (f"items in {dataset_name}{speaker_count}", len(selected_windows))
        for speaker_count, selected_windows in windows.selected_windows.items()
    ]
    print_counts("Windows", counts)


def _print_build_summary(summary: BuildSummary, config: BuildConfig) -> None:
    if entry := summary.stretch_entry:
        title = f"Items in {config.name}, from {entry.stretch_count:,} stretches"
        print_counts(title, list(entry.item_counts_by_question.items()))
    for question in summary.unsupported_questions:
        print(f"{question.name} has no items in {config.name}: it needs {question.data_requirement}.")
    print_names(
        "Names replaced (--keep spares one that is a word)",
        [f"{name} ({count:,})" for name, count in summary.replaced_name_counts.most_common()],
    )
    if config.checklist_path:
        print(f"Wrote {config.checklist_path}, which holds all that was replaced: do not share it.")
    else:
        print("--check FILE.csv lists every replaced word, and every likely name that remains.")
    if summary.choice_item_count < MIN_RECOMMENDED_ITEMS:
        remedies = "More chats, --no-balance" if config.window_config.balance else "More chats"
        print(
            f"Under {MIN_RECOMMENDED_ITEMS} items tell only large differences. {remedies} or another "
            "--window may help."
        )
    print(f"Wrote {config.output_directory}. Next: mph run MODEL --tasks {config.output_directory}/")
