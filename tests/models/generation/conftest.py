from contextlib import contextmanager

import pytest
from lm_eval.api.registry import get_model
from support.endpoints import KEY, Endpoint

from mph_tasks.utils import files


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch, release):
    """No reply is cached from another test, and retries are quick."""
    ensure_cache_directory = files.ensure_cache_directory
    monkeypatch.setattr(
        files,
        "ensure_cache_directory",
        lambda kind: tmp_path if kind in ("answers", "scores") else ensure_cache_directory(kind),
    )
    monkeypatch.setattr("mph_tasks.models.generation.client.BACKOFF", lambda _: 0.01)
    for provider in ("OPENAI", "ANTHROPIC", "AZURE_OPENAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # lm-eval's own import would download it
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def open_client(start_server):
    """`with open_client(get_response) as lm` yields a mock server's client. `Endpoint` gets other options."""

    @contextmanager
    def connect_client(
        get_response,
        cli_name="local-chat-completions",
        model="chatty",
        num_concurrent=4,
        timeout=30,
        **options,
    ):
        with start_server(Endpoint, get_response=get_response, **options) as url:
            path = "messages" if cli_name == "anthropic-chat" else "chat/completions"
            yield get_model(cli_name)(
                model=model, base_url=f"{url}/v1/{path}", num_concurrent=num_concurrent, timeout=timeout
            )

    return connect_client
