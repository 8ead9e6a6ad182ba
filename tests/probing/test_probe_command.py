import random
import re

import pytest
import torch
from support.chats import WORDS, run_mph, save_csv
from support.tiny_models import save_model

from mph_tasks.errors import MphError


@pytest.mark.parametrize(
    ("header", "rows", "error_pattern"),
    [
        (
            ["text", "label"],
            [[f"t{index}", "rare" if index < 2 else "common"] for index in range(30)],
            "'rare' is in 2",
        ),
        (
            ["text", "label", "group", "split"],
            [["a", "x", 1, "train"], ["b", "y", 1, "test"]],
            "line 3: .*'1'.*splits",
        ),
        (["text", "mood"], [["a", "b"]], "--column label=NAME"),
        (["call", "speaker", "start", "text"], [[1, "a", 0, "b"]], "--column end=NAME"),
        (["text", "sentence", "label"], [["a", "b", "x"]], "--column text=NAME"),
        (["text", "label"], [["a", "x"], ["b", ""]], "line 3: .*label"),
        (["text", "label"], [["a", "x"], ["b", "X"]], "only 'x'"),
    ],
)
def test_invalid_table_fails_before_model_loading(header, rows, error_pattern, tmp_path):
    table_path = save_csv(tmp_path / "t.csv", rows, header)
    with pytest.raises(MphError, match=error_pattern):
        run_mph("probe", tmp_path / "no-model", "--on", table_path, "--out", tmp_path / "p.html")


def test_report_and_state_cache(tiny_model, tmp_path, monkeypatch):
    rng = random.Random(0)
    labels = rng.choices(["yes", "no"], k=100)
    rows = [[f"{' '.join(rng.choices(WORDS, k=4))} {label}", label] for label in labels]
    table_path = save_csv(tmp_path / "last_word.csv", rows, ["text", "label"])
    t5_directory = save_model(tmp_path / "t5", "t5")
    runs_directory = tmp_path / "runs"
    run_mph("run", t5_directory, "--tasks", "mph_rg_synth3_labelled", "--limit", 3, "--out", runs_directory)
    run_mph(
        "run",
        tiny_model,
        "--tasks",
        "mph_ar_synth3,mph_rg_synth3_labelled",
        "--limit",
        5,
        "--out",
        runs_directory,
    )
    arguments = ["probe", tiny_model, t5_directory, "--on", table_path, "--on", "synth3", "--limit", 60]
    arguments += ["--runs", runs_directory, "--out", tmp_path / "p.html", "--model-args", "max_length=2048"]

    output = run_mph(*arguments)
    assert re.search(r"last_word +100\.0 ", output)
    for row_name in ("mph_ar_synth3", "the probe synth3_addressee", "synth3_last_addressee"):
        assert row_name in output
    assert re.search(r"RG synth3 +labelled +3 ", output)
    assert len(list(tmp_path.glob("p-plots/*.svg"))) == 4

    monkeypatch.setattr(torch.nn.Embedding, "forward", lambda *_: pytest.fail("unexpected forward pass"))
    cached_output = run_mph(*arguments)
    assert cached_output.partition("Probes")[2].strip() == output.partition("Probes")[2].strip()
