"""The private parts of other libraries that we rely on. Check these before lifting a cap on a version."""

import ast
import importlib.util
import inspect
import re
from pathlib import Path

import accelerate
import lm_eval.evaluator
import pytest
import torch
from lm_eval.api.registry import get_model
from lm_eval.api.task import Task as HarnessTask
from lm_eval.tasks._index import TaskIndex

PACKAGE_DIRECTORY = Path(__file__).parents[2] / "mph_tasks"
NAMED_TUPLE_ATTRIBUTES = {"_asdict", "_fields", "_replace"}  # public, despite the underscore
# String constants that are parts of longer names.
NAME_FRAGMENTS = {
    "_addressee",
    "_conv_",
    "_decoys",
    "_high",
    "_labelled",
    "_low",
    "_obscured",
    "_renamed",
    "_stderr",
    "_text",
    "_to_",
    "_token",
}


def import_parent_package(module_name):
    importlib.import_module(module_name)
    return importlib.import_module(module_name.rpartition(".")[0])


# For each private name, a function from an `HFLM` to the object that has that attribute.
OWNER_GETTERS = {
    "_config": lambda lm: lm,
    "_encode_pair": lambda lm: lm,
    "_rank": lambda lm: lm,
    "_world_size": lambda lm: lm,
    **dict.fromkeys(
        ("_concurrent", "_eos_string", "_header", "_seed"),
        lambda _: get_model("local-chat-completions")(model="a", base_url="http://127.0.0.1"),
    ),
    "_process_results": lambda _: lm_eval.evaluator,
    "_cli": lambda _: import_parent_package("lm_eval._cli"),
    "_index": lambda _: lm_eval.tasks,
    "_request_with_retries": lambda _: lm_eval.utils.RemoteTokenizer,
    "_attn_implementation": lambda lm: lm.model.config,
    "_from_model_config": lambda lm: lm.model.generation_config,
    "_encode_plus": lambda lm: lm.tokenizer,
    "_hf_hook": lambda _: accelerate.hooks.add_hook_to_module(
        torch.nn.Identity(), accelerate.hooks.ModelHook()
    ),
    "_is_avx512_bf16_supported": lambda _: torch.cpu,
    "_is_mkldnn_bf16_supported": lambda _: torch.ops.mkldnn,
    "_is_mkldnn_fp16_supported": lambda _: torch.ops.mkldnn,
    "_reorder_linear_weight": lambda _: torch.ops.mkldnn,
    "_linear_pointwise": lambda _: torch.ops.mkldnn,
}
# Our task sets these itself, because lm-eval's `Task.__init__` would download a dataset.
TASK_ATTRIBUTES = ("_config", "_filters", "_instances")


def iter_referenced_names(tree):
    """Yield the attributes of any object but `self`, string constants, and imported names."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=ast.Name(id="self")):
                pass
            case ast.Attribute(attr=name) | ast.Constant(value=str(name)):
                yield name
            case ast.ImportFrom(module=module, names=names):
                yield from [*module.split("."), *(alias.name for alias in names)]


def test_all_private_names_are_listed():
    used_names = set()
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        text = path.read_text()
        names = {name for name in iter_referenced_names(ast.parse(text)) if re.fullmatch(r"_[a-z]\w+", name)}
        used_names |= {name for name in names if not re.search(rf"def {name}\(", text)}
    assert used_names - NAME_FRAGMENTS - NAMED_TUPLE_ATTRIBUTES == set(OWNER_GETTERS)


@pytest.mark.parametrize("name", OWNER_GETTERS)
def test_private_name_exists(name, lm):
    assert hasattr(OWNER_GETTERS[name](lm), name)


@pytest.mark.parametrize("name", TASK_ATTRIBUTES)
def test_lm_eval_reads_task_attribute(name):
    assert f"self.{name}" in inspect.getsource(HarnessTask)


@pytest.mark.parametrize(
    ("get_owner", "name"),
    [
        (lambda lm: lm, "softmax_dtype"),
        (lambda lm: lm.cache_hook, "dbdict"),
        (lambda _: lm_eval.evaluator, "get_git_commit_hash"),
        (lambda _: lm_eval.evaluator, "add_env_info"),
        (lambda _: accelerate.utils, "set_module_tensor_to_device"),
    ],
)
def test_overridden_attribute_exists(get_owner, name, lm):
    assert hasattr(get_owner(lm), name)


def test_encode_pair_matches_joint_encoding(lm):
    context, continuation = lm._encode_pair("is the ", "wifi on")
    assert context + continuation == lm.tok_encode("is the wifi on")
    assert lm.tokenizer.decode(continuation) == " wifi on"


def test_ranks_can_be_set(lm):
    lm._rank, lm._world_size = 3, 4
    assert (lm.rank, lm.world_size) == (3, 4)


def test_process_cfg_signature():
    assert list(inspect.signature(TaskIndex.process_cfg).parameters) == ["cfg", "path", "index_"]


@pytest.mark.parametrize(("module", "name"), [("vllm_causallms", "VLLM"), ("sglang_causallms", "SGLangLM")])
def test_gpu_backend_uses_encode_pair(module, name):
    """Parse their source, because they cannot be imported without a GPU."""
    tree = ast.parse(Path(importlib.util.find_spec(f"lm_eval.models.{module}").origin).read_text())
    (backend,) = (node for node in tree.body if getattr(node, "name", None) == name)
    methods = {getattr(node, "name", None) for node in backend.body}
    assert [base.id for base in backend.bases] == ["TemplateLM"]
    assert "_encode_pair" not in methods  # so `loglikelihood` takes its tokens from the one that we override
    assert methods >= {"tok_encode", "max_length", "_loglikelihood_tokens"}
    assert all(f"self.{attribute}" in ast.unparse(backend) for attribute in ("tokenizer", "model_args"))
