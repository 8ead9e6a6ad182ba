"""The generative tasks, through lm-eval's models and mock servers on loopback."""

import json
import os
import signal
import socket
import subprocess
import time
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from lm_eval.api.registry import get_model
from support.built_in import TASKS, compare_models, load_task_items, merge_model_runs
from support.chats import run_mph
from support.endpoints import (
    KEY,
    TASK,
    Completion,
    Endpoint,
    ErrorResponse,
    create_oracle,
    get_accuracies,
    list_entries,
    list_statuses,
    pick_first_option,
)
from support.tiny_models import evaluate_tasks, get_program_path, run_command

from mph_tasks.errors import MphError
from mph_tasks.leaderboard import site
from mph_tasks.leaderboard.submission import submit_runs
from mph_tasks.prompts.chat_prompt import HISTORY_FORMATS
from mph_tasks.results import run_files

STANDARD_TASKS = [task for task in TASKS.values() if "mph_standard_generative" in task.tags]
REPLY_FORMATS = [
    lambda correct, wrong: correct,
    lambda correct, wrong: f"{correct.lower()}.",
    lambda correct, wrong: f"**{correct.upper()}**",
    lambda correct, wrong: f"<think>\nIt may be {wrong}. The answer is {wrong}?\n</think>\n\n{correct}",
    lambda correct, wrong: f"One might say {wrong}, at first sight.\n\n### Answer\n`{correct}`",
    lambda correct, wrong: f"Consider {wrong}: that does not fit. So the answer is **{correct}**.",
    lambda correct, wrong: f"I weighed {wrong} against the rest. Therefore, {correct}.",
]


@pytest.mark.parametrize("format_reply", REPLY_FORMATS)
def test_oracle_scores_100_in_every_reply_format(format_reply, open_client):
    with open_client(create_oracle(STANDARD_TASKS, 3, format_reply)) as lm:
        results = evaluate_tasks(lm, "mph_standard_generative", limit=3)
    assert set(get_accuracies(results).values()) == {1}
    assert results["groups"]["mph_standard_generative"]["overall,none"] == pytest.approx(1)


@pytest.mark.parametrize("cli_name", ["local-chat-completions", "openai-chat-completions", "anthropic-chat"])
def test_backends_support_every_history_format(cli_name, open_client):
    tasks = [TASKS[f"mph_speak_channels_generative_{history}"] for history in HISTORY_FORMATS]
    with open_client(create_oracle(tasks, 4), cli_name) as lm:
        results = evaluate_tasks(lm, ",".join(task.name for task in tasks), apply_chat_template=True)
    assert set(get_accuracies(results).values()) == {1}
    assert all(entry["tokens_out"] == 3 for entry in list_entries(results))


def test_first_option_scores_at_chance():
    for task in STANDARD_TASKS:
        items = load_task_items(task)[:300]
        prompts = [task.render_prompt(item) for item in items]
        is_correct = [
            pick_first_option({"messages": prompt.chat_messages}) == prompt.answers[item.gold]
            for prompt, item in zip(prompts, items, strict=True)
        ]
        assert np.mean(is_correct) == pytest.approx(
            np.mean([item.chance for item in items]), abs=1.5 / len(items) ** 0.5
        )


@pytest.mark.parametrize("cli_name", ["local-chat-completions", "anthropic-chat"])
def test_reply_without_answer_has_status(cli_name, open_client):
    refusal = Completion("", "refusal") if cli_name == "anthropic-chat" else Completion(None, refusal="No.")
    responses = iter(
        [
            refusal,
            Completion("It is, " * 40, "length"),
            "",
            "Who knows",
            ErrorResponse(400, fields={"code": "content_filter"}),
            "Still no idea",
        ]
    )
    with open_client(lambda _: next(responses), cli_name, num_concurrent=1) as lm:
        results = evaluate_tasks(lm, TASK, limit=5)
    assert sorted(list_statuses(results)) == ["cut_off", "empty", "refused", "refused", "unparsed"]
    assert [results["results"][TASK][f"{metric},none"] for metric in ("acc", "unparsed")] == [0, 1]


