import json
import math
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from accelerate.hooks import AlignDevicesHook
from lm_eval.models.huggingface import HFLM
from safetensors.torch import load_file
from support.built_in import load_subset_rows
from support.chats import CSV_HEADER, generate_chat, run_mph, save_csv
from support.families import create_model
from support.tiny_models import get_program_path, run_command, save_model
from transformers.models.llama.modeling_llama import LlamaAttention

from mph_tasks.core.question import SKIP_REASONS, TUNED_ON
from mph_tasks.errors import MphError
from mph_tasks.models.scoring import cpu, pass_limits
from mph_tasks.rating import file_formats
from mph_tasks.results.run_files import read_runs
from mph_tasks.tuning.memory import get_max_pass_tokens, is_memory_constrained
from mph_tasks.tuning.passes import DEFAULT_PASS_TOKENS
from mph_tasks.tuning.record import RECORD_FILE, initialize_output_directory

FAST_OPTIONS = [
    *("--protect", "synth3"),
    *("--window", 5),
    *("--batch-size", 2),
    *("--on", "labelled"),
    *("--learning-rate", 0.01),
]


@pytest.fixture
def export_path(tmp_path):
    rows = [[*row, row[0] // 15] for row in generate_chat(149)]
    return save_csv(tmp_path / "chats.csv", rows, [*CSV_HEADER, "channel"])


def load_weights(model_directory):
    tensors = load_file(Path(model_directory) / "model.safetensors")
    return torch.cat([tensors[name].flatten() for name in sorted(tensors)])


def read_record(model_directory):
    return json.loads((model_directory / RECORD_FILE).read_text())


@pytest.mark.parametrize(
    ("family", "context_window", "options", "view"),
    [
        ("blenderbot", 128, ["--no-chat"], "labelled"),
        ("llama", 4096, ["--lora", "--on", "obscured,ar"], "obscured"),
    ],
)
def test_tune_reply_run_and_leaderboard(family, context_window, options, view, export_path, tmp_path):
    base_model = save_model(tmp_path / "base", family, context_window=context_window)
    tuned_model = tmp_path / "tuned"
    protected_rows = load_subset_rows("synth3")
    with export_path.open("a") as file:
        file.write(f'999,2025-01-01 00:00:00,NA,,"{protected_rows[0]["responses"][0]}",1\n')
    output = run_mph(
        "tune", base_model, export_path, "--out", tuned_model, "--steps", 30, *FAST_OPTIONS, *options
    )
    assert re.findall(r"protected subset +(\d+)", output) == ["1"]
    perplexities = {
        stage: float(by_objective[view].split()[0])
        for stage, by_objective in read_record(tuned_model)["held_out"].items()
    }
    assert perplexities["after"] < 0.8 * perplexities["before"]
    assert HFLM(str(tuned_model), device="cpu").backend == ("seq2seq" if family == "blenderbot" else "causal")

    replies_path = tmp_path / "replies.json"
    reply_options = ["--tasks", "mph_rg_synth3_obscured", "--limit", 3, "--max-tokens", 5]
    run_mph("reply", tuned_model, *reply_options, "--out", replies_path)
    replies = file_formats.ReplyFile.read_file(replies_path).replies
    assert [reply.id for reply in replies] == [row["id"] for row in protected_rows[:3]]

    is_ranked = family == "llama"  # only it runs a choice task
    tasks = "mph_rg_synth3_*,mph_ar_synth3" if is_ranked else "mph_rg_synth3_*"
    output = run_mph("run", tuned_model, "--tasks", tasks, "--limit", 3, "--out", tmp_path / "runs")
    assert "Being told who said what" in output
    leaderboard_directory = tmp_path / "leaderboard"
    run_mph("leaderboard", "add", tmp_path / "runs", "--dir", leaderboard_directory)
    run_mph("leaderboard", "build", "--dir", leaderboard_directory)
    page_paths = [next(leaderboard_directory.glob("models/*"))]
    if is_ranked:
        page_paths += [leaderboard_directory / "table.csv", leaderboard_directory / "index.html"]
    assert all("from base on" in path.read_text() for path in page_paths)


def test_resume_after_kill(export_path, tiny_model, tmp_path):
    arguments = ["tune", tiny_model, export_path, "--steps", 30, "--save-every", 5, *FAST_OPTIONS, "--out"]
    uninterrupted_model = tmp_path / "uninterrupted"
    resumed_model = tmp_path / "resumed"
    run_mph(*arguments, uninterrupted_model)
    with subprocess.Popen(
        [get_program_path("mph"), *map(str, arguments), resumed_model], stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and not list(resumed_model.glob("checkpoints/*-[12][05]")):
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert not (resumed_model / "model.safetensors").exists()
    with pytest.raises(MphError, match=r"resumed .* seed"):
        run_mph(*arguments, resumed_model, "--seed", 1)
    logged_step_count = run_mph(*arguments, resumed_model).count("'loss'")
    assert 0 < logged_step_count < 30
    assert torch.equal(load_weights(resumed_model), load_weights(uninterrupted_model))
    assert "'loss'" not in run_mph(*arguments, resumed_model)


def test_non_empty_output_directory(export_path, tiny_model):
    with pytest.raises(MphError, match=rf"{re.escape(tiny_model)} .* --out"):
        run_mph("tune", tiny_model, export_path, *FAST_OPTIONS, "--out", tiny_model)


@pytest.mark.parametrize("content", ['{"seed": ', "[]"])
def test_corrupt_record(content, tmp_path):
    (tmp_path / "model.safetensors").touch()
    (tmp_path / RECORD_FILE).write_text(content)
    with pytest.raises(MphError, match=RECORD_FILE):
        initialize_output_directory(tmp_path, {"seed": 0})


def test_two_processes_under_accelerate(export_path, tiny_model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        free_port = server.getsockname()[1]
    launch_options = ["--multi_gpu", "--num_processes=2", f"--main_process_port={free_port}", "--no_python"]
    arguments = [
        "tune",
        tiny_model,
        export_path,
        "--out",
        tmp_path / "out",
        *FAST_OPTIONS,
        "--on",
        "speak,rg",
    ]
    process = run_command(
        "accelerate",
        "launch",
        *launch_options,
        get_program_path("mph"),
        *arguments,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.count(f"mph run {tmp_path / 'out'}") == 1
    record = read_record(tmp_path / "out")
    assert record["steps"] == math.ceil(record["stretches"] / 4)
    assert "'epoch': '1'" in process.stdout


@pytest.mark.parametrize(("learning_rate", "is_unchanged"), [(0.01, False), (0, True)])
def test_single_step(learning_rate, is_unchanged, export_path, tiny_model, tmp_path):
    options = ["--steps", 1, *FAST_OPTIONS, "--learning-rate", learning_rate]
    run_mph("tune", tiny_model, export_path, *options, "--out", tmp_path / "out")
    assert read_record(tmp_path / "out")["learning_rate"] == learning_rate
    assert torch.equal(load_weights(tmp_path / "out"), load_weights(tiny_model)) == is_unchanged


@pytest.mark.parametrize("options", [[], ["--lora", "--model-args", "dtype=bfloat16"]])
def test_low_memory_recomputes_activations(options, export_path, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(cpu, "NATIVE_DTYPES", {torch.float32})
    original_forward = LlamaAttention.forward
    training_flags = []

    def record_forward(layer, *args, **kwargs):
        training_flags.append(layer.training)
        return original_forward(layer, *args, **kwargs)

    monkeypatch.setattr(LlamaAttention, "forward", record_forward)
    arguments = [
        "tune",
        tiny_model,
        export_path,
        "--steps",
        3,
        *FAST_OPTIONS,
        "--on",
        "ar,rg",
        *options,
        "--out",
    ]
    run_mph(*arguments, tmp_path / "default")
    default_call_count = sum(training_flags)
    training_flags.clear()
    run_mph(*arguments, tmp_path / "low_memory", "--low-memory")
    assert sum(training_flags) == 2 * default_call_count > 0
    assert torch.equal(load_weights(tmp_path / "low_memory"), load_weights(tmp_path / "default"))


@pytest.mark.parametrize(("memory_ratio", "expected"), [(4.0, False), (1.5, True)])
def test_is_memory_constrained(memory_ratio, expected, lm, monkeypatch):
    static_bytes = 4 * sum(weight.nbytes for weight in lm.model.parameters())
    device_properties = SimpleNamespace(total_memory=memory_ratio * static_bytes)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: device_properties)
    assert is_memory_constrained(lm.model, torch.device("cuda")) == expected


def test_pass_tokens_follow_gpu_memory(monkeypatch):
    def get_limit(budget_gib):
        monkeypatch.setattr(pass_limits, "DEFAULT_MEMORY_BUDGET", budget_gib << 30)
        return get_max_pass_tokens(model, max_request_length=1000)

    with torch.device("meta"):
        model = create_model("llama", hidden_size=1024, num_hidden_layers=32, vocab_size=50_000)
    model.get_input_embeddings()._hf_hook = AlignDevicesHook("meta")  # meta weights count as offloaded
    small_limit, medium_limit, large_limit = map(get_limit, (4, 32, 128))
    assert DEFAULT_PASS_TOKENS == small_limit < medium_limit < large_limit == pass_limits.MAX_GPU_TOKENS
    model.activation_checkpointing_enable()
    assert get_limit(32) == large_limit


def test_unsupported_objective(tiny_model, tmp_path):
    unlinked_rows = [[speaker, text] for _, _, speaker, _, text in generate_chat(90)]
    export_path = save_csv(tmp_path / "chat.csv", unlinked_rows, ["speaker", "text"])
    arguments = ["tune", tiny_model, export_path, "--protect", "", "--out", tmp_path / "out"]
    with pytest.raises(MphError, match=r"--on thread\."):
        run_mph(*arguments, "--on", "rs,thread")
    run_mph(*arguments)
    objectives = set(read_record(tmp_path / "out")["on"])
    assert {"rs", "rg"} <= objectives
    assert "thread" not in objectives
    assert "thread" not in (tmp_path / "out" / "config.json").read_text()


@pytest.mark.parametrize("build_first", [True, False])
def test_run_excludes_training_items(build_first, tiny_model, tmp_path):
    def save_channel(file_name, seed):
        rows = [[*row, file_name] for row in generate_chat(150, seed)]
        return save_csv(tmp_path / file_name, rows, [*CSV_HEADER, "channel"])

    seen_path = save_channel("seen.csv", 0)
    unseen_path = save_channel("unseen.csv", 1)
    dataset_directory = tmp_path / "team"
    tuned_model = tmp_path / "tuned"
    build_options = ["--name", "team", "--out", dataset_directory, "--no-balance", "--window", 8]
    commands = [
        ["build", seen_path, unseen_path, *build_options],
        ["tune", tiny_model, seen_path, "--out", tuned_model, *FAST_OPTIONS],
    ]
    for command in commands if build_first else reversed(commands):
        run_mph(*command)
    tasks = "mph_ar_team,mph_speak_team,mph_rs_team5,mph_rg_team5_labelled"
    output = run_mph(
        "run", tuned_model, "--data", dataset_directory, "--tasks", tasks, "--out", tmp_path / "runs"
    )
    assert SKIP_REASONS[TUNED_ON] in output
    (run,) = read_runs([tmp_path / "runs"])
    for _, result, metadata in run.results:
        sources = dict(zip(metadata.ids, metadata.sources, strict=True))
        assert {sources[item_id] for item_id in result.scores.ids} == {"1"}
        assert {sources[item_id] for item_id in result.scores.unasked} == {"0"}
        assert result.totals["unasked"][0] == pytest.approx(len(result.scores.unasked) / result.count)
