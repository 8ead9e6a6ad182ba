import numpy as np
import pytest
import torch
from support.families import assert_exact, create_model, score_requests
from support.workloads import generate_suite_requests

from mph_tasks.models.scoring import pass_limits, scorer, workers
from mph_tasks.models.scoring.prefix_tree import PrefixTree
from mph_tasks.models.scoring.requests import Request


@pytest.fixture
def set_thread_count():
    thread_count = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(thread_count)


def generate_shared_prefix_requests(prefix_length=30):
    rng = np.random.default_rng(0)
    prefix = rng.integers(3, 90, prefix_length)
    contexts = [np.concatenate([prefix, rng.integers(3, 90, rng.integers(20, 200))]) for _ in range(60)]
    return [Request(context.astype(np.int32), ((7, 8), (9,))) for context in contexts]


def count_workers(model, requests):
    return workers.partition_tree(model, PrefixTree.from_requests(requests)).worker_count


@pytest.mark.parametrize(("family", "thread_count"), [("llama", 2), ("gpt_oss, sinks", 4)])
def test_workers_are_exact_and_restore_model(family, thread_count, set_thread_count):
    set_thread_count(thread_count)
    model = create_model(family).train()
    requests = generate_shared_prefix_requests()
    assert count_workers(model, requests) == thread_count
    logprobs = score_requests(model, requests, "packed")
    assert model.training
    assert model.config._attn_implementation == "eager"
    assert torch.get_num_threads() == thread_count
    assert score_requests(model, requests, "packed") == logprobs
    set_thread_count(1)
    assert_exact(model.eval(), requests, "packed")
    assert logprobs == pytest.approx(score_requests(model, requests, "packed"), abs=1e-4)


@pytest.mark.parametrize(
    ("thread_count", "expected_count"), [(1, 1), (3, 3), (12, 12), (20, 10), (64, 16), (96, 16)]
)
def test_worker_count_follows_threads(thread_count, expected_count, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: thread_count)
    assert (
        count_workers(create_model("llama"), generate_suite_requests(96, stretch_count=50)) == expected_count
    )


def test_extra_shards_are_exact(set_thread_count, monkeypatch):
    monkeypatch.setattr(workers, "MIN_NODES_PER_SHARD", 512)
    model = create_model("llama")
    requests = generate_shared_prefix_requests(prefix_length=2)
    set_thread_count(1)
    expected = score_requests(model, requests, "packed")
    set_thread_count(2)
    assert len(workers.partition_tree(model, PrefixTree.from_requests(requests)).shards) >= 8
    logprobs = score_requests(model, requests, "packed")
    assert logprobs == pytest.approx(expected, abs=1e-4)
    assert score_requests(model, requests, "packed") == logprobs


@pytest.mark.parametrize("thread_count", [2, 5, 16])
def test_shards_cover_tree_with_little_overhead(thread_count, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: thread_count)
    tree = PrefixTree.from_requests(generate_suite_requests(96))
    _, shards = workers.partition_tree(create_model("llama"), tree)
    assert sorted(node for shard in shards for node in shard) == list(range(len(tree)))
    assert len(shards) >= 4 * thread_count
    assert sum(tree.positions[shard.start] for shard in shards) <= 0.02 * len(tree)


def test_kv_caches_limit_worker_count(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 16)
    requests = generate_suite_requests(96, stretch_count=50)
    # 2 layers, with 2 heads of 8 float32 values each for a key and for a value
    kv_cache_bytes = 256 * max(request.length for request in requests)
    monkeypatch.setattr(pass_limits, "DEFAULT_MEMORY_BUDGET", 4 * kv_cache_bytes)
    assert count_workers(create_model("llama"), requests) == 4


def test_long_shared_prefix_uses_one_worker(set_thread_count):
    set_thread_count(2)
    assert count_workers(create_model("llama"), generate_shared_prefix_requests(prefix_length=3000)) == 1


def test_error_stops_all_workers(set_thread_count):
    set_thread_count(2)
    model = create_model("llama")
    forward_calls = []

    def fail_once(*_):
        forward_calls.append(1)
        if len(forward_calls) == 1:
            raise KeyError("first pass")

    model.register_forward_pre_hook(fail_once)
    with pytest.raises(KeyError, match="first pass"):
        list(scorer.score_requests(model, generate_shared_prefix_requests(), "packed", max_tokens=100))
    assert len(forward_calls) < 30
    assert (model.config._attn_implementation, torch.get_num_threads()) == ("eager", 2)


def test_unknown_module_uses_one_worker(set_thread_count):
    class UnknownActivation(torch.nn.SiLU):
        pass

    set_thread_count(2)
    model = create_model("llama")
    model.model.layers[0].mlp.act_fn = UnknownActivation()
    assert count_workers(model, generate_shared_prefix_requests()) == 1
