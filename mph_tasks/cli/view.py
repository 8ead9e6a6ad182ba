"""The `mph view` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.options import Data, Force, RunPaths, validate_page_path
from mph_tasks.errors import MphError


def write_viewer(
    results: RunPaths,
    output_path: Annotated[Path, typer.Option("--out", dir_okay=False, help="The page to write.")] = Path(
        "answers.html"
    ),
    data: Data = None,
    force: Force = False,
) -> None:
    """Write a page that shows every answer with its chat."""
    from mph_tasks.analysis.evaluation import load_evaluations
    from mph_tasks.registry import TaskRegistry
    from mph_tasks.results.task_index import TaskIndex
    from mph_tasks.utils.generated_files import check_replaceable, write_generated_files
    from mph_tasks.viewer.page import create_viewer_page

    validate_page_path(output_path)
    check_replaceable([output_path], force)
    task_index = TaskIndex(TaskRegistry.from_environment(data))
    page = create_viewer_page(load_evaluations(results, task_index), task_index, allow_download=True)
    if not page.task_ids:
        raise MphError("\n".join(page.warnings))
    write_generated_files({output_path: page.html}, force)
    for warning in page.warnings:
        print(warning, file=sys.stderr)
    print(f"Wrote {output_path}. It holds the chats' text.")
