"""Providers' errors, in the forms that their SDKs, their docs and litellm's source give."""

import time
from email.utils import formatdate

import pytest
from support.built_in import TASKS
from support.endpoints import (
    TASK,
    ErrorResponse,
    create_oracle,
    get_accuracies,
    list_entries,
    list_statuses,
    pick_first_option,
)
from support.tiny_models import evaluate_tasks

from mph_tasks.errors import MphError

LADDER = "mph_said_ladder_short_generative"
INVALID_REQUEST = {"type": "invalid_request_error"}
OPENROUTER_MODERATION = {"code": 403, "metadata": {"reasons": ["harassment"], "flagged_input": "text"}}


def fail_once(failure, get_response):
    failures = [failure]
    return lambda body: failures.pop() if failures else get_response(body)


@pytest.mark.parametrize(
    "failure",
    [
        ErrorResponse(400, "Invalid prompt.", fields={"code": "invalid_prompt"}),
        ErrorResponse(400, "This content was flagged.", fields={"code": "cyber_policy"}),
        ErrorResponse(400, "This content was flagged.", fields={"code": "bio_policy"}),
        ErrorResponse(400, "Output blocked by content filtering policy", fields=INVALID_REQUEST),
        ErrorResponse(400, "Provider returned error", fields={"metadata": {"raw": '{"code": "bio_policy"}'}}),
        {"error": {"message": "Output blocked by content filtering policy"}},
        ErrorResponse(403, "Your input was flagged", fields=OPENROUTER_MODERATION),
        {"error": {"message": "Your input was flagged", **OPENROUTER_MODERATION}},
    ],
)
def test_moderated_prompt_counts_as_refused(failure, open_client):
    with open_client(fail_once(failure, pick_first_option)) as lm:
        assert sorted(list_statuses(evaluate_tasks(lm, TASK))) == ["answered"] * 3 + ["refused"]


@pytest.mark.parametrize(
    "failure",
    [
        ErrorResponse(
            400, "The input token count (9000) exceeds the maximum number of tokens allowed (8192)."
        ),
        ErrorResponse(400, "input length and `max_tokens` exceed context limit: 9000 + 512 > 8192"),
        ErrorResponse(400, "Input is too long for requested model."),
        ErrorResponse(400, "input is too long"),
        ErrorResponse(400, "prompt is too long: 9000 tokens > 8192 maximum"),
        ErrorResponse(400, "This endpoint's maximum context length is 8192 tokens."),
        {"error": {"message": "prompt is too long"}},
        {"error": {"code": 400, "message": "Input is too long for requested model."}},
    ],
)
def test_overlong_ladder_prompt_is_skipped(failure, open_client):
    with open_client(fail_once(failure, pick_first_option)) as lm:
        assert evaluate_tasks(lm, LADDER)["results"][LADDER]["unasked,none"] == 0.25


@pytest.mark.parametrize("status", [403, 429])
def test_other_error_is_neither_moderation_nor_overflow(status, open_client):
    with (
        open_client(lambda _: ErrorResponse(status, "Too many tokens, please wait")) as lm,
        pytest.raises(MphError, match="please wait"),
    ):
        evaluate_tasks(lm, LADDER)


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"code": 402, "message": "the provider is out of credit"}, "choices": None},
        {"choices": [{"finish_reason": "error", "error": {"message": "the provider is out of credit"}}]},
    ],
)
def test_error_in_a_200_response_keeps_its_message(body, open_client):
    with open_client(lambda _: body) as lm, pytest.raises(MphError, match="the provider is out of credit"):
        evaluate_tasks(lm, TASK)


@pytest.mark.parametrize("header", ["Retry-After", "retry-after-ms"])
def test_retry_respects_retry_after(header, open_client):
    """The mock server rejects every request before its deadline, and the client has three attempts."""
    oracle = create_oracle([TASKS[TASK]], 1)
    deadlines = []

    def get_response(body):
        if not deadlines:
            deadlines.append(int(time.time()) + 2)
        if time.time() >= deadlines[0]:
            return oracle(body)
        return ErrorResponse(
            429,
            headers={header: formatdate(deadlines[0], usegmt=True) if header == "Retry-After" else "2000"},
        )

    with open_client(get_response) as lm:
        assert get_accuracies(evaluate_tasks(lm, TASK, limit=1)) == {TASK: 1}


def test_unparsed_reply_gets_one_follow_up(open_client):
    oracle = create_oracle([TASKS[TASK]], 4)

    def get_response(body):
        question, *follow_up_messages = body["messages"]
        return (
            oracle({"messages": [question]})
            if follow_up_messages
            else "<think>Hmm.</think>Whoever asked last."
        )

    with open_client(get_response, log=(log := [])) as lm:
        results = evaluate_tasks(lm, TASK)
    assert (get_accuracies(results), len(log)) == ({TASK: 1}, 8)
    assert {(entry["followed_up"], entry["tokens_out"]) for entry in list_entries(results)} == {(True, 6)}
    question, reply, follow_up = (message["content"] for message in log[-1]["messages"])
    assert reply == "Whoever asked last."
    # The candidates' own order is by recency, which would be a shortcut.
    assert follow_up.rpartition(": ")[2] == question.rpartition(": ")[2]


def test_unparsed_follow_up_is_wrong(open_client):
    with open_client(lambda _: "Whoever asked last.", log=(log := [])) as lm:
        assert list_statuses(evaluate_tasks(lm, TASK)) == ["unparsed"] * 4
    assert len(log) == 8
