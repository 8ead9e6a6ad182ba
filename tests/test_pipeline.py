from pathlib import Path

import pytest

from mph_tasks.pipeline import parse_model_specs


@pytest.mark.parametrize(
    ("label", "backend", "expected"),
    [
        ("owner/model", "hf", ("owner/model", "dtype=float32")),
        ("owner/model@v2", "hf", ("owner/model", "dtype=float32,revision=v2")),
        ("model@2025", "local-chat-completions", ("model@2025", "dtype=float32")),
        ("checkpoint@100", "hf", ("checkpoint@100", "dtype=float32")),
    ],
)
def test_parse_model_specs(label, backend, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("checkpoint@100").mkdir()
    assert parse_model_specs([label], "dtype=float32", backend) == [(label, *expected)]


def test_duplicate_models_are_evaluated_once():
    assert [spec.name for spec in parse_model_specs(["a", "b", "a"], "", "hf")] == ["a", "b"]
