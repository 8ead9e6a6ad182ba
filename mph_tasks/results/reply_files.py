"""The file of a model's written replies. It lies beside the run file, because a reply can quote the chat."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from mph_tasks.core.records import StrictRecord
from mph_tasks.results.schema import Run
from mph_tasks.utils.files import write_text
from mph_tasks.utils.schema import check_format, open_stored_json

FORMAT = 1
REPLIES_SUFFIX = ".replies.json"


class ReplyFile(StrictRecord):
    format: Literal[1] = Field(alias="format")
    # By task name and item id: the reply, and then any reply to the follow-up.
    tasks: dict[str, dict[str, list[str]]] = Field(alias="tasks")


def write_replies(run: Run, run_path: Path) -> None:
    """Write no file if `run` has no replies."""
    tasks = {
        name: record.scores.reply_texts
        for name, record in run.tasks.items()
        if record.scores and record.scores.reply_texts
    }
    if tasks:
        write_text(
            run_path.with_suffix(REPLIES_SUFFIX), ReplyFile(format=1, tasks=tasks).model_dump_json() + "\n"
        )


def attach_replies(run: Run, run_path: Path) -> None:
    """Fill the `reply_texts` of `run` from the file beside `run_path`, if there is one."""
    path = run_path.with_suffix(REPLIES_SUFFIX)
    if not path.exists():
        return
    with open_stored_json(path) as content:
        check_format(content, FORMAT)
        reply_file = ReplyFile.model_validate(content)
    for name, record in run.tasks.items():
        if record.scores:
            record.scores.reply_texts.update(reply_file.tasks.get(name, {}))
