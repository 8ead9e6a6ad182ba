from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.options import Data, Force, Price, RunPaths, parse_prices
from mph_tasks.errors import MphError


def write_report(
    results: RunPaths,
    output_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--out",
            dir_okay=False,
            help="A file to write, and may be repeated: .html for the page, .json or .md for its "
            "summary, .tex for tables, figures and BibTeX, or .csv or .parquet for a row an answer.",
            show_default="report.html",
        ),
    ] = None,
    print_tables: Annotated[bool, typer.Option("--tables", help="Print the page's tables too.")] = False,
    max_interruptions: Annotated[
        float,
        typer.Option(
            "--interruptions",
            min=0,
            max=100,
            help="For `speak`: how many in 100 messages to set a threshold for.",
        ),
    ] = 1,
    price: Price = None,
    data: Data = None,
    force: Force = False,
) -> None:
    """Give the verdict on one model or several, and write the details to a page."""
    from mph_tasks.analysis.evaluation import load_evaluations
    from mph_tasks.registry import TaskRegistry
    from mph_tasks.report.multi_model import create_report
    from mph_tasks.report.outputs import validate_output_paths, write_outputs
    from mph_tasks.report.renderers.terminal import print_document, print_verdict
    from mph_tasks.results.task_index import TaskIndex

    output_paths = output_paths or [Path("report.html")]
    prices = parse_prices(price)
    validate_output_paths(output_paths)
    task_index = TaskIndex(TaskRegistry.from_environment(data))
    evaluations = load_evaluations(results, task_index)
    if prices and len(evaluations) > 1:
        raise MphError("--price applies to one model. Give it to a report on that model alone.")
    document = create_report(evaluations, max_interruptions, prices)
    written_paths = write_outputs(output_paths, document, evaluations, task_index, force=force)
    if print_tables:
        print_document(document)
    else:
        print_verdict(document)
    output_directories = {path.parent for path in output_paths}
    names = (str(path) if path.parent in output_directories else f"{path.parent}/" for path in written_paths)
    print(f"Wrote {', '.join(dict.fromkeys(names))}")
