"""Runs the code that a GPU would run on a CPU."""

from collections import Counter

import numpy as np
import pytest
import torch
from accelerate.hooks import AlignDevicesHook
from support.families import FAMILIES, assert_exact, create_model, generate_requests, record_pass_sizes
from support.workloads import generate_suite_requests
from torch.utils._python_dispatch import TorchDispatchMode

from mph_tasks.models.scoring import attention_kernels, cpu, packed, pass_limits, verification
from mph_tasks.models.scoring.attention_blocks import BlockShape
from mph_tasks.models.scoring.prefix_tree import PrefixTree
from mph_tasks.models.scoring.requests import find_longest_request
from mph_tasks.models.scoring.tree_pass import TreePass
from mph_tasks.models.scoring.tree_runner import run_passes

GIB = 1 << 30
# Their results, or their results' shapes, depend on a tensor's values. So they wait for a GPU.
SYNCHRONIZING_OPERATIONS = ("_local_scalar_dense", "nonzero", "equal", "masked_select", "_unique2")


@pytest.fixture(autouse=True)
def gpu_code(monkeypatch):
    monkeypatch.setattr(cpu, "is_cpu", lambda device: False)


class OperationCounter(TorchDispatchMode):
    """Counts the operations that launch a kernel, which excludes views."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if not func.is_view:
            self.counts[func.__name__.partition(".")[0]] += 1
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "family", [name for name, family in FAMILIES.items() if family.expected_strategy == "packed"]
)
def test_family_is_exact(family, monkeypatch):
    # So that these short requests take several passes, each with several groups and a partial block.
    monkeypatch.setattr(attention_kernels, "GPU_BLOCK_SHAPE", BlockShape(16, 8, max_group_pairs=5000))
    monkeypatch.setattr(attention_kernels, "MAX_MATERIALIZED_SCORES", 20000)
    monkeypatch.setattr(pass_limits, "MAX_GPU_TOKENS", 100)
    model = create_model(family)
    requests = generate_requests(seed=1)
    assert verification.select_fastest_strategy(model, find_longest_request(requests)).strategy == "packed"
    assert_exact(model, requests, "packed")


def test_suite_operation_count(monkeypatch):
    """On the meta device, nothing is computed, and reading a value raises an error."""
    monkeypatch.setattr(pass_limits, "DEFAULT_MEMORY_BUDGET", 32 * GIB)
    # On the meta device, torch would decompose it.
    monkeypatch.setattr(
        attention_kernels.F, "scaled_dot_product_attention", lambda queries, *_, **__: -queries
    )
    tree = PrefixTree.from_requests(generate_suite_requests(vocab_size=128256))
    operation_counts = []
    for layer_count in (1, 2):
        with torch.device("meta"):
            model = create_model("llama", num_hidden_layers=layer_count, hidden_size=4096, vocab_size=128256)
        model.get_input_embeddings()._hf_hook = AlignDevicesHook("meta")  # meta weights count as offloaded
        limits = pass_limits.get_pass_limits(model.bfloat16())
        with torch.no_grad(), OperationCounter() as counter:
            outputs = list(run_passes(model, tree, TreePass.compute_logprobs, limits))
        operation_counts.append(counter.counts.total())
    assert sum(len(output.values) for output in outputs) == len(tree.target_ids)
    assert len(outputs) == np.ceil(len(tree) / pass_limits.MAX_GPU_TOKENS)
    one_layer_count, two_layer_count = operation_counts
    assert one_layer_count + 31 * (two_layer_count - one_layer_count) < 100_000


def test_one_synchronization_per_pass(monkeypatch):
    model = create_model("gemma3, alternating")
    pass_sizes = record_pass_sizes(model)
    copied_tensors = []
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: copied_tensors.append(tensor) or tensor)
    with OperationCounter() as counter:
        list(packed.score_requests(model, generate_requests(seed=1, count=30), max_tokens=200))
    assert len(copied_tensors) == len(pass_sizes) > 3
    assert not counter.counts.keys() & SYNCHRONIZING_OPERATIONS


@pytest.mark.parametrize(("free_gib", "expected_gib"), [(60, 32), (50, 32), (7, 4), (2, 1)])
def test_memory_budget_follows_fullest_gpu(free_gib, expected_gib, monkeypatch):
    class Weight:
        def __init__(self, index):
            self.device = torch.device("cuda", index)

    model = create_model("llama")
    monkeypatch.setattr(model, "parameters", lambda: [Weight(0), Weight(1)])
    monkeypatch.setattr(
        torch.cuda, "mem_get_info", lambda device: ([70, free_gib - 1][device.index] * GIB, 0)
    )
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 17 * GIB)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 16 * GIB)
    assert pass_limits.get_gpu_memory_budget(model) == expected_gib * GIB
