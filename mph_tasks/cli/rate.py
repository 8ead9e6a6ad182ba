from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.options import Force, prepare_output_files, validate_page_path

app = typer.Typer(help="Have people rate replies, blind.", no_args_is_help=True)


@app.command("page")
def write_page(
    reply_paths: Annotated[
        list[Path],
        typer.Argument(metavar="replies", exists=True, dir_okay=False, help="Files from `mph reply`."),
    ],
    output_path: Annotated[
        Path,
        typer.Option(
            "--out",
            dir_okay=False,
            callback=validate_page_path,
            help="The page. Its key is written beside it.",
        ),
    ] = Path("rating.html"),
    is_single: Annotated[
        bool, typer.Option("--single", help="Rate each reply alone, even if there are two files.")
    ] = False,
    force: Force = False,
) -> None:
    """Make a page on which people compare two models' replies, or grade any number."""
    from mph_tasks.rating.page import get_key_path, load_rating_page, write_rating_page

    key_path = get_key_path(output_path)
    prepare_output_files(force, output_path, key_path)
    page = load_rating_page(reply_paths, is_single=is_single)
    if archived_key_path := write_rating_page(page, output_path):
        print(f"Kept the old page's key as {archived_key_path}")
    for reply in page.masked_replies:
        print(f"Masked a name in the reply of {reply.model_name} to {reply.item_id}:")
        print(f"  written: {reply.original_text!r}\n  shown:   {reply.masked_text!r}")
    summary = f"Wrote {output_path}, with {len(page.key.entries)} entries"
    if page.excluded_item_count:
        summary += f"; {page.excluded_item_count} with two equal replies are left out"
    print(summary)
    print(f"Send raters only that page. Keep {key_path}: `mph rate score` needs it.")


@app.command("score")
def print_scores(
    key_path: Annotated[
        Path, typer.Argument(metavar="key", exists=True, dir_okay=False, help="The page's .key.json file.")
    ],
    rating_paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="ratings", exists=True, help="The files that raters saved, or directories of them."
        ),
    ],
    output_path: Annotated[
        Path | None,
        typer.Option("--out", dir_okay=False, callback=validate_page_path, help="Also write an HTML report."),
    ] = None,
    force: Force = False,
) -> None:
    """Score the files that raters saved."""
    from mph_tasks.rating.raters import load_rating_study
    from mph_tasks.rating.report import create_rating_report
    from mph_tasks.report.renderers.html import write_html_report
    from mph_tasks.report.renderers.terminal import print_document

    if output_path:
        prepare_output_files(force, output_path)
    report = create_rating_report(load_rating_study(key_path, rating_paths))
    print_document(report)
    if output_path:
        write_html_report(report, output_path, force)
        print(f"Wrote {output_path}")
