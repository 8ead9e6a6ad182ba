"""A model split over two simulated devices, as `parallelize=True` splits it over GPUs."""

import accelerate
import numpy as np
import pytest
import torch
from support.families import compute_reference_logprob, create_model, generate_requests
from support.tiny_models import run_command
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from mph_tasks.models.scoring import generation, scorer, verification
from mph_tasks.models.scoring.hidden_states import StateInput, extract_states

FIRST_DEVICE, SECOND_DEVICE = torch.device("lazy:0"), torch.device("lazy:1")
INDEXING_OPERATIONS = ("index", "index_put", "index_put_", "_index_put_impl_")  # may take indices on the CPU


class SimulatedDeviceTensor(torch.Tensor):
    """Reports a simulated device, and stores its values on the CPU."""

    def __new__(cls, values, device):
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=device
        )
        tensor.cpu_tensor = values
        return tensor

    def __getitem__(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        return super().__getitem__(
            tuple(torch.as_tensor(part) if isinstance(part, list | np.ndarray) else part for part in parts)
        )

    def tolist(self):
        return self.cpu_tensor.tolist()

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise NotImplementedError("SimulatedDeviceTensor requires SimulatedDeviceMode")


class SimulatedDeviceMode(TorchDispatchMode):
    """Like CUDA, it rejects an operation on tensors that are on different devices."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__.partition(".")[0], dict(kwargs or {})
        tensors = [tensor for tensor in tree_leaves((args, kwargs)) if torch.is_tensor(tensor)]
        devices = {
            tensor.device
            for tensor in tensors
            if not tensor.is_cpu or (tensor.dim() and name not in INDEXING_OPERATIONS)
        }
        if len(devices) > 1 and name != "copy_":
            raise RuntimeError(f"{name} expected all tensors to be on the same device: {devices}")
        device = kwargs.get("device") or next(iter(devices), torch.device("cpu"))
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        cpu_args, cpu_kwargs = tree_map_only(
            SimulatedDeviceTensor, lambda tensor: tensor.cpu_tensor, (args, kwargs)
        )
        result = func(*cpu_args, **cpu_kwargs)
        if name.endswith("_"):
            return args[0]
        return (
            result
            if device.type == "cpu"
            else tree_map_only(torch.Tensor, lambda tensor: SimulatedDeviceTensor(tensor, device), result)
        )


@pytest.fixture
def device_mode(monkeypatch):
    original_tensor = torch.tensor  # its copy to `device` bypasses dispatch modes
    monkeypatch.setattr(
        torch, "tensor", lambda *args, device="cpu", **kwargs: original_tensor(*args, **kwargs).to(device)
    )
    return SimulatedDeviceMode()


def split_model(model):
    """Assign the layers to two devices, with accelerate's hooks that move each layer's inputs."""
    device_map = {f"model.{name}": FIRST_DEVICE for name in ("embed_tokens", "rotary_emb", "layers.0")}
    device_map |= dict.fromkeys(("model.layers.1", "model.norm", "lm_head"), SECOND_DEVICE)
    for name, device in device_map.items():
        for layer in model.get_submodule(name).modules():
            for tensors in (layer._parameters, layer._buffers):
                tensors.update(
                    {
                        key: SimulatedDeviceTensor(tensor.data, device)
                        for key, tensor in tensors.items()
                        if tensor is not None
                    }
                )
    for name, device in {"": FIRST_DEVICE, **device_map}.items():
        hook = accelerate.hooks.AlignDevicesHook(io_same_device=not name)
        accelerate.hooks.add_hook_to_module(model.get_submodule(name), hook)
        hook.execution_device = device
    return model


@pytest.mark.parametrize("family", ["llama", "gemma2, alternating and soft-capped"])
def test_split_model_is_packed_and_exact(family, device_mode):
    unsplit_model, requests = (
        create_model(family, tie_word_embeddings=False),
        generate_requests(seed=1, length=40),
    )
    expected = [
        compute_reference_logprob(unsplit_model, request.context, ids)
        for request in requests
        for ids in request.continuations
    ]
    with device_mode:
        model = split_model(unsplit_model)
        assert verification.select_fastest_strategy(model, requests[0], max_tokens=64)[:2] == ("packed", {})
        logprobs = dict(scorer.score_requests(model, requests, "packed"))
    assert [logprob for index in sorted(logprobs) for logprob in logprobs[index]] == pytest.approx(
        expected, abs=1e-3
    )


def test_split_model_generation_and_states(device_mode):
    def compute_outputs(model):
        texts = dict(
            generation.generate_completions(model, contexts, "packed", 5, lambda _: False, batch_size=2)
        )
        return texts, dict(extract_states(model, [StateInput(contexts[0])], "packed"))[0]

    model, contexts = (
        create_model("llama"),
        [request.context for request in generate_requests(seed=1, length=20)],
    )
    expected_texts, expected_vectors = compute_outputs(model)
    with device_mode:
        texts, vectors = compute_outputs(split_model(model))
    assert texts == expected_texts
    np.testing.assert_allclose(vectors, expected_vectors, atol=1e-4)


def test_gpu_check_needs_no_other_dependency(request):
    script = request.config.rootpath / "scripts" / "check_gpu.py"
    code = f"""
import runpy, sys
sys.modules.update(dict.fromkeys(["accelerate", "datasets", "lm_eval", "pandas", "peft", "pooch", "xxhash"]))
sys.path.insert(0, {str(script.parent)!r})
sys.argv[1:] = ["--families", "llama", "t5", "--stretches", "1", "--small", "--checks", "families", "scoring"]
runpy.run_path({str(script)!r}, run_name="__main__")"""
    process = run_command("python", "-c", code)
    assert process.returncode == 0, process.stderr
    assert "selected packed" in process.stdout
