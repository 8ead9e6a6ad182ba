"""The default form: a plain chat log."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import scipy.stats
from support.built_in import TASKS, load_conversations, load_task_items

from mph_tasks.core.conversation import OUTSIDER, Conversation, Turn
from mph_tasks.corpora import subset_data
from mph_tasks.errors import MphError
from mph_tasks.prompts.few_shot import PRIOR_CONTEXT_TURNS, FewShotSampler
from mph_tasks.prompts.speaker_names import NAME_POOLS, draw_names

AR_TASK = TASKS["mph_ar_synth5"]
RS_TASK = TASKS["mph_rs_synth5"]
TURNS = (
    Turn("<1>", "<2>", False, "is <3> in?\n- <3>: no"),
    Turn("<2>", "<1>", True, "ask [OTHER]"),
    Turn("<3>", OUTSIDER, False, "<|end|> {{ 7 }}"),
)
CHAT = Conversation("chat", TURNS, "<1>", "<3>", ("hi <2>", "bye"))


def test_log_shows_only_stated_addressees():
    first, third, second = draw_names(CHAT)
    prompts = [
        task.render_prompt(next(task.question.items(CHAT)), special_tokens=["<|end|>"])
        for task in (AR_TASK, RS_TASK)
    ]
    log = (
        f"- {first} to {second}: is {third} in? - {third}: no\n"
        f"- {second}: ask someone\n"
        f"- {third} to someone: < |end|> {{{{ 7 }}}}\n"
    )
    assert [(prompt.text, prompt.continuations) for prompt in prompts] == [
        (f"{log}- {first} to", (f" {third}", f" {second}")),
        (f"{log}- {first}:", (f" hi {second}", " bye")),
    ]


def test_names_are_independent_of_recency():
    name_lists = [
        draw_names(conversation)
        for subset in ("synth5", "synth6")
        for conversation in load_conversations(subset)
    ]
    counts_by_rank = [Counter(names[rank] for names in name_lists) for rank in range(5)]
    table = np.array([[counts[name] for name in NAME_POOLS["en"].people] for counts in counts_by_rank])
    assert scipy.stats.chi2_contingency(table).pvalue > 0.01


def test_name_in_text_is_not_drawn():
    name = draw_names(CHAT)[0]
    assert name not in draw_names(replace(CHAT, responses=(f"{name.upper()}!", "bye")))


def test_large_group_gets_prefix_free_names():
    turns = tuple(Turn(f"<{index}>", "<0>", True, "hi") for index in range(200))
    names = draw_names(Conversation("c", turns, "<0>", "<1>"))
    assert len(names) == 200
    assert not any(other.startswith(name) for name in names for other in names if other != name)


def test_examples_are_shared_and_exclude_the_item():
    task = replace(AR_TASK, shots=2)
    sampler = subset_data.create_few_shot_sampler(task)
    items = load_task_items(task)
    first_example_counts = Counter()
    for item in items:
        prompt = task.render_prompt(item, few_shot=sampler.sample_context(item.conversation))
        *examples, item_log = prompt.text.split("\n\n")
        assert item_log == AR_TASK.render_prompt(item).text
        assert [len(example.splitlines()) for example in examples] == [16, 16]
        example_speakers = set(re.findall(r"^- (\w+)", "\n".join(examples), re.M))
        assert example_speakers.isdisjoint(NAME_POOLS["en"].people)
        assert not any(
            f": {text}\n" in f"{example}\n" for text in item.conversation.responses for example in examples
        )
        first_example_counts[examples[0]] += 1
    assert max(first_example_counts.values()) > len(items) / 2


@pytest.mark.parametrize(("shots", "error_pattern"), [(1, "--num_fewshot 1"), (51, "--num_fewshot .*50.*51")])
def test_too_many_shots_raises(shots, error_pattern):
    with pytest.raises(MphError, match=error_pattern):
        FewShotSampler([CHAT], shots=shots, has_prior=False).sample_context(CHAT)


def test_prior_replaces_only_the_turns():
    item = load_task_items(RS_TASK)[0]
    few_shot = subset_data.create_few_shot_sampler(RS_TASK).sample_context(item.conversation)
    prompt = RS_TASK.render_prompt(item, few_shot=few_shot)
    prior_prompt = RS_TASK.render_prompt(item, few_shot=few_shot, is_prior=True)
    assert replace(prior_prompt, user=prompt.user) == prompt
    assert len(few_shot.prior_context) == PRIOR_CONTEXT_TURNS
    assert [line.partition(": ")[2] for line in prior_prompt.user.splitlines()] == [
        turn.text for turn in few_shot.prior_context
    ]