def test_cut_off_reply_gets_higher_limit(open_client):
    oracle = create_oracle([TASKS[TASK]], 6)

    def get_response(body):
        if body["max_tokens"] > 4096:
            return ErrorResponse(400, "This model's maximum context length is 6000 tokens.")
        return oracle(body) if body["max_tokens"] > 2000 else Completion("First, who spoke?", "length")

    with open_client(get_response, log=(log := [])) as lm:
        results = evaluate_tasks(lm, TASK, limit=6)
    assert get_accuracies(results) == {TASK: 1}
    assert [body["max_tokens"] for body in log].count(512) == 1
    assert sorted(entry["tokens_out"] for entry in list_entries(results)) == [3, 3, 3, 3, 3, 6]


@pytest.mark.parametrize(
    "failure",
    [
        ErrorResponse(429, headers={"Retry-After": "0.05"}),
        ErrorResponse(500),
        ErrorResponse(502, "<link rel=alternate>"),
        ErrorResponse(529),
        "timeout",
        ErrorResponse(200),
    ],
)
def test_transient_failure_is_retried(failure, open_client):
    oracle = create_oracle([TASKS[TASK]], 6)
    request_indices = count()

    def get_response(body):
        if next(request_indices) != 3:
            return oracle(body)
        if failure == "timeout":
            time.sleep(1.3)
            return "nobody"
        return failure

    with open_client(get_response, num_concurrent=1, timeout=1) as lm:
        assert get_accuracies(evaluate_tasks(lm, TASK, limit=6)) == {TASK: 1}


def test_persistent_failure_is_resumable(open_client):
    oracle = create_oracle([TASKS[TASK]], 40)
    reply_counts = Counter()
    is_down = True

    def get_response(body):
        if is_down and reply_counts.total() >= 15:
            return ErrorResponse(503, "overloaded")
        reply_counts[json.dumps(body["messages"])] += 1
        return oracle(body)

    with open_client(get_response, delay=0.02) as lm:
        with pytest.raises(MphError, match=r"(?s)chatty gave no answer: HTTP 503.*overloaded.*resumes"):
            evaluate_tasks(lm, TASK, limit=40)
        is_down = False
        assert get_accuracies(evaluate_tasks(lm, TASK, limit=40))[TASK] == 1
    assert list(reply_counts.values()) == [1] * 40


