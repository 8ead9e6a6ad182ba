"""Identifies a model, for run files and for cache keys."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import torch
import xxhash
from accelerate.utils import align_module_device

from mph_tasks.models import scoring
from mph_tasks.models.declarations import ModelDescription
from mph_tasks.models.training_fingerprints import TrainingFingerprints
from mph_tasks.utils.hashing import compute_digest

TUNED_CONFIG_KEY = "mph_tuned"  # an attribute that `mph tune` adds to a model's configuration
HASH_CHUNK_BYTES = 64 << 20
HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
STANDARD_API_PATH = re.compile(r"/v1/(?:(?:chat/)?completions|messages)")


class ModelIdentity:
    def __init__(self, lm: Any, description: ModelDescription, *, is_scored: bool) -> None:
        """Unless `is_scored` is true, the cache key does not depend on the scorer's version."""
        self.lm = lm
        self._description = description
        self._is_scored = is_scored

    @cached_property
    def name(self) -> str:
        """The names of the model and its adapters, without local directories."""
        tokenizer_name = getattr(self.lm.tokenizer, "name_or_path", None)  # only transformers' have one
        candidates = (self._description.name, tokenizer_name, type(self.lm).__name__)
        model_name = next(name for name in candidates if name and isinstance(name, str))
        names = (model_name, *self._description.adapter_paths)
        return " + ".join(get_public_name(name) for name in names if name)

    @cached_property
    def weights_hash(self) -> str | None:
        """None if the weights are not accessible. A directory or a Hub branch can change under one name."""
        model = self._description.model
        return _hash_weights(model) if hasattr(model, "state_dict") else None

    @cached_property
    def training_fingerprints(self) -> TrainingFingerprints | None:
        """None unless `mph tune` trained the model."""
        if not hasattr(self._description.config, TUNED_CONFIG_KEY):
            return None
        return TrainingFingerprints.from_pretrained(self._description.config, self._description.revision)

    @property
    def run_metadata(self) -> dict[str, str]:
        """What a run file records in addition to lm-eval's own description of the model."""
        metadata = {"model": self.name}
        if self.weights_hash:
            metadata["weights"] = self.weights_hash[:16]
        if tuning_summary := getattr(self._description.config, TUNED_CONFIG_KEY, None):
            metadata["tuned"] = tuning_summary
        if self._description.base_url:
            metadata["address"] = get_public_address(self._description.base_url)
        return metadata

    @cached_property
    def cache_key(self) -> bytes:
        """Users' caches are indexed by this, so the fields and their order are frozen."""
        description = self._description
        fields = [
            scoring.VERSION if self._is_scored else 0,
            type(self.lm).__qualname__,
            description.engine_arguments,
            description.base_url,
            description.lora_request,
            description.revision,
            description.mixed_precision_dtype,
        ]
        if self.weights_hash:
            adapter_configs = getattr(description.model, "peft_config", {})  # only a PEFT model has any
            fields += [description.model.config.to_dict(), self.weights_hash]
            fields += [config.to_dict() for config in adapter_configs.values()]
        elif isinstance(description.model, str):
            fields.append(description.model)
        return hashlib.sha256(json.dumps(fields, default=_serialize_value).encode()).digest()


def get_public_name(name: str) -> str:
    """Return a Hub name unchanged, or the last component of a path."""
    if Path(name).exists():
        return Path(name).resolve().name
    return name if HUB_NAME.fullmatch(name) else Path(name).name


def get_public_address(base_url: str) -> str:
    """Return the host and port, and a hash of any unusual path, which may hold an account id or a key."""
    url = urlsplit(base_url)
    host = url.netloc.rpartition("@")[2].lower()
    return host if STANDARD_API_PATH.fullmatch(url.path) else f"{host}/{compute_digest(url.path)[:6]}"


def _serialize_value(value: object) -> object:
    return sorted(value) if isinstance(value, set) else str(value)


def _hash_weights(model: Any) -> str:
    digest = xxhash.xxh3_128()
    for name, tensor in _iter_state_tensors(model):
        digest.update(f"{name} {getattr(tensor, 'dtype', '')}".encode())
        if type(tensor) is torch.Tensor and not tensor.is_meta:  # not sharded
            for chunk in tensor.reshape(-1).view(torch.uint8).split(HASH_CHUNK_BYTES):
                digest.update(_copy_to_cpu(chunk).numpy().data)
    return digest.hexdigest()


def _copy_to_cpu(tensor: torch.Tensor) -> torch.Tensor:
    """A GPU copies faster to pinned memory, which torch's allocator also reuses for the next chunk."""
    if not tensor.is_cuda:
        return tensor.cpu()
    return torch.empty_like(tensor, device="cpu", pin_memory=True).copy_(tensor)


def _iter_state_tensors(model: Any) -> Iterator[tuple[str, Any]]:
    """Yield the entries of `state_dict`, which need not be tensors. Offloaded weights are loaded in turn."""
    for name, tensor in model.state_dict().items():
        if getattr(tensor, "is_meta", False):
            module_name, _, parameter_name = name.rpartition(".")
            module = model.get_submodule(module_name)
            with align_module_device(module, "cpu"):
                tensor = getattr(module, parameter_name).data
        yield name, tensor
