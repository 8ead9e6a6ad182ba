"""The settings of `mph run` that all of its models share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mph_tasks.errors import MphError, wrap_errors
from mph_tasks.task import GENERATIVE, Task

if TYPE_CHECKING:
    from mph_tasks.prompts.bot_prompt import BotPrompt


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    tasks: Sequence[Task]
    backend: str
    base_url: str | None
    api_key_env: str | None
    batch_size: str
    use_chat_template: bool | None  # None selects the model's default
    limit: int | None
    num_fewshot: int
    gen_kwargs: Mapping[str, Any]
    system_instruction: str | None
    use_cache: bool

    @property
    def bot_prompt(self) -> BotPrompt | None:
        """All of its tasks have the same."""
        return self.tasks[0].bot_prompt

    def __post_init__(self) -> None:
        if self.bot_prompt and self.system_instruction:
            raise MphError(
                "--system-instruction cannot be added to --prompt. Put it in the file's system key."
            )
        if self.batch_size != "auto" and not (self.batch_size.isdecimal() and int(self.batch_size)):
            raise MphError(f"--batch-size must be a positive integer or auto, not {self.batch_size!r}.")
        if self.gen_kwargs and all(task.protocol != GENERATIVE for task in self.tasks):
            raise MphError(
                "--gen-kwargs applies to generative tasks, and none is selected. Add _generative to a task "
                "or tag, as in --tasks mph_standard_generative."
            )


def parse_gen_kwargs(values: Sequence[str]) -> dict[str, Any]:
    """Parse each of `values` as lm-eval does: as a JSON object, or as comma-separated NAME=VALUE pairs."""
    if not values:
        return {}
    from lm_eval._cli.utils import key_val_to_dict, try_parse_json  # slow to import

    gen_kwargs: dict[str, Any] = {}
    for value in map(str.strip, values):
        with wrap_errors("Cannot parse --gen-kwargs"):
            parsed = try_parse_json(value) if value.startswith("{") else key_val_to_dict(value)
        gen_kwargs |= {name.strip(): setting for name, setting in parsed.items()}
    return gen_kwargs
