"""The `mph show` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.options import Data
from mph_tasks.errors import MphError


def show_item(
    task_name: Annotated[str, typer.Argument(metavar="TASK", help="Such as mph_ar_synth5.")],
    item_name: Annotated[
        str, typer.Argument(metavar="[ITEM]", help="The item's id, or its index from 0.")
    ] = "0",
    as_json: Annotated[bool, typer.Option("--json", help="Print context, continuations and gold.")] = False,
    prompt_path: Annotated[
        Path | None,
        typer.Option("--prompt", exists=True, dir_okay=False, help="Your bot's own prompt, as YAML."),
    ] = None,
    data: Data = None,
) -> None:
    """Print one item as a model without a chat template sees it."""
    from mph_tasks.corpora.subset_data import load_items
    from mph_tasks.prompts.preview import format_preview, serialize_preview
    from mph_tasks.registry import TaskRegistry, apply_bot_prompt

    task = TaskRegistry.from_environment(data).get_task(task_name)
    if prompt_path:
        from mph_tasks.prompts.bot_prompt import read_bot_prompt

        (task,) = apply_bot_prompt([task], read_bot_prompt(prompt_path))
    items = list(load_items(task))
    if not items:
        raise MphError(f"{task_name} has no item.")
    items_by_name = {str(index): item for index, item in enumerate(items)} | {item.id: item for item in items}
    if not (item := items_by_name.get(item_name.strip())):
        raise MphError(
            f"{task_name} has no item {item_name!r}. Give an id, such as {items[0].id}, or an index from 0 "
            f"to {len(items) - 1}."
        )
    prompt = task.render_prompt(item)
    print(json.dumps(serialize_preview(item, prompt), indent=2) if as_json else format_preview(item, prompt))
