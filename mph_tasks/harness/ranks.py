"""Data-parallel runs, which use lm-eval's own sharding."""

import os
from typing import Any

import torch
from lm_eval.models.huggingface import HFLM

from mph_tasks.errors import MphError


def use_global_ranks(lm: Any) -> None:
    """Shard over all processes. By itself, HFLM shards only over one machine's GPUs, by local rank."""
    if isinstance(lm, HFLM) and hasattr(lm, "accelerator"):
        lm._rank = lm.accelerator.process_index
        lm._world_size = lm.accelerator.num_processes


def check_distinct_ranks(lm: Any) -> None:
    """Raise if two processes have the same rank. Every process raises, so that none blocks on the others."""
    process_count = int(os.environ.get("WORLD_SIZE", "1"))
    if process_count == 1 or not isinstance(lm, HFLM):
        return
    if not isinstance(lm.pretrained, str):
        return  # a caller that passes a model object manages its own processes
    if getattr(lm.model, "tp_size", None):
        return  # tensor parallelism: all processes work on every item
    ranks = lm.all_gather(torch.tensor([lm.rank], device=lm.device)).tolist()
    if len(set(ranks)) < process_count:
        raise MphError(
            f"lm-eval would assign the same items to more than one of these {process_count} processes. "
            "Launch `mph run` instead of `lm_eval`: it assigns each process a distinct shard."
        )
