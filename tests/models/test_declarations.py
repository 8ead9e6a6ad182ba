"""What each backend declares: its lm-eval classes, its CLI names and its cache-key fields."""

import importlib.util
import re
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from lm_eval.api.model import TemplateLM
from lm_eval.api.registry import get_model
from lm_eval.models import MODEL_MAPPING
from lm_eval.models.huggingface import HFLM
from support.tiny_models import run_command

from mph_tasks.errors import MphError
from mph_tasks.models import identity, loading
from mph_tasks.models.backends.arguments import install_recorder
from mph_tasks.models.backends.factory import BACKEND_CLASSES, create_backend, get_backend_class
from mph_tasks.models.backends.generic import GenericBackend

URL = "http://127.0.0.1:8080"  # no test connects to it


class StubLM(TemplateLM):
    """Its keyword arguments become its attributes, except `revision`, which vllm and sglang do not store."""

    tokenizer = SimpleNamespace(name_or_path="owner/tokenizer")
    max_length = 512
    eot_token_id = tok_encode = _loglikelihood_tokens = loglikelihood_rolling = generate_until = None

    def __init__(self, revision=None, **attributes):
        super().__init__()
        vars(self).update(attributes)


class VLLM(StubLM):
    pass


class SGLangLM(StubLM):
    pass


def create_vllm(**overrides):
    attributes = {
        "model_args": {"model": "owner/name", "revision": "v2", "dtype": "auto"},
        "lora_request": SimpleNamespace(lora_path="/adapters/support/lora"),
        "_config": SimpleNamespace(),
        "add_bos_token": False,
        "hf_chat_template": "template",
        "enable_thinking": False,
        "chat_template_args": {"effort": "low"},
        "data_parallel_size": 1,
    }
    return VLLM(revision="v2", **attributes | overrides)


def create_sglang():
    return SGLangLM(revision="v2", model_args={"model_path": "owner/name"}, data_parallel_size=2)


def create_client(cli_name, path, **arguments):
    return get_model(cli_name)(model="owner/name", base_url=URL + path, revision="v2", **arguments)


LM_FACTORIES = {
    "vllm": lambda _: create_vllm(),
    "sglang": lambda _: create_sglang(),
    "local-completions": lambda tokenizer: create_client(
        "local-completions", "/v1/completions", tokenizer=tokenizer, tokenizer_backend="huggingface"
    ),
    "local-chat-completions": lambda _: create_client("local-chat-completions", "/v1/chat/completions"),
    "openai-chat-completions": lambda _: create_client("openai-chat-completions", "/v1/chat/completions"),
    "azure-openai-chat-completions": lambda _: create_client(
        "azure-openai-chat-completions", "", api_version="1"
    ),
    "anthropic-chat": lambda _: create_client("anthropic-chat", "/v1/messages"),
    "litellm": lambda _: get_model("litellm")(model="openai/name"),
    "unknown": lambda _: StubLM(revision="v2", model="owner/name", model_args={"dtype": "auto"}),
}


@pytest.fixture(autouse=True)
def client_environment(monkeypatch):
    install_recorder()
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{URL}/v1")
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or lm-eval's import would download it


def read_lm_eval_source(module_name):
    """Some modules cannot be imported without a GPU."""
    return Path(importlib.util.find_spec(module_name).origin).read_text()


@pytest.mark.parametrize(
    ("cli_name", "expected_key", "expected_metadata"),
    [
        ("vllm", "4705c1b1fb015009", {"model": "owner/name + lora"}),
        ("sglang", "0ea4b604d796af5c", {"model": "owner/name"}),
        ("local-completions", "5873cb93bb976813", {"model": "owner/name", "address": "127.0.0.1:8080"}),
        ("local-chat-completions", "85f665bdd7c2f795", {"model": "owner/name", "address": "127.0.0.1:8080"}),
        ("openai-chat-completions", "4327c80a5ba85d07", {"model": "owner/name", "address": "127.0.0.1:8080"}),
        (
            "azure-openai-chat-completions",
            "a520b5574369f9f4",
            {"model": "owner/name", "address": "127.0.0.1:8080/087120"},
        ),
        ("anthropic-chat", "866a3db1f8c9d364", {"model": "owner/name", "address": "127.0.0.1:8080"}),
        ("litellm", "e90b22d971561a04", {"model": "openai/name", "address": "127.0.0.1:8080/f41fbf"}),
        ("unknown", "122db9a7a17e085b", {"model": "owner/name"}),
    ],
)
def test_cache_key_and_metadata_are_frozen(
    cli_name, expected_key, expected_metadata, tiny_model, monkeypatch
):
    monkeypatch.setattr("mph_tasks.models.scoring.VERSION", 3)
    backend = create_backend(LM_FACTORIES[cli_name](tiny_model))
    assert type(backend) is get_backend_class(cli_name)
    assert backend.identity.cache_key.hex()[:16] == expected_key
    assert backend.identity.run_metadata == expected_metadata


