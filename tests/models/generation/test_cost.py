import re

import pytest
from support.endpoints import TASK, Completion, Endpoint, pick_first_option, read_saved_runs, run_endpoint

from mph_tasks.errors import MphError


def find_amount(prefix, output):
    return float(re.search(rf"{prefix} ([\d,]*\.?\d+)", output)[1].replace(",", ""))


def respond_at_max_cost(body):
    """Use every token that is allowed, and give no answer, so that a follow-up is needed."""
    limit = body["max_tokens"]
    text = " ".join(map(str, range(limit // 2)))
    return Completion(text, "length" if limit < 8192 else "stop", usage={"completion_tokens": limit})


def test_dry_run_bounds_the_most_expensive_run(start_server):
    with start_server(Endpoint, get_response=respond_at_max_cost) as url:
        upper_bound = find_amount("At most", run_endpoint(url, "--price", "1,10", "--dry-run"))
        spent = find_amount("This command spent", run_endpoint(url, "--price", "1,10"))
    assert upper_bound / 2 < spent <= upper_bound


def test_reasoning_tokens_are_read_from_total_tokens(start_server):
    usage = {"prompt_tokens": 400, "completion_tokens": 3, "total_tokens": 700}
    with start_server(
        Endpoint, get_response=lambda body: Completion(pick_first_option(body), usage=usage)
    ) as url:
        output = run_endpoint(url, "--price", "1000,2000")
    assert read_saved_runs()[0].tasks[TASK].scores.usage.tokens_out == [300] * 8
    assert find_amount("replies cost", output) == 8 * (0.4 + 0.6)


def test_max_cost_is_never_exceeded_and_the_run_resumes(start_server):
    """Each reply costs 0.5, and is allowed 0.512. The constant input count limits the probes to two."""

    def get_response(body):
        return Completion(pick_first_option(body), usage={"completion_tokens": 500})

    options = ["--price", "0,1000", "--max-cost", 2.9]
    with start_server(
        Endpoint, get_response=get_response, log=(log := []), delay=0.02, truncate=lambda _: 10
    ) as url:
        with pytest.raises(MphError, match=r"(?s)Stopped at --max-cost 2\.9: 2\.5\d is spent.*resumes"):
            run_endpoint(url, *options)
        assert len(log) == 5
        output = run_endpoint(url, *options)
    assert len(log) == 8
    assert find_amount("This command spent", output) == pytest.approx(1.5, abs=0.02)
    assert find_amount("replies cost", output) == 4


def test_reply_without_token_counts_is_charged_its_upper_bound(start_server):
    def get_response(body):
        return Completion(pick_first_option(body), usage={"prompt_tokens": None, "completion_tokens": None})

    with start_server(Endpoint, get_response=get_response) as url:
        output = run_endpoint(url, "--price", "0,1000")
    assert find_amount("spent at most", output) == pytest.approx(8 * 0.512, abs=0.01)


@pytest.mark.parametrize("options", [["--max-cost", 1], ["--max-cost", 0, "--price", "1,1"]])
def test_max_cost_needs_a_price_and_a_positive_amount(options, start_server):
    with (
        start_server(Endpoint, get_response=pick_first_option) as url,
        pytest.raises(MphError, match="--max-cost takes"),
    ):
        run_endpoint(url, *options)


def test_max_cost_adapts_to_reasoning_beyond_the_token_limit(start_server):
    """Each reply costs 3, although its limit of 512 tokens would cost 0.512."""

    def get_response(body):
        return Completion(pick_first_option(body), usage={"completion_tokens": 3000})

    with (
        start_server(Endpoint, get_response=get_response, log=(log := [])) as url,
        pytest.raises(MphError, match="Stopped at"),
    ):
        run_endpoint(url, "--price", "0,1000", "--max-cost", 10)
    assert len(log) == 3


def test_processed_failed_request_is_charged(start_server):
    with (
        start_server(Endpoint, get_response=lambda _: Completion("", "error"), log=(log := [])) as url,
        pytest.raises(MphError, match="Stopped at"),
    ):
        run_endpoint(url, "--price", "0,1000", "--max-cost", 1.2)
    assert len(log) == 2
