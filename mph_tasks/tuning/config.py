"""The settings of a tuning: as the user gives them, and with their defaults resolved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEFAULT_LEARNING_RATE = 1e-4
DEFAULT_LORA_LEARNING_RATE = 5e-4


@dataclass(frozen=True, kw_only=True)
class TuningOptions:
    """The options of `mph tune`, other than those that select and read its input."""

    model_name: str
    model_args: str
    output_directory: Path
    objectives: list[str] | None  # None for those of the defaults that the data supports
    context_turns: int  # before a stretch's first answer
    lora_rank: int  # 0 to tune every weight
    steps: int | None  # None for one epoch
    batch_size: int  # samples per step, in each process
    learning_rate: float | None  # None for the default
    use_chat_template: bool | None  # None for the model's default
    seed: int
    checkpoint_interval: int  # in steps
    low_memory: bool | None  # activation checkpointing; None to decide by the GPU's memory


@dataclass(frozen=True)
class TrainingConfig:
    """The settings that determine the tuned weights, given the base model and the samples."""

    objectives: list[str]
    lora_rank: int
    steps: int
    batch_size: int
    learning_rate: float
    use_chat_template: bool | None
    seed: int

    def serialize(self) -> dict[str, Any]:
        """Return its entries in `mph-tuning.json`. A resumed tuning compares them, so the keys are frozen."""
        return {
            "on": self.objectives,
            "lora": self.lora_rank,
            "steps": self.steps,
            "batch_size": self.batch_size,
            "learning_rate": self.learning_rate,
            "chat": self.use_chat_template,
            "seed": self.seed,
        }
