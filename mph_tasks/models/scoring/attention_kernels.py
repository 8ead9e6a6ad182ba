"""Attention over the blocks of a prefix tree, with a kernel for each kind of device.

A key head's query heads are folded into the rows, so no kernel needs to support grouped queries.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F

from mph_tasks.models.scoring import cpu
from mph_tasks.models.scoring.attention_blocks import BlockShape, SlotLayout
from mph_tasks.models.scoring.attention_interface import PositionMask, ScoreParameters
from mph_tasks.models.scoring.matmul import compute_onednn_linear

# On a CPU, a block's scores should stay in the cache. A GPU needs few, large calls.
ONEDNN_BLOCK_SHAPE = BlockShape(row_count=128, key_multiple=64, max_group_pairs=0)
CPU_BLOCK_SHAPE = BlockShape(row_count=256, key_multiple=64, max_group_pairs=0)
GPU_BLOCK_SHAPE = BlockShape(row_count=256, key_multiple=128, max_group_pairs=1 << 25)
MAX_MATERIALIZED_SCORES = 1 << 26  # in one call that no fused kernel supports
MIN_BLOCK_ROWS = 16

LOG2_E = math.log2(math.e)
# `OneDnnKernel` exponentiates scores without subtracting a row's maximum. If the row's sum is within these
# bounds, no significant weight has underflowed, and the product with the values cannot overflow.
SAFE_SUM_RANGE = (2.0**-60, 2.0**90)

# Takes queries of shape [node, key head, query head of its group, dim], and keys and values of shape
# [slot, key head, dim]. Its result has the axes of the queries.
AttentionKernel = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, ScoreParameters], torch.Tensor]


def create_kernel(
    layout: SlotLayout, mask: PositionMask, queries: torch.Tensor, parameters: ScoreParameters
) -> AttentionKernel:
    """Return a kernel for all layers that have `mask`, and the device, dtype and shape of `queries`."""
    if not cpu.is_cpu(queries.device):
        shape = GPU_BLOCK_SHAPE
        if not _has_fused_kernel(parameters):
            max_pairs = MAX_MATERIALIZED_SCORES // queries.shape[1:3].numel()
            fitting_row_count = max(max_pairs // (int(layout.positions.max()) + 1), MIN_BLOCK_ROWS)
            shape = BlockShape(min(shape.row_count, fitting_row_count), shape.key_multiple, max_pairs)
        return BatchedKernel(layout, mask, queries, shape)
    if cpu.HAS_ONEDNN and not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu"):
        return OneDnnKernel(layout, mask)
    return BatchedKernel(layout, mask, queries, CPU_BLOCK_SHAPE)


class BatchedKernel:
    """Makes one attention call for each group of blocks. It runs on any device, and is differentiable."""

    def __init__(self, layout: SlotLayout, mask: PositionMask, queries: torch.Tensor, shape: BlockShape):
        self._groups = [
            (group.key_slots.flatten(), create_bias(group.is_visible, queries.dtype, queries.shape[2]))
            for group in layout.iter_block_groups(mask, shape, queries.device)
        ]

    def __call__(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, parameters: ScoreParameters
    ) -> torch.Tensor:
        heads_per_key = queries.shape[2]
        row_counts = [bias.shape[:-1].numel() // heads_per_key for _, bias in self._groups]
        outputs = []
        for group_queries, (key_slots, bias) in zip(queries.split(row_counts), self._groups, strict=True):
            block_dims = (len(bias), -1)
            folded_queries = group_queries.unflatten(0, block_dims).transpose(1, 2).flatten(2, 3)
            group_keys, group_values = (
                tensor.index_select(0, key_slots).unflatten(0, block_dims).transpose(1, 2)
                for tensor in (keys, values)
            )
            output = compute_attention(folded_queries, group_keys, group_values, bias, parameters)
            outputs.append(output.unflatten(2, (-1, heads_per_key)).transpose(1, 2).flatten(0, 1))
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]


class OneDnnKernel:
    """For inference on a CPU. It computes one block and head at a time, with few passes over the scores.

    The scores are in float32, because rounding them loses precision, and in base 2, because `exp2` is
    faster than `exp`. The weights are normalized only after their product with the values.
    """

    def __init__(self, layout: SlotLayout, mask: PositionMask) -> None:
        self._blocks = []
        for (key_slots,), (is_visible,) in layout.iter_block_groups(
            mask, ONEDNN_BLOCK_SHAPE, torch.device("cpu")
        ):
            # The bias omits the leading keys that every row attends to.
            first_masked_key = int(is_visible.all(0).byte().argmin())
            bias = torch.where(is_visible[:, None, first_masked_key:], 0.0, -torch.inf)
            self._blocks.append((key_slots, bias))

    def __call__(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, parameters: ScoreParameters
    ) -> torch.Tensor:
        output = values.new_empty(*queries.shape[:-1], values.shape[-1])
        row_counts = [len(bias) for _, bias in self._blocks]
        for head in range(keys.shape[1]):
            head_queries = queries[:, head].float().mul(parameters.scaling * LOG2_E).contiguous()
            head_keys, head_values = (tensor[:, head].float().contiguous() for tensor in (keys, values))
            softcap = parameters.softcap and parameters.softcap * LOG2_E
            sinks = None if parameters.sinks is None else parameters.sinks[head, :, None] * LOG2_E
            inputs = (head_queries.split(row_counts), head_keys, head_values, softcap, sinks)
            weighted_values, weight_sums = self._attend_head(*inputs, subtract_max=False)
            if not torch.equal(weight_sums.clamp(*SAFE_SUM_RANGE), weight_sums):
                weighted_values, weight_sums = self._attend_head(*inputs, subtract_max=True)
            torch.div(weighted_values, weight_sums, out=output[:, head])
        return output

    def _attend_head(
        self,
        query_blocks: tuple[torch.Tensor, ...],
        keys: torch.Tensor,
        values: torch.Tensor,
        softcap: float | None,
        sinks: torch.Tensor | None,
        *,
        subtract_max: bool,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the unnormalized output, and its divisor."""
        weighted_values, weight_sums = [], []
        for queries, (key_slots, bias) in zip(query_blocks, self._blocks, strict=True):
            scores = compute_onednn_linear(queries, keys.index_select(0, key_slots))
            if softcap:
                scores.div_(softcap).tanh_().mul_(softcap)
            scores[..., -bias.shape[-1] :].add_(bias)
            sink_scores = sinks
            if subtract_max:
                max_scores = scores.amax(-1, keepdim=True)
                scores -= max_scores
                sink_scores = None if sinks is None else sinks - max_scores
            weight_sum = scores.exp2_().sum(-1, keepdim=True)
            weight_sums.append(weight_sum if sink_scores is None else weight_sum + sink_scores.exp2())
            weighted_values.append(compute_onednn_linear(scores, values.index_select(0, key_slots).T))
        return torch.cat(weighted_values), torch.cat(weight_sums)


