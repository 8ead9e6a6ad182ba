import functools
import http.server
import os
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import browsers

SHARED_DIRECTORY = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Use a temporary cache, and none of the developer's settings."""
    os.environ["MPH_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    for setting in ("MPH_DATA", "MPH_PLUGINS", "MPH_SCHEMES"):
        os.environ.pop(setting, None)


@pytest.fixture(scope="session")
def shared_directory():
    """Skip only where ../shared is absent. If it exists, missing data is a failure."""
    if not SHARED_DIRECTORY.exists():
        pytest.skip("needs the real data in ../shared")
    if not (SHARED_DIRECTORY / "data" / "unpack").is_file():
        pytest.fail(f"{SHARED_DIRECTORY} exists, but has no data/unpack")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session")
def get_data_path(shared_directory, tmp_path_factory):
    """`get_data_path("ami")` is the directory of that data."""
    directory = tmp_path_factory.mktemp("data")
    subprocess.run(["sh", shared_directory / "data" / "unpack", directory], check=True)

    def find_path(name):
        if not (directory / name).exists():
            pytest.fail(f"{shared_directory / 'data'} has no {name}")
        return directory / name

    return find_path


@pytest.fixture(scope="session")
def release(get_data_path):
    """The Ubuntu subsets' release. MPH_SOURCE names a mirror of it and of the other corpora."""
    os.environ["MPH_SOURCE"] = str(get_data_path("mirror"))
    return get_data_path("mph-release")


@pytest.fixture
def team_dataset(tmp_path):
    """A small built dataset, with the subsets team4 and team5."""
    from support.chats import build_dataset, generate_chat, save_csv

    return build_dataset(
        save_csv(tmp_path / "chat.csv", generate_chat(200)), tmp_path / "team", "--window", 8
    )


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The directory of a tiny random Llama with a tokenizer and a chat template."""
    from support.tiny_models import save_model

    return save_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def lm(tiny_model):
    from lm_eval.models.huggingface import HFLM

    return HFLM(tiny_model, device="cpu")


@pytest.fixture
def start_server():
    """`with start_server(Handler) as url` runs a server on loopback."""

    @contextmanager
    def run_server(handler, **options):
        with http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(handler, **options)
        ) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()

    return run_server


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    """The directory into which the browsers download."""
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=browsers.EXECUTABLES_BY_BROWSER)
def running_browser(request, downloads):
    """It ends with the module, because `asyncio.run` fails for as long as Playwright's event loop runs."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield browsers.launch_browser(playwright, request.param, downloads)


@pytest.fixture
def browser(running_browser):
    """A Playwright browser. The test runs once in Chromium and once in Firefox."""
    yield running_browser
    for context in running_browser.contexts:
        context.close()
