"""The user's options for generation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from mph_tasks.errors import MphError
from mph_tasks.models.generation.budget import Budget

# A reply that is cut off at the first limit, as when a model reasons, is requested again with the second.
DEFAULT_TOKEN_LIMITS = (512, 8192)
PROBE_TOKEN_LIMIT = 16  # of a request that only counts the tokens of its prompt
TOKEN_LIMIT_NAMES = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
RESERVED_NAMES = {"model", "messages", "system", "stream", "n", "api_key", "extra_headers", "extra_body"}


@dataclass(frozen=True)
class GenerationOptions:
    """What a run passes to its generator."""

    gen_kwargs: Mapping[str, Any] = field(default_factory=dict)
    budget: Budget | None = None


DEFAULT_OPTIONS = GenerationOptions()


@dataclass(frozen=True)
class GenerationSettings:
    max_new_tokens: int | None  # None selects DEFAULT_TOKEN_LIMITS
    parameters: Mapping[str, Any]  # the other gen_kwargs
    repeat_index: int = 0  # each repeat of a request has its own cache entry, and its own default seed

    @classmethod
    def from_arguments(cls, gen_kwargs: Mapping[str, Any], model_arguments: Mapping[str, Any]) -> Self:
        for name in gen_kwargs:
            if name in RESERVED_NAMES or not re.fullmatch(r"\w{1,60}", name):
                raise MphError(
                    f"--gen-kwargs cannot set {name!r}. Give each request parameter as NAME=VALUE."
                )
        limits = [gen_kwargs[name] for name in TOKEN_LIMIT_NAMES if name in gen_kwargs]
        if "max_gen_toks" in model_arguments:
            limits.append(model_arguments["max_gen_toks"])
        if any(type(limit) is not int or limit < 1 or limit != limits[0] for limit in limits):
            raise MphError(f"The token limit must be one positive integer, but these were given: {limits}.")
        if gen_kwargs.get("do_sample") is False and gen_kwargs.get("temperature"):
            raise MphError(f"do_sample=False contradicts temperature={gen_kwargs['temperature']}.")
        parameters = {name: gen_kwargs[name] for name in sorted(gen_kwargs) if name not in TOKEN_LIMIT_NAMES}
        return cls(limits[0] if limits else None, parameters)

    @property
    def token_limits(self) -> tuple[int, ...]:
        """The limits to try, in order. The user's own limit is never exceeded."""
        return (self.max_new_tokens,) if self.max_new_tokens else DEFAULT_TOKEN_LIMITS

    @property
    def is_plain_greedy(self) -> bool:
        return all(
            name in ("do_sample", "temperature") and not value for name, value in self.parameters.items()
        )

    def to_dict(self) -> dict[str, Any]:
        settings = dict(self.parameters)
        if self.max_new_tokens:
            settings["max_gen_toks"] = self.max_new_tokens
        return settings
