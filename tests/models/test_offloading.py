"""Models whose weights are offloaded to disk."""

import pytest
import torch
from lm_eval.models.huggingface import HFLM
from support.tiny_models import evaluate_tasks, list_logprobs, save_model
from transformers import AutoModelForCausalLM

from mph_tasks.models.scoring import cpu

MODULE_NAMES = [
    "model.embed_tokens",
    "model.layers.0",
    "model.layers.1",
    "model.norm",
    "model.rotary_emb",
    "lm_head",
]


def load_offloaded_model(model_directory, module_name, offload_directory, dtype="float32"):
    device_map = dict.fromkeys(MODULE_NAMES, "cpu") | {module_name: "disk"}
    model = AutoModelForCausalLM.from_pretrained(
        model_directory, dtype=dtype, device_map=device_map, offload_folder=offload_directory
    )
    lm = HFLM(model, tokenizer=model_directory)
    assert all(weight.is_meta for weight in lm.model.get_submodule(module_name).parameters())
    return lm


@pytest.mark.parametrize("module_name", ["model.embed_tokens", "model.layers.1", "lm_head"])
@pytest.mark.parametrize(
    ("dtype", "is_emulated"), [("float32", False), ("bfloat16", False), ("bfloat16", True)]
)
def test_offloaded_model_matches_in_memory_model(
    module_name, dtype, is_emulated, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        cpu, "NATIVE_DTYPES", {torch.float32} if is_emulated else {torch.float32, torch.bfloat16}
    )
    lm = load_offloaded_model(tiny_model, module_name, tmp_path, dtype)
    results = evaluate_tasks(lm, limit=2)
    expected = evaluate_tasks(HFLM(tiny_model, device="cpu", dtype=dtype), limit=2)
    assert results["configs"]["mph_ar_synth3"]["metadata"]["scorer"] == "packed"
    assert list_logprobs(results) == pytest.approx(list_logprobs(expected), abs=1e-4)
    assert {weight.dtype for weight in lm.model.parameters()} == {getattr(torch, dtype)}


def test_offloaded_weights_are_in_cache_key(tmp_path):
    def evaluate_offloaded_model():
        lm = load_offloaded_model(model_directory, "model.layers.1", tmp_path / "offload")
        results = evaluate_tasks(lm, limit=2, use_cache=str(tmp_path / "cache"))
        return list_logprobs(results), results["configs"]["mph_ar_synth3"]["metadata"]["weights"]

    model_directory = save_model(tmp_path / "model")
    _, old_weights_hash = evaluate_offloaded_model()
    retrained = HFLM(model_directory, device="cpu")
    retrained.model.model.layers[1].mlp.down_proj.weight.data *= 2
    retrained.model.save_pretrained(model_directory)
    logprobs, weights_hash = evaluate_offloaded_model()
    expected = evaluate_tasks(HFLM(model_directory, device="cpu"), limit=2)
    assert logprobs == pytest.approx(list_logprobs(expected), abs=1e-4)
    assert weights_hash == expected["configs"]["mph_ar_synth3"]["metadata"]["weights"]
    assert weights_hash != old_weights_hash


def test_fully_offloaded_model_matches_in_memory_model(tiny_model, lm, tmp_path):
    offloaded_lm = HFLM(
        tiny_model, device="cpu", parallelize=True, max_cpu_memory=1000, offload_folder=str(tmp_path)
    )
    assert offloaded_lm.model.get_input_embeddings().weight.is_meta
    assert list_logprobs(evaluate_tasks(offloaded_lm, limit=2)) == pytest.approx(
        list_logprobs(evaluate_tasks(lm, limit=2)), abs=1e-4
    )
