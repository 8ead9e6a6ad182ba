"""Selects the scorer's fastest exact strategy for a model. Selections are cached in memory and on disk."""

import inspect
import logging
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch

from mph_tasks.errors import MphError
from mph_tasks.models import scoring
from mph_tasks.models.cache import open_table
from mph_tasks.models.identity import ModelIdentity
from mph_tasks.models.scoring import cpu, packed, scorer, verification
from mph_tasks.models.scoring.model_access import Model
from mph_tasks.models.scoring.pass_limits import get_pass_limits
from mph_tasks.models.scoring.requests import Request
from mph_tasks.models.scoring.verification import StrategySelection
from mph_tasks.utils.hashing import compute_digest

logger = logging.getLogger(__name__)

Selections = dict[tuple[int, int], StrategySelection]  # by request length and tokens per pass
STRATEGIES_WITHOUT_PREFIX_SHARING = ("plain", scorer.REFERENCE)
CACHE_KIND = "verifications"

_selections_by_model = WeakKeyDictionary[Model, Selections]()


def select_strategy(identity: ModelIdentity, longest_request: Request, max_tokens: int | None = None) -> str:
    """Return the strategy's name. The first time that a slower one is selected, log the reasons.

    `max_tokens` is the user's limit on a pass, if any.
    """
    max_tokens = get_pass_limits(identity.lm.model, max_tokens).max_tokens
    selections = _selections_by_model.setdefault(identity.lm.model, {})
    if selection := _find_selection(selections, longest_request.length, max_tokens):
        return selection.strategy
    selection = _load_or_verify(identity, longest_request, max_tokens)
    if selection.rejections and all(
        previous.strategy != selection.strategy for previous in selections.values()
    ):
        logger.warning(
            "%s uses the slower %s strategy, because no faster one passed verification:%s",
            identity.name,
            selection.strategy,
            "".join(f"\n  {strategy}: {reason}" for strategy, reason in selection.rejections.items()),
        )
    selections[longest_request.length, max_tokens] = selection
    return selection.strategy


def _find_selection(selections: Selections, length: int, max_tokens: int) -> StrategySelection | None:
    """A selection covers shorter requests too, unless its length may have ruled out prefix sharing.

    It covers smaller passes too, unless their size may have ruled out the packed strategy.
    """
    for (verified_length, verified_max_tokens), selection in selections.items():
        if selection.strategy in STRATEGIES_WITHOUT_PREFIX_SHARING:
            covers_length = verified_length == length
        else:
            covers_length = verified_length >= length
        if selection.strategy == packed.NAME:
            covers_pass_size = verified_max_tokens >= max_tokens
        else:
            covers_pass_size = verified_max_tokens == max_tokens
        if covers_length and covers_pass_size:
            return selection
    return None


def _load_or_verify(identity: ModelIdentity, longest_request: Request, max_tokens: int) -> StrategySelection:
    lm = identity.lm
    if not isinstance(lm.pretrained, str):  # a model object may have changes that its cache key misses
        return verification.select_fastest_strategy(lm.model, longest_request, max_tokens)
    key = compute_digest([identity.cache_key.hex(), *_describe_environment(lm.model)])
    selections: Selections = {}
    with suppress(MphError):  # an unusable cache only costs time
        selections = open_table(CACHE_KIND, "").get(key) or {}
    if selection := _find_selection(selections, longest_request.length, max_tokens):
        return selection
    selection = verification.select_fastest_strategy(lm.model, longest_request, max_tokens)
    if selection.is_cacheable:
        selections[longest_request.length, max_tokens] = selection
        with suppress(MphError):
            open_table(CACHE_KIND, "")[key] = selections
    return selection


def _describe_environment(model: Any) -> list[object]:
    """Return the code and hardware that a selection depends on, besides the weights and the configuration."""
    source_paths = [*Path(scoring.__file__).parent.glob("*.py"), Path(inspect.getfile(type(model)))]
    devices = {parameter.device for parameter in model.parameters()}
    return [
        sorted(compute_digest(path.read_bytes().hex()) for path in source_paths),
        [version(library) for library in ("torch", "transformers", "accelerate", "peft")],
        model.config._attn_implementation,
        sorted(map(_get_device_name, devices)),
        torch.backends.cpu.get_cpu_capability(),
        sorted(map(str, cpu.NATIVE_DTYPES)),
    ]


def _get_device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
