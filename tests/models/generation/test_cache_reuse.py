"""Cached results of a model whose weights cannot be hashed only resume an unfinished run."""

from itertools import count

import pytest
from support.built_in import TASKS
from support.endpoints import (
    TASK,
    Completion,
    Endpoint,
    ErrorResponse,
    create_oracle,
    get_accuracies,
    list_statuses,
    read_saved_runs,
    run_endpoint,
)
from support.tiny_models import evaluate_tasks

from mph_tasks.errors import MphError


@pytest.fixture
def changing_model():
    """A `get_response` function that is correct until its `is_correct` is set to false."""

    def format_reply(correct, wrong):
        return correct if oracle.is_correct else wrong

    oracle = create_oracle([TASKS[TASK]], 8, format_reply)
    oracle.is_correct = True
    return oracle


def read_accuracy(directory):
    (run,) = read_saved_runs(directory)
    return run.tasks[TASK].totals["acc"][0]


def test_finished_run_is_reused_only_with_use_cache(changing_model, start_server):
    with start_server(Endpoint, get_response=changing_model, log=(log := [])) as url:
        run_endpoint(url, "--out", "first")
        changing_model.is_correct = False
        cached_output = run_endpoint(url, "--out", "cached", "--use-cache")
        assert len(log) == 8
        fresh_output = run_endpoint(url, "--out", "fresh")
    assert list(map(read_accuracy, ("first", "cached", "fresh"))) == [1, 1, 0]
    assert "Reused 8 of 8 results" in cached_output
    assert "Reused" not in fresh_output
    assert read_saved_runs("cached")[0].model == read_saved_runs("first")[0].model


def test_other_revision_misses_cache(changing_model, start_server):
    with start_server(Endpoint, get_response=changing_model) as url:
        run_endpoint(url, "--out", "first")
        changing_model.is_correct = False
        run_endpoint(url, "--out", "second", "--use-cache", "--model-args", "revision=v2")
    assert (read_saved_runs("second")[0].model.revision, read_accuracy("second")) == ("v2", 0)


@pytest.mark.parametrize(("use_cache", "expected_accuracy"), [(None, 0), ("cache", 1)])
def test_plain_lm_eval_reuses_only_its_use_cache_file(
    use_cache, expected_accuracy, changing_model, open_client
):
    with open_client(changing_model) as lm:
        evaluate_tasks(lm, TASK, use_cache=use_cache)
        changing_model.is_correct = False
        assert get_accuracies(evaluate_tasks(lm, TASK, use_cache=use_cache)) == {TASK: expected_accuracy}


def test_only_the_same_command_resumes(changing_model, start_server):
    request_numbers = count(1)

    def get_response(body):
        return ErrorResponse(402, "no credit") if next(request_numbers) == 6 else changing_model(body)

    with start_server(Endpoint, get_response=get_response) as url:
        with pytest.raises(MphError, match="no credit"):
            run_endpoint(url, "--model-args", "num_concurrent=1")
        assert "Reused" not in run_endpoint(url, limit=3)
        assert "Reused 5 of 8 results" in run_endpoint(url)
        assert "Reused" not in run_endpoint(url)


def test_failure_of_other_model_does_not_block_finish(changing_model, start_server):
    with start_server(Endpoint, get_response=changing_model) as url:
        for directory in ("first", "second"):
            with pytest.raises(MphError, match=r"(?s)retired.*name only those that failed"):
                run_endpoint(url, "--out", directory, models=("chatty", "retired"))
            changing_model.is_correct = False
    assert list(map(read_accuracy, ("first", "second"))) == [1, 0]


def test_outage_with_empty_replies_is_resumable(changing_model, open_client):
    is_down = True

    def get_response(body):
        return (
            Completion(None, usage={"completion_tokens": 0})
            if is_down and len(log) > 2
            else changing_model(body)
        )

    with open_client(get_response, num_concurrent=1, log=(log := [])) as lm:
        with pytest.raises(MphError, match="empty replies"):
            evaluate_tasks(lm, TASK)
        is_down = False
        log.clear()
        assert (get_accuracies(evaluate_tasks(lm, TASK)), len(log)) == ({TASK: 1}, 2)


def test_single_empty_reply_counts_as_empty(open_client):
    def get_response(body):
        return Completion("", usage={"completion_tokens": 0}) if "group chat" in str(body) else "OK"

    with open_client(get_response) as lm:
        assert list_statuses(evaluate_tasks(lm, TASK, limit=1)) == ["empty"]


@pytest.mark.parametrize("failure", [Completion(None, None), Completion("", usage={"completion_tokens": 0})])
def test_empty_reply_from_a_server_failure_is_retried(failure, changing_model, open_client):
    failures = [failure]
    with open_client(lambda body: failures.pop() if failures else changing_model(body)) as lm:
        assert get_accuracies(evaluate_tasks(lm, TASK)) == {TASK: 1}


def test_empty_reply_is_never_cached(changing_model, open_client):
    is_broken = True
    with open_client(lambda body: "" if is_broken else changing_model(body)) as lm:
        assert set(list_statuses(evaluate_tasks(lm, TASK, use_cache="cache"))) == {"empty"}
        is_broken = False
        assert get_accuracies(evaluate_tasks(lm, TASK, use_cache="cache")) == {TASK: 1}
