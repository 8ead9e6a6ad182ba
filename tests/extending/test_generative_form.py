"""The generative tasks of the plugin that docs/architecture.md shows."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from support.built_in import load_task_items
from support.chats import run_mph
from support.endpoints import KEY, Endpoint, create_oracle

from mph_tasks.core.conversation import Conversation, Turn
from mph_tasks.core.question import LOG, Form
from mph_tasks.core.reply import Reply
from mph_tasks.prompts.chat_prompt import HISTORY_FORMATS
from mph_tasks.prompts.speaker_names import NAME_POOLS, draw_names
from mph_tasks.protocols.reply_parsing import parse_reply
from mph_tasks.registry import TaskRegistry
from mph_tasks.results.run_files import read_runs

ARCHITECTURE_PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"
TASK = "mph_asker_office_generative"
ANSWER_PREFIX = "The first to write was"


def read_documented_file(name):
    page = ARCHITECTURE_PAGE.read_text(encoding="utf-8")
    return re.search(rf"^```\w+ {re.escape(name)}\n(.*?)^```", page, re.M | re.S)[1]


def load_first_item(task_name):
    task = TaskRegistry().get_task(task_name)
    return task, load_task_items(task)[0]


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """`install_plugin(template)` installs the documented plugin, optionally with another template."""
    monkeypatch.chdir(tmp_path)

    def write_plugin(template=None):
        # Plugins and templates are cached by path, so each call needs a new directory.
        directory = tmp_path / f"plugin{len(list(tmp_path.glob('plugin*')))}"
        directory.mkdir()
        (directory / "mine.py").write_text(read_documented_file("mine.py"), encoding="utf-8")
        (directory / "asker.jinja").write_text(
            template or read_documented_file("asker.jinja"), encoding="utf-8"
        )
        monkeypatch.setenv("MPH_PLUGINS", str(directory / "mine.py"))

    return write_plugin


def test_endpoint_run_in_every_history_format(install_plugin, start_server, monkeypatch):
    install_plugin()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    task_names = [f"{TASK}_{history_format}" for history_format in HISTORY_FORMATS]
    task_names += [TASK, "mph_asker_synth5_generative"]
    oracle = create_oracle(map(TaskRegistry().get_task, task_names), limit=8)
    # For an endpoint, `mph run` replaces the likelihood task by its generative variant.
    selection = ",".join(name.removesuffix("_generative") for name in task_names)
    with start_server(Endpoint, get_response=oracle) as url:
        options = ["--base-url", url, "--api-key-env", "OPENAI_API_KEY", "--limit", 8]
        run_mph("run", "chatty", "--tasks", selection, *options, "--out", "runs")
    (run,) = read_runs([Path("runs")])
    assert {name: result.totals["acc"][0] for name, result in run.tasks.items()} == dict.fromkeys(
        task_names, 1
    )
    assert {result.combination for result in run.tasks.values()} == {LOG}
    monkeypatch.delenv("MPH_PLUGINS")
    run_mph("report", "runs", "--out", "report.html")
    assert "synth5" in Path("report.html").read_text(encoding="utf-8")


def test_default_question_completes_answer_block(install_plugin):
    install_plugin()
    task, item = load_first_item(TASK)
    ann, bo = draw_names(item.conversation)
    preview = json.loads(run_mph("show", TASK, "--json"))
    (message,) = preview["messages"]
    assert f"\n\n{ann}: is the printer on, {bo}?\n{bo}: it was at noon\n\n" in message["content"]
    assert ANSWER_PREFIX in message["content"]
    assert f"\n{preview['answers'][preview['gold']]}. {ann}\n" in message["content"]
    assert task.render_prompt(item, dropped_turns=1).user.count("printer") == 0


def test_question_block_replaces_default(install_plugin):
    install_plugin()
    default_task, item = load_first_item(TASK)
    blocks = "{% block question %}Who wrote before {{ speakers[1] }}?{% endblock %}"
    install_plugin(read_documented_file("asker.jinja") + blocks)
    task, _ = load_first_item(TASK)
    prompt = task.render_prompt(item)
    assert f"Who wrote before {draw_names(item.conversation)[1]}?\nA. " in prompt.user
    assert ANSWER_PREFIX not in prompt.text
    assert task.template_hash != default_task.template_hash


@pytest.mark.parametrize("history_format", HISTORY_FORMATS)
def test_history_format_preserves_system_block_and_details(history_format, install_plugin):
    template = read_documented_file("asker.jinja").replace(
        "{% endfor %}\n", "{% endfor %}\nHint: {{ hint }}\n"
    )
    install_plugin(template + "{% block system %}Be brief.{% endblock %}")
    task, item = load_first_item(f"{TASK}_{history_format}")
    prompt = task.render_prompt(replace(item, details={"hint": "not <@bo> <|end|>"}), ["<|end|>"])
    assert prompt.chat_messages[0] == {"role": "system", "content": "Be brief."}
    assert f"Hint: not {draw_names(item.conversation)[1]} < |end|>\n" in prompt.user
    assert prompt.text.count("it was at noon") == 1


def test_history_formats_have_distinct_hashes(install_plugin):
    install_plugin()
    tasks = TaskRegistry().select_tasks([f"{TASK}_*"])
    assert len({task.template_hash for task in tasks}) == len(HISTORY_FORMATS)


def test_names_follow_subset_language(install_plugin):
    install_plugin()
    _, item = load_first_item(TASK)
    prompt = TaskRegistry().get_task("mph_asker_japanese_generative").render_prompt(item)
    assert set(prompt.option_texts) <= set(NAME_POOLS["ja"].people)


def test_more_than_26_options(install_plugin):
    install_plugin()
    task, _ = load_first_item(TASK)
    turns = tuple(Turn(f"<@{index}>", "<@0>", True, "hi") for index in range(30))
    (item,) = task.question.items(Conversation("large", turns, "<@0>", "<@1>"))
    prompt = task.render_prompt(item)
    assert {"A", "Z", "AA", "AD"} <= set(prompt.answers)
    picks = [
        parse_reply(Reply(answer), prompt.answers, prompt.option_texts).pick for answer in prompt.answers
    ]
    assert picks == list(range(30))


def test_log_template_without_question_block(install_plugin):
    install_plugin(f'{{% extends "log.jinja" %}}{{% block answer %}}{ANSWER_PREFIX}{{% endblock %}}')
    task, item = load_first_item(TASK)
    assert ANSWER_PREFIX in replace(task, form=Form(combination=LOG)).render_prompt(item).user


def test_likelihood_prompt_uses_scored_texts(install_plugin):
    install_plugin()
    task, item = load_first_item("mph_asker_office")
    prompt = task.render_prompt(replace(item, scored_texts=(("<@ann>", "Ann"), ("<@bo>",))))
    assert prompt.continuations == (" [ALEX]", " Ann", " [BENNY]")
