"""Half precision on a CPU without native support, and the kernels that replace torch's own."""

import copy

import numpy as np
import peft
import pytest
import torch
from support.families import (
    FAMILIES,
    compute_reference_logprobs,
    create_model,
    generate_requests,
    score_requests,
)
from torch.utils._python_dispatch import TorchDispatchMode

from mph_tasks.models.scoring import cpu, generation, matmul, verification
from mph_tasks.models.scoring.compute_mode import create_fastest_mode
from mph_tasks.models.scoring.hidden_states import StateInput, extract_states


@pytest.fixture
def emulated_half_precision(monkeypatch):
    monkeypatch.setattr(cpu, "NATIVE_DTYPES", {torch.float32})


class MatmulDtypeRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.dtypes = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.__name__.partition(".")[0].endswith(("mm", "linear_pointwise")):
            self.dtypes |= {arg.dtype for arg in args if torch.is_tensor(arg) and arg.is_floating_point()}
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("family", FAMILIES)
def test_emulated_half_precision_uses_float32(family, emulated_half_precision):
    model, requests = create_model(family).bfloat16(), generate_requests(seed=1, length=70, count=3)
    with MatmulDtypeRecorder() as recorder:
        logprobs = score_requests(model, requests, FAMILIES[family].expected_strategy)
    assert recorder.dtypes == {torch.float32}
    assert {weight.dtype for weight in model.parameters()} == {torch.bfloat16}
    # Values that depend only on the weights, such as Mamba's decay rates, stay in half precision.
    assert logprobs == pytest.approx(compute_reference_logprobs(model.float(), requests), rel=1e-3)


def test_emulated_generation_and_states_use_float32(emulated_half_precision, monkeypatch):
    monkeypatch.setattr(matmul, "UPCAST_CHUNK_SIZE", 1)  # so that the output layer is upcast in chunks
    model = create_model("llama", vocab_size=600).half()
    contexts = [request.context for request in generate_requests(seed=2, length=30)]

    def compute_outputs(model):
        texts = dict(
            generation.generate_completions(model, contexts, "packed", 8, lambda _: False, batch_size=3)
        )
        vectors = dict(extract_states(model, list(map(StateInput, contexts)), "packed"))
        return texts, np.stack([vectors[index] for index in sorted(vectors)])

    (texts, vectors), (expected_texts, expected_vectors) = (
        compute_outputs(model),
        compute_outputs(model.float()),
    )
    assert texts == expected_texts
    np.testing.assert_allclose(vectors, expected_vectors, atol=1e-4)


@pytest.mark.parametrize("family", ["llama", "gpt2", "qwen2"])
@pytest.mark.parametrize("lora", [False, True])
def test_gradients_match_torch(family, lora, emulated_half_precision):
    model, ids = create_model(family), torch.arange(3, 43).view(2, 20)
    if lora:
        adapter = peft.LoraConfig(init_lora_weights=False, target_modules="all-linear")
        model = peft.get_peft_model(model.bfloat16(), adapter)
    reference, upcast_weight_shapes = copy.deepcopy(model).float(), []
    frozen_shapes = {weight.shape for weight in model.parameters() if weight.dtype == torch.bfloat16}

    def record_saved_tensor(tensor):
        if tensor.dtype == torch.float32 and tensor.dim() == 2:
            upcast_weight_shapes.extend(frozen_shapes & {tensor.shape, tensor.T.shape})
        return tensor

    with (
        create_fastest_mode(model),
        torch.autograd.graph.saved_tensors_hooks(record_saved_tensor, lambda tensor: tensor),
    ):
        loss = model(input_ids=ids, labels=ids).loss
    loss.backward()
    reference(input_ids=ids, labels=ids).loss.backward()
    for weight, reference_weight in zip(model.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(weight.grad, reference_weight.grad, atol=1e-4, rtol=1e-3)
    assert not upcast_weight_shapes


def test_faulty_matmul_fails_verification(monkeypatch):
    model, requests, original_linear = create_model("llama"), generate_requests(seed=1), matmul.compute_linear
    monkeypatch.setattr(matmul, "compute_linear", lambda *args: 1.01 * original_linear(*args))
    selection = verification.select_fastest_strategy(model, requests[0])
    assert (selection.strategy, list(selection.rejections)) == (
        "reference",
        ["packed", "forked", "stepwise", "plain"],
    )
    assert score_requests(model, requests, selection.strategy) == pytest.approx(
        compute_reference_logprobs(model, requests), abs=1e-3
    )


def test_verification_disables_tf32():
    model = create_model("llama")
    precisions = set()
    backend = torch.backends.cuda.matmul
    model.register_forward_pre_hook(lambda *_: precisions.add(backend.fp32_precision))
    backend.fp32_precision = "tf32"
    verification.select_fastest_strategy(model, generate_requests(seed=1)[0])
    final_precision, backend.fp32_precision = backend.fp32_precision, "none"
    assert (precisions, final_precision) == ({"ieee"}, "tf32")


@pytest.mark.parametrize("shift", [-300.0, 300.0])
def test_attention_scores_outside_exp_range(shift):
    model, requests = create_model("gpt2"), generate_requests(seed=1)
    for block in model.transformer.h:
        query_bias, key_bias, _ = block.attn.c_attn.bias.data.view(3, -1)
        query_bias[0], key_bias[0] = 2.0, shift  # shifts all scores of a row equally, in the first head
    assert score_requests(model, requests, "packed") == pytest.approx(
        compute_reference_logprobs(model, requests), abs=2e-3
    )
