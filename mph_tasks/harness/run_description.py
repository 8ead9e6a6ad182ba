"""The inputs of the `run_id` under which the result cache records an unfinished run.

Users' caches hold that id, so both formats are frozen: after a change, an interrupted run would not resume.
"""

from collections.abc import Iterable
from typing import Any

from mph_tasks.harness.run_config import RunConfig
from mph_tasks.protocols import ItemRequest


def describe_run_config(config: RunConfig) -> dict[str, Any]:
    """Describe a run of `mph run`."""
    description = {
        "tasks": sorted(task.name for task in config.tasks),
        "limit": config.limit,
        "num_fewshot": config.num_fewshot,
        "gen_kwargs": config.gen_kwargs,
        "system_instruction": config.system_instruction,
    }
    if config.bot_prompt:
        description["prompt"] = [config.bot_prompt.file_name, config.bot_prompt.hash]
    return description


def describe_item_requests(requests: Iterable[ItemRequest]) -> list[list[Any]]:
    """Describe a run of plain lm-eval, which does not pass its options to the request handler."""
    return [
        [request.task.name, request.item.id, request.instruction, request.generation.gen_kwargs]
        for request in requests
    ]
