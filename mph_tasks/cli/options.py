"""Options that several commands take."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.core.pricing import Prices
from mph_tasks.errors import MphError
from mph_tasks.utils.files import check_output_absent

Model = Annotated[str, typer.Argument(help="A Hugging Face model's name or directory.")]
ModelOption = Annotated[str, typer.Option("--model", help="A Hugging Face model's name or directory.")]
ModelArgs = Annotated[
    str, typer.Option("--model-args", help="As for lm_eval, such as dtype=float32,revision=v2.")
]
Chat = Annotated[
    bool | None,
    typer.Option(
        "--chat/--no-chat", help="Apply the chat template.", show_default="as tuned, or if the model has one"
    ),
]
Data = Annotated[
    list[str] | None,
    typer.Option("--data", help="A dataset whose subsets to add: a directory, or OWNER/NAME@REVISION."),
]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, help="The seed of every random choice.")]
Force = Annotated[bool, typer.Option("--force", help="Replace existing output.")]

RunPaths = Annotated[
    list[Path], typer.Argument(exists=True, help="Run files, lm_eval's output, or directories of either.")
]
Exports = Annotated[
    list[Path], typer.Argument(exists=True, help="Exports: files, directories or zip archives.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="ROLE=NAME", help="A table's column, such as speaker=Author."),
]
Encoding = Annotated[str, typer.Option("--encoding", help="Of the text files, such as cp1252 or utf-16.")]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How to read dates such as 01/02/2024.")
]
Bots = Annotated[list[str] | None, typer.Option("--bot", help="A speaker to leave out.")]
Humans = Annotated[list[str] | None, typer.Option("--human", help="A speaker who is no bot.")]
Keep = Annotated[
    list[str] | None,
    typer.Option("--keep", help="Words never to replace: between commas, or a file with one a line."),
]
Hide = Annotated[
    list[str] | None,
    typer.Option("--hide", help="Further names to replace: between commas, or a file with one a line."),
]
Price = Annotated[
    str | None,
    typer.Option("--price", metavar="IN,OUT", help="Of a million tokens read and written, such as 0.15,0.6."),
]
Batch = Annotated[
    int, typer.Option("--batch-size", min=1, help="The maximum number of texts in a forward pass.")
]
Window = Annotated[int, typer.Option("--window", min=3, max=200, help="The turns before the one to predict.")]


def parse_choices(option: str, value: str, choices: Sequence[str]) -> list[str]:
    """Return the distinct names in `value`, which are separated by commas or spaces."""
    names = list(dict.fromkeys(value.replace(",", " ").split()))
    if not names or not set(names) <= set(choices):
        raise MphError(f"{option} takes one or more of {', '.join(choices)}, not {value!r}.")
    return names


def parse_prices(value: str | None) -> Prices | None:
    if value is None:
        return None
    if not (match := re.fullmatch(r"\s*\$?(\d*\.?\d+)\s*,\s*\$?(\d*\.?\d+)\s*", value)):
        raise MphError(
            "--price takes two numbers, for a million input and output tokens, such as 0.15,0.6; not "
            f"{value!r}."
        )
    return Prices(*map(float, match.groups()))


def parse_word_list(option: str, values: list[str] | None) -> list[str]:
    """Each of `values` is a comma-separated list of words, or a file with one on each line."""
    words: list[str] = []
    for value in values or ():
        if os.path.isfile(value):  # noqa: PTH113 (Path.is_file raises for a list too long to be a file's name)
            try:
                words += Path(value).read_text(encoding="utf-8-sig").splitlines()
            except UnicodeDecodeError:
                raise MphError(f"{option} cannot read {value}: save it as UTF-8.") from None
        elif "," not in value and value.endswith((".txt", ".csv", ".lst")):
            raise MphError(
                f"{option} finds no file {value}. If that is the word itself, end it with a comma."
            )
        else:
            words += value.split(",")
    return [word.strip() for word in words if word.strip()]


def prepare_output_files(force: bool, *paths: Path) -> None:
    """Check `paths` and create their directories. Call this before the slow part of a command."""
    for path in paths:
        check_output_absent(path, force=force)
        path.parent.mkdir(parents=True, exist_ok=True)


def validate_page_path(path: Path | None) -> Path | None:
    if path and path.suffix not in (".html", ".htm"):
        raise MphError(f"--out names the HTML page, so it must end in .html, unlike {path}.")
    return path