@pytest.mark.parametrize(
    ("key", "model", "message"),
    [("sk-wrong-wrong", "chatty", "Check the key"), (KEY, "other", "model's name")],
)
def test_invalid_key_or_model_fails_at_first_request(key, model, message, open_client, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with (
        open_client(pick_first_option, model=model, log=(log := [])) as lm,
        pytest.raises(MphError, match=message) as error,
    ):
        evaluate_tasks(lm, TASK, limit=20)
    assert len(log) == 1
    assert key not in str(error.value) + caplog.text


def test_unreachable_server_fails_immediately():
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        with pytest.raises(MphError, match=r"gave no answer.*refused"):
            run_mph(
                "run",
                "chatty",
                "--base-url",
                f"http://127.0.0.1:{closed_socket.getsockname()[1]}",
                "--tasks",
                TASK,
            )


def test_alternation_error_joins_messages(open_client):
    def get_response(body):
        return (
            pick_first_option(body)
            if len(body["messages"]) == 1
            else ErrorResponse(500, "roles must alternate")
        )

    with open_client(get_response, log=(log := [])) as lm:
        results = evaluate_tasks(lm, f"{TASK}_name")
    assert all(entry["joined"] for entry in list_entries(results))
    assert len(log) == 5
    assert log[1]["messages"][0]["content"].count(": @") == 15


def test_context_overflow_is_skipped_only_in_ladder(open_client):
    def get_response(body):
        return (
            ErrorResponse(400, "exceeds the available context size")
            if len(str(body)) > 1200
            else pick_first_option(body)
        )

    with open_client(get_response) as lm:
        results = evaluate_tasks(lm, "mph_said_ladder_short_generative", limit=30)
        assert 0 < results["results"]["mph_said_ladder_short_generative"]["unasked,none"] < 1
        with pytest.raises(MphError, match="does not fit the model's window"):
            evaluate_tasks(lm, "mph_ar_channels_generative")


def test_plain_lm_eval_suggests_and_runs_generative_variant(start_server):
    with start_server(Endpoint, get_response=create_oracle([TASKS[TASK]], 3)) as url:
        arguments = {"model": "chatty", "base_url": f"{url}/v1/chat/completions"}
        with pytest.raises(MphError, match=f"--tasks {TASK};"):
            evaluate_tasks(get_model("local-chat-completions")(**arguments), "mph_ar_synth4")
        command = f"--tasks {TASK} --model local-chat-completions --apply_chat_template"
        command += " --limit 3 --log_samples --output_path out"
        result = run_command(
            "lm_eval", *command.split(), "--model_args", f"model=chatty,base_url={arguments['base_url']}"
        )
    assert "|unparsed" in result.stdout, result.stderr
    (run,) = run_files.read_runs([Path("out")])
    assert (run.tasks[TASK].totals["acc"][0], run.model.chat) == (1, True)


def test_killed_run_resumes_without_storing_key(start_server, tmp_path):
    environment = os.environ | {"MPH_CACHE": str(tmp_path / "cache")}
    with start_server(
        Endpoint, get_response=lambda body: f"{KEY}\n{pick_first_option(body)}", log=(log := []), delay=0.05
    ) as url:
        command = f"run chatty --base-url {url}/v1 --tasks mph_ar_synth4 --limit 60".split()
        command += ["--model-args", "num_concurrent=2"]
        with subprocess.Popen([get_program_path("mph"), *command], env=environment) as process:
            while len(log) < 20 and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(signal.SIGKILL)
        result = run_command("mph", *command, env=environment)
    assert "synth4_generative" in result.stdout, result.stderr
    assert 60 <= len(log) <= 64  # including the requests that were in flight
    run_mph("report", "runs")
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize("reads_names", [True, False])
def test_report_compares_history_formats_and_cost(reads_names, start_server):
    oracle = create_oracle([TASKS[f"{TASK}_{history}"] for history in HISTORY_FORMATS], 40)

    def get_response(body):
        return (
            oracle(body) if reads_names or "name" not in body["messages"][-2:][0] else pick_first_option(body)
        )

    with start_server(Endpoint, get_response=get_response, reads_names=reads_names) as url:
        output = run_mph(
            "run", "chatty", "--base-url", url, "--tasks", f"{TASK}_*", "--limit", 40, "--price", "2,1000"
        )
    output = " ".join(output.split())
    assert (
        "the format does not matter" if reads_names else "Use transcript or prefix or xml, not name."
    ) in output
    assert ("seems not to get the name field" in output) != reads_names
    (run,) = run_files.read_runs([Path("runs")])
    tokens_in = np.mean(run.tasks[f"{TASK}_xml"].scores.usage.tokens_in)
    assert f" {(2 * tokens_in + 1000 * 3) / 1000:.3g} " in output


def test_dry_run_estimates_without_requests(start_server):
    with start_server(Endpoint, get_response=pick_first_option, log=(log := [])) as url:
        command = [
            "run",
            "chatty",
            "--base-url",
            url,
            "--tasks",
            "mph_??_synth4",
            "--limit",
            20,
            "--price",
            "1,1",
        ]
        output = run_mph(*command, "--dry-run")
        assert not log
        assert not Path("runs").exists()
        run_mph(*command)
    assert f"2 tasks, {len(log)} prompts" in output
    (run,) = run_files.read_runs([Path("runs")])
    estimate = int(output.partition("About ")[2].split()[0].replace(",", ""))
    assert estimate == pytest.approx(
        sum(sum(record.scores.usage.tokens_in) for record in run.tasks.values()), rel=0.3
    )


def test_protocols_are_reported_separately(start_server, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr("mph_tasks.models.generation.options.DEFAULT_TOKEN_LIMITS", (4,))
    with start_server(Endpoint, get_response=create_oracle([TASKS["mph_ar_synth3_generative"]])) as url:
        run_mph("run", "chatty", "--base-url", url, "--tasks", "mph_ar_synth3", "--out", "hosted")
    run_mph(
        "run", tiny_model, "--tasks", "mph_ar_synth3,mph_ar_synth3_generative", "--limit", 2, "--out", "local"
    )
    hosted_model, local_model = (
        merge_model_runs(*run_files.read_runs([Path(name)])) for name in ("hosted", "local")
    )
    (difference,) = (
        section
        for section in compare_models(hosted_model, local_model).sections
        if section.title == "The difference"
    )
    assert [row[0] for row in difference.tables[0].rows] == ["AR generative synth3"]
    submit_runs([Path("hosted")], tmp_path / "board")
    site.build_leaderboard(tmp_path / "board")
    table = (tmp_path / "board" / "table.md").read_text()
    assert "## mph_ar_synth3_generative\n" in table
    assert "## mph_ar_synth3\n" not in table
