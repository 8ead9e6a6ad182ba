"""The `mph compare` command."""

import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.options import Data, Force
from mph_tasks.errors import MphError

EXIT_WORSE = 1
EXIT_NOT_COMPARABLE = 2
DEFAULT_OUTPUT_PATHS = (Path("comparison.md"), Path("comparison.html"))


def run_comparison(
    baseline: Annotated[
        Path, typer.Argument(exists=True, help="One model's run file, or a directory of them.")
    ],
    candidate: Annotated[Path, typer.Argument(exists=True, help="The same for the model or prompt to test.")],
    max_drop: Annotated[
        float | None,
        typer.Option(
            "--max-drop", min=0, max=100, help="Also fail if a figure is worse by more points than this."
        ),
    ] = None,
    output_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--out",
            dir_okay=False,
            help="A file to write, and may be repeated: .md for a pull request, .html for the changed items.",
            show_default="comparison.md and comparison.html",
        ),
    ] = None,
    data: Data = None,
    force: Force = False,
) -> None:
    """Exit with 1 if the candidate is worse than the baseline, 0 if not, and 2 if they cannot be compared."""
    from mph_tasks.comparison import compare_runs
    from mph_tasks.registry import TaskRegistry
    from mph_tasks.report.renderers.terminal import print_verdict
    from mph_tasks.results.task_index import TaskIndex

    try:
        result = compare_runs(
            baseline,
            candidate,
            TaskIndex(TaskRegistry.from_environment(data)),
            max_drop=max_drop,
            output_paths=output_paths or DEFAULT_OUTPUT_PATHS,
            force=force,
        )
    except (MphError, OSError) as error:
        print(f"mph: {error}", file=sys.stderr)
        raise typer.Exit(EXIT_NOT_COMPARABLE) from None
    except Exception:  # Python's own exit status would be taken for EXIT_WORSE
        traceback.print_exc()
        raise typer.Exit(EXIT_NOT_COMPARABLE) from None
    print_verdict(result.document, max_warnings=len(result.document.warnings))
    for warning in result.viewer_warnings:
        print(warning, file=sys.stderr)
    print(f"Wrote {', '.join(map(str, result.written_paths))}")
    if result.is_worse:
        raise typer.Exit(EXIT_WORSE)
