"""The records in which a backend describes its model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

GENERAL_STRATEGY = "general"  # scoring through lm-eval's own methods, without our scorer


@dataclass(frozen=True, kw_only=True)
class ModelDescription:
    """The inputs of a model's name, run metadata and cache key."""

    name: object  # a Hub name, a path or a server's name for it; anything but a string is ignored
    adapter_paths: tuple[str | None, ...] = ()
    config: Any = None  # its transformers configuration, if lm-eval loads one

    # The fields of the cache key.
    model: Any = None  # a torch module, whose weights are hashed, or a server's name for it
    revision: str | None = None
    base_url: str | None = None
    engine_arguments: Any = None  # of vllm or sglang, including the revision and the dtype
    lora_request: Any = None
    mixed_precision_dtype: Any = None


@dataclass(frozen=True, kw_only=True)
class TokenizerOptions:
    """The model arguments that affect tokenization and chat templates."""

    allows_bos: bool = True  # false if the user passed add_bos_token=False
    chat_template: str | None = None  # replaces the tokenizer's own
    enable_thinking: bool | None = None
    chat_template_args: Mapping[str, Any] = field(default_factory=dict)
