"""The generative tasks' messages, and local models that answer them."""

import json
import re
import xml.etree.ElementTree as ET
from dataclasses import replace

import pytest
import torch
from lm_eval.models.huggingface import HFLM
from support.built_in import TASKS, load_task_items
from support.chats import run_mph
from support.tiny_models import CHAT_TEMPLATE, evaluate_tasks, list_samples

from mph_tasks.models.generation import local, options

TASK = "mph_rs_synth3_generative"


@pytest.fixture(autouse=True)
def low_token_limit(monkeypatch):
    """A random model generates until it reaches the limit."""
    monkeypatch.setattr(options, "DEFAULT_TOKEN_LIMITS", (6,))


def list_entries(results):
    return [sample["filtered_resps"][0][0] for sample in list_samples(results)]


def test_default_choice_tasks_have_generative_variants():
    for task in TASKS.values():
        if task.protocol == "likelihood" and task.question.is_choice and not task.form.suffix:
            variants = [
                TASKS[f"{task.name}_generative{suffix}"]
                for suffix in ("", "_transcript", "_prefix", "_name", "_xml")
            ]
            assert {(variant.subset, variant.metadata_name) for variant in variants} == {
                (task.subset, task.metadata_name)
            }
    assert not any(name.startswith("mph_rg") and "generative" in name for name in TASKS)


def test_history_formats(release):
    item = next(
        item
        for item in load_task_items(TASKS["mph_speak_channels"])
        if any(turn.speaker == item.details["member"] for turn in item.conversation.turns)
    )
    turns = [replace(turn, text='</message> & "a"\nBo: hi') for turn in item.conversation.turns]
    item = replace(item, conversation=replace(item.conversation, turns=tuple(turns)))
    transcript, prefix, name, xml = (
        TASKS[f"mph_speak_channels_generative_{history}"].render_prompt(item).chat_messages
        for history in ("transcript", "prefix", "name", "xml")
    )
    assert len(transcript) == 1
    assert transcript[0]["content"].count("\n- ") == len(turns)
    for turn, prefixed, named, element in zip(turns, prefix[1:-1], name[1:-1], xml[1:-1], strict=True):
        is_assistant = turn.speaker == item.details["member"]
        parsed = ET.fromstring(element["content"])
        assert prefixed["role"] == named["role"] == ("assistant" if is_assistant else "user")
        assert prefixed["content"] == ("" if is_assistant else f"{named['name']}: ") + named["content"]
        assert (parsed.get("from"), parsed.text) == (named["name"], '</message> & "a" Bo: hi')


def test_show_prints_messages_and_answers():
    output = json.loads(run_mph("show", TASK, "--json"))
    item = load_task_items(TASKS[TASK])[0]
    assert (
        f"\n{output['answers'][output['gold']]}. {item.candidates[item.gold]}\n"
        in output["messages"][0]["content"]
    )


@pytest.mark.parametrize("use_chat_template", [True, False])
def test_batched_generation_matches_transformers(use_chat_template, lm):
    forward_passes = []
    # The first run also verifies the scoring strategy.
    evaluate_tasks(lm, TASK, apply_chat_template=use_chat_template)
    with lm.model.get_input_embeddings().register_forward_pre_hook(lambda *_: forward_passes.append(1)):
        results = evaluate_tasks(lm, TASK, limit=12, apply_chat_template=use_chat_template)
    assert len(forward_passes) < 12 * 6 / 2
    for item, entry in zip(load_task_items(TASKS[TASK]), list_entries(results), strict=False):
        prompt = TASKS[TASK].render_prompt(item)
        text = (
            lm.tokenizer.apply_chat_template(prompt.chat_messages, tokenize=False, add_generation_prompt=True)
            if use_chat_template
            else prompt.text
        )
        token_ids = torch.tensor([lm.tok_encode(text)])
        new_token_ids = lm.model.generate(token_ids, max_new_tokens=6, do_sample=False)[
            0, token_ids.shape[1] :
        ]
        expected = lm.tokenizer.decode(new_token_ids, skip_special_tokens=True).lstrip()
        assert (entry["reply"], entry["tokens_in"]) == (
            expected if use_chat_template else expected.partition("\n")[0],
            token_ids.shape[1],
        )


def test_subclass_generates_same_replies(tiny_model, lm):
    class HFLMSubclass(HFLM):
        pass

    subclass_entries, expected_entries = (
        list_entries(evaluate_tasks(model, TASK, apply_chat_template=True))
        for model in (HFLMSubclass(tiny_model, device="cpu", batch_size=4), lm)
    )
    assert [entry["reply"].strip() for entry in subclass_entries] == [
        entry["reply"].strip() for entry in expected_entries
    ]


def test_messages_are_joined_if_roles_must_alternate(lm):
    lm.tokenizer.chat_template = (
        "{{ raise_exception('roles must alternate') if messages | length > 1 else '' }}" + CHAT_TEMPLATE
    )
    results = evaluate_tasks(lm, f"{TASK},{TASK}_prefix", limit=1, apply_chat_template=True)
    assert sorted(entry["joined"] for entry in list_entries(results)) == [False, True]


def test_open_reasoning_block_raises_token_limit(lm, monkeypatch):
    monkeypatch.setattr(options, "DEFAULT_TOKEN_LIMITS", (3, 9))
    lm.tokenizer.chat_template = CHAT_TEMPLATE + "<think>\n"
    assert {
        (entry["tokens_out"], entry["status"])
        for entry in list_entries(evaluate_tasks(lm, TASK, apply_chat_template=True))
    } == {(3 + 9, "cut_off")}


def test_token_limit_is_per_prompt(tiny_model, monkeypatch):
    monkeypatch.setattr(options, "DEFAULT_TOKEN_LIMITS", (64,))
    tasks = f"{TASK},mph_said_ladder_short_generative"
    entries = list_entries(
        evaluate_tasks(
            HFLM(tiny_model, device="cpu", max_length=420), tasks, limit=8, apply_chat_template=True
        )
    )
    token_counts_by_fit = {
        entry["tokens_in"] + 64 <= 420: entry["tokens_out"]
        for entry in entries
        if entry.get("status") == "cut_off"
    }
    assert token_counts_by_fit == {True: 64, False: 32}


def test_long_chat_drops_oldest_turns(tiny_model):
    results = evaluate_tasks(HFLM(tiny_model, device="cpu", max_length=300), TASK, apply_chat_template=True)
    assert results["results"][TASK]["trimmed,none"] == 1
    assert all(entry["tokens_in"] + local.MIN_NEW_TOKENS <= 300 for entry in list_entries(results))


def test_dry_run_counts_shared_log_once(tiny_model, lm):
    output = run_mph("run", tiny_model, "--tasks", "mph_ar_synth3,mph_rs_synth3", "--limit", 20, "--dry-run")
    counts = {unit: int(number.replace(",", "")) for number, unit in re.findall(r"(\d[\d,]*) (\w+)", output)}
    assert (counts["tasks"], counts["prompts"]) == (2, 60)
    assert "seconds" in counts
    log_token_count = sum(
        len(lm.tok_encode(TASKS["mph_ar_synth3"].render_prompt(item).text))
        for item in load_task_items(TASKS["mph_ar_synth3"])[:20]
    )
    assert log_token_count < counts["tokens"] < 1.5 * log_token_count
