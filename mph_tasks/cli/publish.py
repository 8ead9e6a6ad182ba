"""`mph publish`."""

from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.options import Force


def run_publish(
    dataset: Annotated[
        str, typer.Argument(metavar="SUBSET|DIR", help="A built-in subset, ubuntu, synth, or a dataset.")
    ],
    repo_id: Annotated[
        str | None, typer.Option("--repo", metavar="OWNER/NAME", help="Push to the Hugging Face Hub.")
    ] = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", file_okay=False, help="Write to this directory.")
    ] = None,
    is_public: Annotated[bool, typer.Option("--public", help="Let anyone read the repository.")] = False,
    notes_only: Annotated[
        bool, typer.Option("--notes-only", help="Publish the interactions and notes, but no message.")
    ] = False,
    credit: Annotated[str | None, typer.Option("--credit", help="The credit on the dataset's card.")] = None,
    licence: Annotated[
        str | None, typer.Option("--licence", "--license", help="The licence on the dataset's card.")
    ] = None,
    force: Force = False,
) -> None:
    """Write a dataset to a directory, or push it to the Hub."""
    from mph_tasks.corpora.publishing import PublishConfig, publish_dataset

    config = PublishConfig(
        source=dataset,
        output_directory=output_directory,
        repo_id=repo_id,
        is_public=is_public,
        notes_only=notes_only,
        credit=credit,
        licence=licence,
        force=force,
    )
    result = publish_dataset(config)
    if output_directory:
        print(f"Wrote {output_directory}")
    else:
        visibility = "public" if is_public else "private"
        print(f"Pushed {repo_id}, {visibility}. Use it with --tasks {repo_id}@{result.revision}")
    if not result.manifest.licence:
        print("Its card states no licence. Share it only where you have the right to.")
