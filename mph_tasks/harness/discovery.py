"""Adds our tasks to lm-eval's task index."""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from mph_tasks.errors import MphError
from mph_tasks.harness.task import ChoiceTask
from mph_tasks.registry import TaskRegistry
from mph_tasks.task import Task

LM_EVAL_PROGRAM_NAMES = {"lm_eval", "lm-eval"}

logger = logging.getLogger(__name__)


def install() -> None:
    """Patch lm-eval. This is idempotent.

    The import hook calls it by name. An editable install holds a copy of that hook, so the name must stay.
    """
    # Not at module level: importing `lm_eval.tasks` runs the import hook, which calls this function.
    from lm_eval.tasks._index import TaskIndex

    if TaskIndex.build.__module__ == __name__:
        return
    original_build = TaskIndex.build

    def build_index(*args: Any, **kwargs: Any) -> dict[str, Any]:
        index = original_build(*args, **kwargs)
        for name, task in _load_tasks().items():
            if name not in index:  # --include_path or the entry point may have added it
                TaskIndex.process_cfg(_create_task_config(task), None, index)
        return index

    TaskIndex.build = staticmethod(build_index)
    if _is_lm_eval_command():
        sys.excepthook = partial(_print_exception, sys.excepthook)


def _create_task_config(task: Task) -> dict[str, Any]:
    return {"task": task.name, "tag": list(task.tags), "class": ChoiceTask, "data": task.subset.directory}


def _load_tasks() -> dict[str, Task]:
    """Log an invalid MPH_* variable without raising, so that the tasks that it does not affect still run."""
    try:
        return TaskRegistry.from_environment().tasks
    except MphError as error:
        logger.error("%s", error)
    with suppress(MphError):
        return TaskRegistry().tasks
    return {}


def _is_lm_eval_command() -> bool:
    """The last two parts of the path cover both `bin/lm_eval` and `lm_eval/__main__.py`."""
    return bool(sys.argv) and not LM_EVAL_PROGRAM_NAMES.isdisjoint(Path(sys.argv[0]).parts[-2:])


def _print_exception(
    original_hook: Callable[..., Any], error_type: type, error: BaseException, traceback: Any
) -> None:
    """Print an `MphError`, which reports a user error, without its traceback."""
    if isinstance(error, MphError):
        print(f"mph-tasks: {error}", file=sys.stderr)
    else:
        original_hook(error_type, error, traceback)
