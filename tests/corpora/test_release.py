"""Downloading, verifying, unpickling and caching a built-in corpus."""

import http.server
import io
import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support.built_in import load_subset_rows

from mph_tasks.corpora.release import REPOSITORY, ReleaseUnpickler, read_release_file
from mph_tasks.errors import MphError

RELEASE_FILE = "diagnostic_datasets/ubuntu6/data/medium_ubuntu6.pkl"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MPH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_concurrent_loads_download_each_file_once(release, start_server, monkeypatch):
    requested_paths = []

    class MirrorHandler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requested_paths.append(self.path.removeprefix("/"))

    with start_server(MirrorHandler, directory=release) as url:
        monkeypatch.setenv("MPH_SOURCE", url + "/")
        command = [sys.executable, "-c", "import mph_tasks; print(len(mph_tasks.load('ubuntu6')))"]
        processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
        assert [process.communicate()[0] for process in processes] == [b"350\n"] * 3
    assert sorted(requested_paths) == sorted(path for path in REPOSITORY.checksums if "ubuntu6" in path)


def test_connection_error_names_file_and_remedies(monkeypatch, empty_cache):
    monkeypatch.delenv("MPH_SOURCE", raising=False)
    with socket.socket() as bound_socket:  # it does not listen, so a connection is refused
        bound_socket.bind(("127.0.0.1", 0))
        _, port = bound_socket.getsockname()
        monkeypatch.setattr("mph_tasks.corpora.downloads.GITHUB_URL", f"http://127.0.0.1:{port}")
        with pytest.raises(MphError, match=f"(?s){RELEASE_FILE}.*MPH_SOURCE.*mph_synth"):
            load_subset_rows("ubuntu6")
    assert not list(empty_cache.rglob("*.json"))


def test_checksum_mismatch_is_rejected(tmp_path, monkeypatch):
    (tmp_path / RELEASE_FILE).parent.mkdir(parents=True)
    (tmp_path / RELEASE_FILE).write_bytes(pickle.dumps([]))
    monkeypatch.setenv("MPH_SOURCE", str(tmp_path))
    with pytest.raises(MphError, match="SHA-256"):
        read_release_file(RELEASE_FILE)


def test_unpickler_rejects_other_globals():
    with pytest.raises(pickle.UnpicklingError, match="getcwd"):
        ReleaseUnpickler(io.BytesIO(pickle.dumps(os.getcwd))).load()


def test_interrupted_write_leaves_no_partial_cache(monkeypatch):
    def write_prefix_then_interrupt(path, text, **_):
        path.write_bytes(text[:999].encode())
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "write_text", write_prefix_then_interrupt)
        load_subset_rows("synth3")
    assert len(load_subset_rows("synth3")) == 480
