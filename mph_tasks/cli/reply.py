from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.options import Batch, Chat, Data, Force, Model, ModelArgs, prepare_output_files


def write_replies(
    model: Model,
    task_selection: Annotated[
        str, typer.Option("--tasks", help="As for `mph run`.")
    ] = "mph_rg_ubuntu5_labelled",
    output_path: Annotated[
        Path, typer.Option("--out", dir_okay=False, help="The JSON file of replies.")
    ] = Path("replies.json"),
    max_items: Annotated[
        int, typer.Option("--limit", min=1, help="Maximum items per task. Every model gets the same ones.")
    ] = 50,
    max_new_tokens: Annotated[
        int, typer.Option("--max-tokens", min=1, help="Maximum tokens per reply.")
    ] = 64,
    batch_size: Batch = 16,
    datasets: Data = None,
    use_chat_template: Chat = None,
    model_args: ModelArgs = "",
    force: Force = False,
) -> None:
    """Write a model's replies to a sample of items, for `mph rate`."""
    prepare_output_files(force, output_path)
    from mph_tasks.rating.reply_generation import generate_reply_file, select_items
    from mph_tasks.registry import parse_task_selection

    reply_file, truncated_prompt_count = generate_reply_file(
        model,
        select_items(parse_task_selection(task_selection, datasets), max_items),
        model_args=model_args,
        use_chat_template=use_chat_template,
        max_new_tokens=max_new_tokens,
        batch_size=batch_size,
    )
    reply_file.write_file(output_path)
    empty_count = sum(not record.reply for record in reply_file.replies)
    cut_off_count = sum(record.cut_off for record in reply_file.replies)
    print(
        f"Wrote {len(reply_file.replies)} replies to {output_path}: {empty_count} empty, "
        f"{cut_off_count} cut off, {truncated_prompt_count} trimmed"
    )
