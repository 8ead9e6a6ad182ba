"""One forward pass over some nodes of a prefix tree. Each node attends to its ancestors only.

So a node's output equals that of a plain forward pass over its own sequence.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from mph_tasks.models.scoring import cpu
from mph_tasks.models.scoring.attention_blocks import SlotLayout
from mph_tasks.models.scoring.attention_interface import PositionMask, ScoreParameters, use_attention
from mph_tasks.models.scoring.attention_kernels import AttentionKernel, create_kernel
from mph_tasks.models.scoring.model_access import Model, copy_to_device, create_batch, get_logits_kwargs
from mph_tasks.models.scoring.prefix_tree import PrefixTree

# The number of logits that are normalized at once, in float32. On a CPU, they should stay in the cache.
CPU_LOGITS_PER_CHUNK = 1 << 19
GPU_LOGITS_PER_CHUNK = 1 << 26


@dataclass(eq=False)
class KVCache:
    """The keys and values of one sequence: the path to the last node of the latest pass."""

    token_ids: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    layers: dict[int, list[torch.Tensor]] = field(default_factory=dict)  # each [position, key head, dim]

    def clear(self) -> None:
        self.token_ids = self.token_ids[:0]
        self.layers.clear()


class TreePass:
    def __init__(
        self,
        tree: PrefixTree,
        nodes: np.ndarray,
        target_indices: np.ndarray,
        kv_cache: KVCache | None = None,
    ) -> None:
        """`nodes` are in ascending order, and include the nodes of `target_indices`.

        Each ancestor of a node is either in `nodes`, or an ancestor of `nodes[0]` that is in `kv_cache`.
        """
        self.nodes = nodes
        self.target_indices = target_indices
        self._tree = tree
        self._kv_cache = kv_cache
        self._slot_nodes = np.concatenate([tree.list_ancestors(nodes[0]), nodes])
        self._layout = SlotLayout(
            positions=tree.positions[self._slot_nodes],
            subtree_ends=np.searchsorted(self._slot_nodes, tree.subtree_ends[self._slot_nodes]),
            cached_count=len(self._slot_nodes) - len(nodes),
        )
        self._path_slots = np.flatnonzero(self._layout.subtree_ends == len(self._slot_nodes))
        self._path_slots_by_device: dict[torch.device, torch.Tensor] = {}
        self._kernels: dict[object, AttentionKernel] = {}
        self._attention_call_count = 0

    @classmethod
    def from_tree(cls, tree: PrefixTree) -> "TreePass":
        """Return a pass over all of `tree`."""
        return cls(tree, np.arange(len(tree)), np.arange(len(tree.target_ids)))

    def use_attention(self, model: Model) -> AbstractContextManager[None]:
        """Return the context in which the `compute_` methods must be called, and activations recomputed."""
        return use_attention(model, self._compute_attention)

    def compute_logits(self, model: Model, wrapped_model: Model = None) -> torch.Tensor:
        """Return a row of logits for each distinct node that has a target.

        `wrapped_model` is `model` with any DDP wrapper.
        """
        output_rows, _ = self._output_rows
        logits_kwargs = get_logits_kwargs(model, output_rows)
        logits = self._run_forward(model, wrapped_model or model, **logits_kwargs).logits[0]
        return logits if logits_kwargs else logits[copy_to_device(output_rows, logits.device)]

    def compute_logprobs(self, model: Model, wrapped_model: Model = None) -> torch.Tensor:
        """Return each target's log-probability, in float32."""
        logits = self.compute_logits(model, wrapped_model)
        target_ids = self._tree.target_ids[self.target_indices]
        _, row_indices = self._output_rows
        rows, columns = copy_to_device(np.stack([row_indices, target_ids]), logits.device)
        chunk_size = CPU_LOGITS_PER_CHUNK if cpu.is_cpu(logits.device) else GPU_LOGITS_PER_CHUNK
        chunks = logits.split(max(chunk_size // logits.shape[1], 1))
        log_normalizers = torch.cat([chunk.float().logsumexp(-1) for chunk in chunks])
        return logits[rows, columns].float() - log_normalizers[rows]

    def compute_hidden_states(self, model: Model) -> torch.Tensor:
        """Return the hidden states of each target's node, with the shape [target, layer, unit]."""
        output = self._run_forward(model, model, output_hidden_states=True, **get_logits_kwargs(model, 1))
        output_rows, row_indices = self._output_rows
        device = output.hidden_states[0].device
        rows = copy_to_device(output_rows[row_indices], device)
        return torch.stack([layer[0].to(device)[rows] for layer in output.hidden_states], 1)

    @cached_property
    def _output_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct indices into `nodes` that have a target, and each target's index among those.

        Without a target, it has one row, because not every output layer accepts an empty input.
        """
        target_rows = np.searchsorted(self.nodes, self._tree.target_nodes[self.target_indices])
        output_rows, row_indices = np.unique(target_rows, return_inverse=True)
        return output_rows if len(output_rows) else np.zeros(1, int), row_indices

    def _run_forward(self, model: Model, wrapped_model: Model, **kwargs: Any) -> Any:
        input_ids = create_batch(model, self._tree.token_ids[self.nodes])
        path_token_ids = self._tree.token_ids[self._slot_nodes[self._path_slots]]
        if self._kv_cache:
            self._kv_cache.token_ids = path_token_ids[:0]  # a failed pass leaves the layers inconsistent
        self._attention_call_count = 0
        output = wrapped_model(
            input_ids=input_ids,
            position_ids=create_batch(model, self._tree.positions[self.nodes]),
            attention_mask=torch.ones_like(input_ids),  # or transformers splits the row where positions jump
            use_cache=False,
            **kwargs,
        )
        self._kernels.clear()  # they hold the masks, and validation keeps its passes
        if not self._attention_call_count:
            raise NotImplementedError("the model does not use transformers' attention interface")
        if self._kv_cache:
            self._kv_cache.token_ids = path_token_ids
        return output

    def _compute_attention(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        mask: PositionMask,
        parameters: ScoreParameters,
    ) -> torch.Tensor:
        # Under autocast, the rotary embedding leaves the queries and the keys in float32.
        queries, keys, values = (
            tensor.squeeze(0).transpose(0, 1).to(value.dtype) for tensor in (query, key, value)
        )
        queries = queries.unflatten(1, (keys.shape[1], -1))
        if self._kv_cache:
            keys, values = self._update_cache(self._kv_cache, [keys, values])
        self._attention_call_count += 1
        kernel_key = (mask, queries.device, queries.dtype, queries.shape[2])
        if kernel_key not in self._kernels:
            self._kernels[kernel_key] = create_kernel(self._layout, mask, queries, parameters)
        return self._kernels[kernel_key](queries, keys, values, parameters).flatten(1, 2)[None]

    def _update_cache(self, kv_cache: KVCache, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        """Given the new nodes' keys and values, return those of all slots, and cache the last node's path."""
        layer = self._attention_call_count
        if cached_count := self._layout.cached_count:
            pairs = zip(kv_cache.layers[layer], tensors, strict=True)
            tensors = [torch.cat([cached[:cached_count], new]) for cached, new in pairs]
        device = tensors[0].device
        if device not in self._path_slots_by_device:
            self._path_slots_by_device[device] = copy_to_device(self._path_slots, device)
        kv_cache.layers[layer] = [
            tensor.index_select(0, self._path_slots_by_device[device]) for tensor in tensors
        ]
        return tensors
