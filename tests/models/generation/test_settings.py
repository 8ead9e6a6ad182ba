"""Every setting is sent and recorded, or rejected. A default that the server rejects is dropped."""

import json
from pathlib import Path

import pytest
from lm_eval.models.huggingface import HFLM
from support.built_in import TASKS
from support.chats import run_mph
from support.endpoints import (
    TASK,
    Completion,
    Endpoint,
    ErrorResponse,
    create_oracle,
    get_accuracies,
    list_entries,
    pick_first_option,
    read_saved_runs,
    run_endpoint,
)
from support.tiny_models import evaluate_tasks, run_command

from mph_tasks.errors import MphError


def reject_like_openai_reasoning_model(body):
    """The parameters that openai-python's `completion_create_params.py` documents as rejected."""
    for name in ("max_tokens", "stop"):
        if name in body:
            text = f"Unsupported parameter: '{name}' is not supported with this model."
            text += " Use 'max_completion_tokens' instead." if name == "max_tokens" else ""
            return ErrorResponse(400, text, fields={"param": name, "code": "unsupported_parameter"})
    if body.get("temperature", 1) != 1:
        text = "Unsupported value: 'temperature' does not support 0 with this model."
        return ErrorResponse(400, text, fields={"param": "temperature", "code": "unsupported_value"})


def reject_like_claude(body):
    """As litellm's `llms/anthropic/common_utils.py` documents it."""
    if body.get("temperature", 1) != 1:
        return ErrorResponse(
            400, "`temperature` is deprecated for this model.", fields={"type": "invalid_request_error"}
        )


def reject_like_gemini(body):
    if "seed" in body:
        return ErrorResponse(400, 'Invalid JSON payload received. Unknown name "seed": Cannot find field.')


def get_parameters(body):
    return {name: value for name, value in body.items() if name not in ("model", "messages")}


@pytest.mark.parametrize(
    ("backend", "validate", "expected_settings"),
    [
        (
            "local-chat-completions",
            reject_like_openai_reasoning_model,
            ("max_completion_tokens=512", "seed=1234"),
        ),
        (
            "openai-chat-completions",
            reject_like_openai_reasoning_model,
            ("max_completion_tokens=512", "seed=1234"),
        ),
        ("anthropic-chat", reject_like_claude, ("max_tokens=512",)),
        ("local-chat-completions", reject_like_gemini, ("max_tokens=512", "temperature=0")),
    ],
)
def test_rejected_default_is_dropped_or_renamed(backend, validate, expected_settings, start_server):
    with start_server(
        Endpoint, get_response=create_oracle([TASKS[TASK]], 8), validate=validate, log=(log := [])
    ) as url:
        run_endpoint(url, "--backend", backend)
    (run,) = read_saved_runs()
    assert (run.tasks[TASK].totals["acc"][0], run.model.settings) == (1, expected_settings)
    assert {f"{name}={value}" for name, value in get_parameters(log[-1]).items()} == set(expected_settings)
    assert len(log) <= 8 + 2


def test_rejected_user_setting_stops_the_run(start_server):
    with (
        start_server(Endpoint, get_response=pick_first_option, validate=reject_like_claude) as url,
        pytest.raises(MphError, match="`temperature` is deprecated"),
    ):
        run_endpoint(url, "--backend", "anthropic-chat", "--gen-kwargs", "temperature=0.5")


@pytest.mark.parametrize(
    "message", ["max_tokens is too large", "The request exceeds the model limit of 4096"]
)
def test_rejected_token_limit_is_halved(message, open_client):
    oracle = create_oracle([TASKS[TASK]], 4)

    def get_response(body):
        if body["max_tokens"] > 4096:
            return ErrorResponse(400, message)
        return oracle(body) if body["max_tokens"] > 512 else Completion("First, who spoke?", "length")

    with open_client(get_response) as lm:
        assert get_accuracies(evaluate_tasks(lm, TASK)) == {TASK: 1}


def test_unrelated_error_at_raised_limit_is_reported(open_client):
    def get_response(body):
        return (
            ErrorResponse(400, "Your credit balance is too low")
            if body["max_tokens"] > 512
            else Completion("First,", "length")
        )

    with open_client(get_response) as lm, pytest.raises(MphError, match="credit balance"):
        evaluate_tasks(lm, TASK)


def test_model_name_does_not_change_the_temperature(open_client):
    with open_client(pick_first_option, "openai-chat-completions", "qwen2.5-7b", log=(log := [])) as lm:
        evaluate_tasks(lm, TASK)
    assert {body["temperature"] for body in log} == {0}


