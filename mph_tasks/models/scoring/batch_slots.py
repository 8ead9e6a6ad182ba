"""The KV cache of a batch of sequences that each grow by one token per step."""

from collections.abc import Sequence

import torch

from mph_tasks.models.scoring.attention_interface import PositionMask, ScoreParameters, use_attention
from mph_tasks.models.scoring.attention_kernels import compute_attention, create_bias
from mph_tasks.models.scoring.model_access import Model, create_batch
from mph_tasks.models.scoring.tree_pass import KVCache


class BatchSlots:
    def __init__(self, slot_count: int, max_length: int) -> None:
        self._slot_count = slot_count
        self._max_length = max_length
        self._layers: list[list[torch.Tensor]] = []  # keys and values: [slot, key head, position, dim]
        # The state of the current step
        self._positions = torch.empty(0)
        self._biases: dict[tuple[PositionMask, torch.device], torch.Tensor] = {}
        self._indices: dict[torch.device, torch.Tensor] = {}
        self._layer_index = 0

    def load_sequence(self, slot: int, kv_cache: KVCache) -> None:
        self._layers = self._layers or [
            [
                tensor.new_zeros(self._slot_count, tensor.shape[1], self._max_length, tensor.shape[2])
                for tensor in tensors
            ]
            for tensors in kv_cache.layers.values()
        ]
        for buffers, tensors in zip(self._layers, kv_cache.layers.values(), strict=True):
            for buffer, tensor in zip(buffers, tensors, strict=True):
                buffer[slot, :, : len(tensor)] = tensor.transpose(0, 1)

    def move_sequence(self, source_slot: int, target_slot: int, length: int) -> None:
        for buffers in self._layers:
            for buffer in buffers:
                buffer[target_slot, :, :length] = buffer[source_slot, :, :length]

    def compute_step(self, model: Model, token_ids: Sequence[int], positions: Sequence[int]) -> torch.Tensor:
        """Append a token to each of the first `len(token_ids)` slots, and return their logits."""
        self._positions = torch.tensor(positions)
        self._biases = {}
        self._indices = {}
        self._layer_index = 0
        input_ids = create_batch(model, token_ids).T
        with use_attention(model, self._compute_attention):
            output = model(
                input_ids=input_ids,
                position_ids=create_batch(model, positions).T,
                attention_mask=torch.ones_like(input_ids),
                use_cache=False,
            )
        return output.logits[:, 0]

    def _compute_attention(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        mask: PositionMask,
        parameters: ScoreParameters,
    ) -> torch.Tensor:
        bias = self._get_bias(mask, query)
        keys, values = (
            buffer[: len(query), :, : bias.shape[-1]] for buffer in self._layers[self._layer_index]
        )
        self._layer_index += 1
        slots, positions = self._get_indices(query.device)
        keys[slots, :, positions] = key[:, :, 0]
        values[slots, :, positions] = value[:, :, 0]
        queries = query[:, :, 0].unflatten(1, (key.shape[1], -1))
        return compute_attention(queries, keys, values, bias, parameters).flatten(1, 2)[:, None]

    def _get_indices(self, device: torch.device) -> torch.Tensor:
        """Return the active slots and their positions. An index on the CPU would synchronize each layer."""
        if device not in self._indices:
            self._indices[device] = torch.stack([torch.arange(len(self._positions)), self._positions]).to(
                device
            )
        return self._indices[device]

    def _get_bias(self, mask: PositionMask, query: torch.Tensor) -> torch.Tensor:
        if (mask, query.device) not in self._biases:
            query_positions = self._positions[:, None, None]
            key_positions = torch.arange(int(self._positions.max()) + 1)
            is_visible = (key_positions <= query_positions) & mask.is_visible(query_positions, key_positions)
            self._biases[mask, query.device] = create_bias(is_visible, query.dtype).to(query.device)
        return self._biases[mask, query.device]
