"""Which key goes to which host. Requests for hosts other than loopback are built, and never sent."""

import socket

import pytest
from support.chats import run_mph
from support.endpoints import KEY, TASK, Endpoint, pick_first_option, read_saved_runs, run_endpoint

from mph_tasks.errors import MphError
from mph_tasks.models import loading
from mph_tasks.models.backends.factory import get_backend_class
from mph_tasks.models.identity import get_public_address

OTHER_KEY = "key-of-another-provider"


def build_header_text(base_url, backend, api_key_env=None):
    backend_class = get_backend_class(backend)
    base_url = backend_class.resolve_base_url(base_url)
    lm, _ = loading.load_model("chatty", "", backend, "auto", base_url, api_key_env)
    transport = backend_class.chat_api.create_transport(lm, backend_class.provider, concurrency=1)
    return " ".join(transport.build_request({}).headers.values())


@pytest.mark.parametrize(
    ("base_url", "backend", "expects_key"),
    [
        ("https://api.openai.com/v1", "local-chat-completions", True),
        ("https://eu.api.openai.com/v1", "openai-chat-completions", True),
        ("http://localhost:8080", "local-chat-completions", True),
        ("http://[::1]:8080", "local-chat-completions", True),
        ("https://api.anthropic.com", "anthropic-chat", True),
        ("https://team.openai.azure.com", "azure-openai-chat-completions", True),
        ("http://api.openai.com/v1", "openai-chat-completions", False),
        ("https://gateway.example/v1", "local-chat-completions", False),
        ("https://gateway.example/v1", "openai-chat-completions", False),
        ("https://api.openai.com.example/v1", "local-chat-completions", False),
        ("https://localhost.example/v1", "local-chat-completions", False),
        ("https://gateway.example", "anthropic-chat", False),
        ("https://gateway.example", "azure-openai-chat-completions", False),
        ("https://api.anthropic.com/v1", "local-chat-completions", False),
    ],
)
def test_default_key_goes_only_to_provider_or_loopback(base_url, backend, expects_key):
    assert (KEY in build_header_text(base_url, backend)) == expects_key


@pytest.mark.parametrize("backend", ["local-chat-completions", "openai-chat-completions", "anthropic-chat"])
def test_api_key_env_names_the_key_for_another_host(backend, monkeypatch):
    monkeypatch.setenv("GATEWAY_TOKEN", f"{OTHER_KEY}\n")
    header_text = build_header_text("https://gateway.example", backend, "GATEWAY_TOKEN")
    assert (OTHER_KEY in header_text, KEY in header_text) == (True, False)


def test_completions_client_gets_no_key_for_another_host(tiny_model):
    model_args = "tokenizer_backend=huggingface,base_url=https://gateway.example/v1/completions"
    lm, _ = loading.load_model(tiny_model, model_args, "local-completions")
    assert KEY not in str(lm.header)


def test_api_key_env_is_used_and_never_printed(start_server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("GATEWAY_TOKEN", KEY)
    with start_server(Endpoint, get_response=pick_first_option) as url:
        run_endpoint(url, "--api-key-env", "GATEWAY_TOKEN", "--backend", "openai-chat-completions")
        assert read_saved_runs()
        monkeypatch.setenv("GATEWAY_TOKEN", OTHER_KEY)
        for variable, message in (("GATEWAY_TOKEN", "Check the key"), (OTHER_KEY, "is not set")):
            with pytest.raises(MphError, match=message) as error:
                run_endpoint(url, "--api-key-env", variable)
            assert OTHER_KEY not in str(error.value)


@pytest.mark.parametrize("backend", ["local-chat-completions", "local-completions"])
def test_percent_encoded_key_in_a_url_is_not_printed(backend, tiny_model, caplog):
    task = TASK if backend == "local-chat-completions" else "mph_ar_synth4"
    with socket.socket() as closed_socket, pytest.raises(MphError, match="refused") as error:
        closed_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed_socket.getsockname()[1]}/secret%2Ftoken-in-the-path/v1?key=first%2bsecret%2Fsecond%7Esecret"
        options = ["--backend", backend, "--model-args", "tokenizer_backend=huggingface,max_retries=1"]
        run_mph("run", tiny_model, "--base-url", url, "--tasks", task, "--limit", 1, *options)
    assert "secret" not in str(error.value) + caplog.text


def test_recorded_address_holds_no_credential():
    url = "https://user:password@gateway.example:8443/account-token/v1/chat/completions?key=secret"
    address = get_public_address(url)
    assert address.startswith("gateway.example:8443/")
    assert not any(secret in address for secret in ("user", "password", "account-token", "secret"))