def create_bias(is_visible: torch.Tensor, dtype: torch.dtype, heads_per_key: int = 1) -> torch.Tensor:
    """Convert a mask of shape [batch, row, key] to the `bias` of `compute_attention`."""
    bias = is_visible.new_zeros(is_visible.shape, dtype=dtype).masked_fill_(~is_visible, -torch.inf)
    return bias[:, None, :, None].expand(-1, -1, -1, heads_per_key, -1).flatten(2, 3)


def compute_attention(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    bias: torch.Tensor,
    parameters: ScoreParameters,
) -> torch.Tensor:
    """The axes are [batch, key head, row or key, dim]. `bias` has the shape [batch, 1, row, key]."""
    if _has_fused_kernel(parameters):
        if queries.is_cpu and queries.dtype == torch.bfloat16 and queries.requires_grad and len(queries) == 1:
            # Here, plain matmuls take a third of the fused kernel's time.
            scores = torch.baddbmm(bias[0], queries[0], keys[0].mT, alpha=parameters.scaling)
            return (scores.softmax(-1) @ values[0])[None]
        return F.scaled_dot_product_attention(queries, keys, values, bias, scale=parameters.scaling)
    scores = (queries.float() @ keys.float().mT).mul_(parameters.scaling)
    if parameters.softcap is not None:
        scores = scores.div_(parameters.softcap).tanh_() * parameters.softcap  # autograd saves the tanh
    log_sums = scores.add_(bias).logsumexp(-1, keepdim=True)
    if parameters.sinks is not None:
        sinks = parameters.sinks.repeat(1, queries.shape[2] // parameters.sinks.shape[1])
        log_sums = torch.logaddexp(log_sums, sinks[..., None])
    return (scores - log_sums).exp_().to(values.dtype) @ values


def _has_fused_kernel(parameters: ScoreParameters) -> bool:
    return parameters.softcap is None and parameters.sinks is None