def test_declared_fields_match_generic_detection(tiny_model):
    hf_lm = HFLM(tiny_model, device="cpu", add_bos_token=False, chat_template_args={"effort": "low"})
    for lm in (hf_lm, create_vllm()):
        backend = create_backend(lm)
        assert not isinstance(backend, GenericBackend)
        assert backend.identity.cache_key == GenericBackend(lm).identity.cache_key
        assert backend.identity.run_metadata == GenericBackend(lm).identity.run_metadata
        assert backend.get_tokenizer_options() == GenericBackend(lm).get_tokenizer_options()


def test_missing_cache_key_field_raises():
    lm = create_vllm()
    del lm.lora_request
    with pytest.raises(AttributeError, match="lora_request"):
        create_backend(lm).describe_model()


@pytest.mark.parametrize("backend_class", BACKEND_CLASSES)
def test_declared_names_exist_in_lm_eval(backend_class):
    paths = Path(importlib.util.find_spec("lm_eval.models").origin).parent.glob("*.py")
    class_names = {name for path in paths for name in re.findall(r"^class (\w+)", path.read_text(), re.M)}
    assert set(backend_class.lm_class_names) <= class_names
    # Azure's class is registered only by its decorator.
    assert all(name in MODEL_MAPPING or get_model(name) for name in backend_class.cli_names)


@pytest.mark.parametrize(
    ("create_lm", "module_name"), [(create_vllm, "vllm_causallms"), (create_sglang, "sglang_causallms")]
)
def test_stub_attributes_exist_in_lm_eval(create_lm, module_name):
    source = read_lm_eval_source(f"lm_eval.models.{module_name}")
    for name in vars(create_lm()).keys() - vars(StubLM()).keys():
        assert f"self.{name} = " in source


def test_mixed_precision_uses_lm_eval_scoring(tiny_model):
    assert not create_backend(HFLM(tiny_model, device="cpu", mixed_precision_dtype="bfloat16")).has_own_scorer


def test_engine_margins_and_replicas():
    backends = [create_backend(create_vllm()), create_backend(create_sglang())]
    assert [backend.context_window for backend in backends] == [512 - 1, 512 - 7]
    assert [backend.is_data_parallel for backend in backends] == [False, True]


def test_vllm_tokenizer_gets_model_revision(monkeypatch):
    monkeypatch.setattr(loading, "get_model", lambda _: SimpleNamespace)
    lm, _ = loading.load_model("owner/name", "revision=step100", "vllm")
    assert (lm.revision, lm.tokenizer_revision) == ("step100", "step100")


def test_vllm_loads_fingerprints_from_model_revision(monkeypatch):
    monkeypatch.setattr(identity, "TrainingFingerprints", fingerprints_class := Mock())
    lm = create_vllm(_config=SimpleNamespace(mph_tuned="from base on chats"))
    assert create_backend(lm).identity.training_fingerprints
    assert fingerprints_class.method_calls[0].args == (lm._config, "v2")


@pytest.mark.parametrize(
    ("cli_name", "path", "expected_path"),
    [
        ("local-chat-completions", "", "/v1/chat/completions"),
        ("local-chat-completions", "/api/chat/completions/", "/api/chat/completions"),
        ("local-completions", "/v1?key=1", "/v1/completions?key=1"),
        ("anthropic-chat", "/v1/", "/v1/messages"),
        ("azure-openai-chat-completions", "/", ""),
        ("openai-completions", "/v1", "/v1/completions"),
    ],
)
def test_base_url_is_completed(cli_name, path, expected_path):
    assert get_backend_class(cli_name).resolve_base_url(URL + path) == URL + expected_path


@pytest.mark.parametrize(("cli_name", "base_url"), [("vllm", URL), ("local-completions", "localhost:8080")])
def test_invalid_base_url_is_rejected(cli_name, base_url):
    with pytest.raises(MphError, match="--base-url"):
        get_backend_class(cli_name).resolve_base_url(base_url)


def test_declarations_import_no_heavy_library():
    code = (
        "import sys, mph_tasks.models.backends.factory;"
        "print(sorted({'torch', 'transformers', 'lm_eval'} & sys.modules.keys()))"
    )
    assert run_command("python", "-c", code).stdout.strip() == "[]"