def test_gen_kwargs_and_system_instruction_are_sent_and_recorded(start_server):
    with start_server(Endpoint, get_response=pick_first_option, log=(log := [])) as url:
        run_endpoint(
            url,
            *("--gen-kwargs", "temperature=0.7, reasoning_effort=low,max_gen_toks=64,seed=None"),
            *("--gen-kwargs", '{"until": ["END"]}'),
            *("--system-instruction", "Be brief."),
        )
    expected = {"max_tokens": 64, "reasoning_effort": "low", "stop": ["END"], "temperature": 0.7}
    assert list(map(get_parameters, log)) == [expected] * 8
    assert log[0]["messages"][0] == {"role": "system", "content": "Be brief."}
    (run,) = read_saved_runs()
    assert run.model.settings == ("max_tokens=64", "reasoning_effort=low", 'stop=["END"]', "temperature=0.7")
    assert run.model.instruction


def test_plain_lm_eval_sends_gen_kwargs_and_rejects_ignored_arguments(start_server):
    with start_server(Endpoint, get_response=pick_first_option, log=(log := [])) as url:
        command = f"--tasks {TASK} --model local-chat-completions --limit 2 --log_samples --output_path runs"
        command += f" --model_args model=chatty,base_url={url}/v1/chat/completions"
        rejected = run_command("lm_eval", *f"{command},temperature=0.7".split())
        assert not log
        accepted = run_command("lm_eval", *command.split(), "--gen_kwargs", "temperature=0.7")
    assert "temperature= would be ignored" in rejected.stderr
    assert [body["temperature"] for body in log] == [0.7] * 2, accepted.stderr
    (run,) = read_saved_runs()
    assert ("temperature=0.7" in run.model.settings, run.model.address) == (True, url.removeprefix("http://"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model-args", "temperature=0.7"], "temperature= would be ignored.*--gen-kwargs"),
        (["--model-args", "reasoning_effort=low"], "reasoning_effort= would be ignored.*--gen-kwargs"),
        (["--model-args", "system_instruction=hi"], "--system-instruction"),
        (["--model-args", "api_key=secret-value"], "--api-key-env"),
        (["--model-args", "max_length=4096"], "set on its server"),
        (["--gen-kwargs", "n=2"], "cannot set 'n'"),
        (["--gen-kwargs", "max_tokens=many"], "one positive integer"),
        (["--gen-kwargs", "max_tokens=9", "--model-args", "max_gen_toks=8"], "one positive integer"),
        (["--gen-kwargs", "temperature"], "Cannot parse --gen-kwargs"),
    ],
)
def test_unusable_setting_is_rejected_before_any_request(options, message, start_server):
    with (
        start_server(Endpoint, get_response=pick_first_option, log=(log := [])) as url,
        pytest.raises(MphError, match=message) as error,
    ):
        run_endpoint(url, *options)
    assert not log
    assert "secret-value" not in str(error.value)


def test_local_model_samples_with_gen_kwargs(tiny_model):
    def generate_replies(**gen_kwargs):
        results = evaluate_tasks(
            HFLM(tiny_model, device="cpu"), TASK, gen_kwargs={"max_gen_toks": 5, **gen_kwargs}
        )
        replies = [entry["reply"] for entry in list_entries(results)]
        return replies, results["configs"][TASK]["metadata"]["settings"]

    greedy_replies, greedy_settings = generate_replies()
    sampled_replies, sampled_settings = generate_replies(temperature=5.0)
    assert greedy_replies != sampled_replies
    assert (greedy_settings, sampled_settings) == (["max_gen_toks=5"], ["max_gen_toks=5", "temperature=5"])
    with pytest.raises(MphError, match="reasoning_effort"):
        generate_replies(reasoning_effort="low")


def test_local_model_rejects_ignored_settings(tiny_model):
    with pytest.raises(MphError, match="applies to generative tasks"):
        run_mph("run", tiny_model, "--tasks", "mph_ar_synth4", "--gen-kwargs", "temperature=1")
    with pytest.raises(MphError, match="temperature"):
        run_mph("run", tiny_model, "--tasks", TASK, "--limit", 1, "--model-args", "temperature=1")


@pytest.mark.parametrize("options", [[], ["--api-key-env", "OPENAI_API_KEY"]])
def test_azure_is_a_chat_backend(options, start_server, monkeypatch):
    if options:
        monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    with start_server(Endpoint, get_response=create_oracle([TASKS[TASK]], 8)) as url:
        command = f"run chatty --backend azure-openai-chat-completions --base-url {url} --tasks mph_ar_synth4"
        run_mph(*command.split(), "--limit", 8, *options)
    assert read_saved_runs()[0].tasks[TASK].totals["acc"][0] == 1


def test_litellm_backend_adapts_to_the_server(start_server, monkeypatch):
    with start_server(
        Endpoint, get_response=create_oracle([TASKS[TASK]], 4), validate=reject_like_gemini
    ) as url:
        monkeypatch.setenv("OPENAI_API_BASE", f"{url}/v1")
        run_mph("run", "openai/chatty", "--backend", "litellm", "--tasks", TASK, "--limit", 4)
    content = json.loads(next(Path("runs").iterdir()).read_text())
    assert content["tasks"][TASK]["totals"]["acc"][0] == 1
    assert content["model"]["address"].startswith(url.removeprefix("http://"))
    assert content["model"]["settings"] == ["max_tokens=512", "temperature=0"]
