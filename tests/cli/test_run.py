import json
import os
import re
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest
from support.tiny_models import get_program_path, run_command, save_model

from mph_tasks.questions import get_question
from mph_tasks.results import run_files

TASKS = "mph_ar_synth4,mph_rs_synth3_conv_concise"


@pytest.fixture
def create_command(tiny_model, tmp_path):
    """A function that returns the arguments and environment of a run with its own cache and output."""

    def create_arguments(name, limit, *options):
        arguments = [
            "run",
            tiny_model,
            "--tasks",
            TASKS,
            "--limit",
            str(limit),
            "--out",
            str(tmp_path / name),
        ]
        return [*arguments, *options], os.environ | {"MPH_CACHE": str(tmp_path / f"{name}-cache")}

    return create_arguments


def read_cache_keys(cache_directory):
    """Return a list of keys for each process."""
    keys = []
    for path in sorted(cache_directory.glob("scores/*.db")):
        with closing(sqlite3.connect(path)) as database, suppress(sqlite3.OperationalError):
            keys.append([key for (key,) in database.execute("select key from results")])
    return keys


def run_to_completion(arguments, env):
    process = run_command("mph", *arguments, env=env)
    assert process.returncode == 0, process.stderr
    return process


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def launch_two_processes(layout, program, arguments, env):
    """Run two processes over gloo on loopback. Return the launchers' exit statuses, and their output."""
    common_arguments = [
        "--master-addr=127.0.0.1",
        f"--master-port={find_free_port()}",
        "--no-python",
        get_program_path(program),
        *arguments,
    ]
    arguments_by_node = {
        "one node": [["--nproc-per-node=2"]],
        "two nodes": [["--nnodes=2", "--nproc-per-node=1", f"--node-rank={rank}"] for rank in range(2)],
    }[layout]
    env = env | {
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    options = {"env": env, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    processes = [
        subprocess.Popen([get_program_path("torchrun"), *node_arguments, *common_arguments], **options)
        for node_arguments in arguments_by_node
    ]
    outputs = [process.communicate(timeout=200)[0] for process in processes]
    return [process.returncode for process in processes], "".join(outputs)


def test_killed_run_resumes(create_command, tmp_path):
    options = ["--model-args", "dtype=float32,token=hf_secret"]
    uninterrupted = run_to_completion(*create_command("uninterrupted", 200, *options))
    assert get_question("ar").description in uninterrupted.stdout

    arguments, env = create_command("killed", 200, *options)
    with subprocess.Popen(
        [get_program_path("mph"), *arguments], env=env, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and sum(map(len, read_cache_keys(tmp_path / "killed-cache"))) < 20:
            time.sleep(0.02)
        process.kill()
    resumed_from = int(re.search(r"Scoring \(.*?(\d+)/400", run_to_completion(arguments, env).stderr)[1])
    assert 20 <= resumed_from < 400

    (expected_path,) = (tmp_path / "uninterrupted").iterdir()
    (resumed_path,) = (tmp_path / "killed").iterdir()
    text = resumed_path.read_text()
    expected_run, resumed_run = run_files.read_runs([expected_path, resumed_path])
    assert resumed_run.tasks.keys() == expected_run.tasks.keys()
    for name, expected in expected_run.tasks.items():
        actual = resumed_run.tasks[name]
        assert (actual.scores.ids, actual.scores.tokens) == (expected.scores.ids, expected.scores.tokens)
        # The remaining prompts share their passes with other prompts than before, which changes the rounding.
        assert actual.scores.logprobs == [pytest.approx(row, abs=1e-4) for row in expected.scores.logprobs]
    assert json.loads(text)["model"]["chat"] is True
    assert not any(secret in text for secret in ("hf_secret", str(tmp_path.parent), "[ALEX]", "wifi"))


@pytest.mark.parametrize("layout", ["one node", "two nodes"])
def test_two_processes_match_one(layout, create_command, tmp_path):
    run_to_completion(*create_command("one", 9))
    statuses, output = launch_two_processes(layout, "mph", *create_command("two", 9))
    assert not any(statuses), output

    keys_by_rank = read_cache_keys(tmp_path / "two-cache")
    assert sorted(map(len, keys_by_rank)) == [8, 10]
    assert sorted(keys_by_rank[0] + keys_by_rank[1]) == sorted(read_cache_keys(tmp_path / "one-cache")[0])
    serial_run, parallel_run = run_files.read_runs([tmp_path / "one", tmp_path / "two"])
    for name, expected in serial_run.tasks.items():
        actual = parallel_run.tasks[name]
        assert (actual.scores.ids, actual.scores.tokens) == (expected.scores.ids, expected.scores.tokens)
        assert actual.scores.logprobs == [pytest.approx(row, abs=1e-4) for row in expected.scores.logprobs]
        assert actual.totals == {
            metric: pytest.approx(pair, abs=1e-5) for metric, pair in expected.totals.items()
        }


def test_lm_eval_rejects_duplicate_ranks(tiny_model):
    arguments = f"--tasks mph_ar_synth3 --model hf --model_args pretrained={tiny_model} --limit 4".split()
    statuses, output = launch_two_processes(
        "two nodes", "lm_eval", arguments, os.environ | {"ACCELERATE_USE_CPU": "true"}
    )
    assert all(statuses)
    assert "`mph run`" in output
    assert "|acc" not in output


def test_model_without_chat_template(tmp_path):
    directory = save_model(tmp_path / "base")
    (tmp_path / "base" / "chat_template.jinja").unlink()
    run_to_completion(
        ["run", directory, "--tasks", "mph_ar_synth3", "--limit", "2", "--out", tmp_path / "out"], None
    )
    (run,) = run_files.read_runs([tmp_path / "out"])
    assert (run.model.name, run.model.chat) == ("base", False)


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("run /no/model --tasks mph_ar_synth3", "/no/model"),
        ("run x --tasks mph_ar_synth7", "mph_ar_synth7"),
        ("run x --tasks mph_ar_synth3 --batch-size 0", "--batch-size"),
        ("run x y --price 1,1", "--price"),
        ("run x --tasks ,", "--tasks"),
        ("show mph_ar_synth3 480", "479"),
        ("report .", "run file"),
        ("leaderboard build", "no run"),
    ],
)
def test_user_error_has_no_traceback(command_line, expected, tmp_path):
    process = run_command("mph", *command_line.split(), cwd=tmp_path)
    assert process.returncode
    assert expected in process.stderr
    assert "Traceback" not in process.stderr
