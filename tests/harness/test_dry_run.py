"""--dry-run estimates a large run from a sample of its chats."""

import re

import pytest
import torch
from support.chats import run_mph

from mph_tasks.core.prompt import Prompt
from mph_tasks.harness import chat_sample
from mph_tasks.harness.chat_sample import Chat, load_chats, sample_chats
from mph_tasks.harness.dry_run import estimate_input_size
from mph_tasks.harness.run_config import RunConfig
from mph_tasks.models import cost_estimator
from mph_tasks.registry import parse_task_selection
from mph_tasks.task import Task

ENDPOINT_OPTIONS = ("--base-url", "http://localhost:8080/v1")  # --dry-run sends no request
TASK_SELECTION = "mph_ar_synth4,mph_rs_synth4"


def run_dry_run(model, *options, limit=150):
    return run_mph("run", model, "--tasks", TASK_SELECTION, "--limit", limit, "--dry-run", *options)


def parse_input_tokens(output):
    return int(re.search(r"([\d,]+) tokens to read", output)[1].replace(",", ""))


def create_config(selection, limit):
    return RunConfig(
        tasks=parse_task_selection(selection),
        backend="hf",
        base_url=None,
        api_key_env=None,
        batch_size="auto",
        use_chat_template=None,
        limit=limit,
        num_fewshot=0,
        gen_kwargs={},
        system_instruction=None,
        use_cache=False,
    )


def count_characters(texts):
    return list(map(len, texts))


@pytest.fixture(autouse=True)
def constant_matmul_rate(monkeypatch):
    monkeypatch.setattr(cost_estimator, "measure_matmul_rate", lambda dtype: 1e9)


@pytest.fixture
def reduce_sample_size(monkeypatch):
    return lambda: monkeypatch.setattr(chat_sample, "SAMPLE_PROMPT_COUNT", 60)


@pytest.mark.parametrize(
    "options",
    [(), ("--system-instruction", "Read the chat. " * 200), ENDPOINT_OPTIONS],
    ids=["local", "long_prefix", "endpoint"],
)
def test_sampled_estimate_is_close_to_exhaustive_count(tiny_model, reduce_sample_size, options):
    exhaustive_output = run_dry_run(tiny_model, *options)
    assert "sample" not in exhaustive_output
    reduce_sample_size()
    output = run_dry_run(tiny_model, *options)
    assert output == run_dry_run(tiny_model, *options)
    assert output.splitlines()[0] == exhaustive_output.splitlines()[0]  # the prompt count
    assert re.search(r"from a sample of \d\d of the 150 chats", output)
    assert parse_input_tokens(output) == pytest.approx(parse_input_tokens(exhaustive_output), rel=0.1)


def test_large_run_renders_only_the_sample(release, monkeypatch):
    render_prompt = Task.render_prompt
    rendered_tasks = []

    def record_render(task, *arguments):
        rendered_tasks.append(task)
        assert len(rendered_tasks) < 3000
        return render_prompt(task, *arguments)

    monkeypatch.setattr(Task, "render_prompt", record_render)
    output = run_mph("run", "model", "--backend", "local-completions", "--tasks", "mph_paper", "--dry-run")
    assert "132 tasks, 89,265 prompts" in output


def test_time_and_cost_are_marked_as_sampled(tiny_model, reduce_sample_size):
    reduce_sample_size()
    output = run_dry_run(tiny_model, "--price", "1,1")
    assert "on this machine, from that sample." in output
    assert "at that price, from that sample." in output


def test_cost_bound_is_never_sampled(reduce_sample_size):
    options = (*ENDPOINT_OPTIONS, "--price", "1000,0")
    exhaustive_output = run_dry_run("model", *options)
    assert "At most" in exhaustive_output
    reduce_sample_size()
    assert run_dry_run("model", *options) == exhaustive_output


def test_prefix_that_chats_share_is_not_scaled():
    def create_prompts(log):
        return [Prompt("system", log, answer, ("",)) for answer in ("x", "y")]

    prompts_by_chat = {Chat(): create_prompts(log) for log in ("aaaa", "bbbb", "cccc")}
    input_size = estimate_input_size(
        prompts_by_chat, dict.fromkeys(prompts_by_chat, 10), count_characters, shares_prefixes=True
    )
    assert input_size.token_count == len("system\n\n") + 30 * len("aaaa\n\nxy")


def test_prompt_count_matches_rendered_prompts(release):
    """The tasks have priors, candidate prefixes, name rotations, and generative variants."""
    config = create_config("mph_standard,mph_standard_generative,mph_*_ubuntu4*renamed*", limit=3)
    assert any(task.form.rotates_names for task in config.tasks)
    for chats in load_chats(config):
        for chat in chats:
            assert chat.prompt_count == len(list(chat.iter_prompts(None)))


def test_outlier_chat_represents_only_itself(reduce_sample_size):
    reduce_sample_size()
    outlier = Chat(prompt_count=5000)
    chats = [outlier, *(Chat(prompt_count=2) for _ in range(900))]
    weights_by_chat = sample_chats([chats], shares_prefixes=True)
    assert weights_by_chat[outlier] == 1
    assert sum(weights_by_chat.values()) == pytest.approx(len(chats))


@pytest.mark.parametrize(("device", "efficiency"), [(None, 0.8), (torch.device("cuda"), 0.55)])
def test_time_counts_attention_at_device_efficiency(tiny_model, lm, monkeypatch, device, efficiency):
    estimator = cost_estimator.CostEstimator(str(tiny_model), "")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: device)
    config = lm.model.config
    linear_flops = 2 * lm.model.base_model.num_parameters(exclude_embeddings=True)
    attention_flops = 4 * config.num_hidden_layers * config.hidden_size * 500
    expected_seconds = 1000 * (linear_flops + attention_flops) / (efficiency * 1e9)
    assert estimator.estimate_seconds(1000, 0, mean_position=500) == pytest.approx(expected_seconds)
