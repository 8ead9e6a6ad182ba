"""Tagged prompts: the paper's grid, users' schemes, and the two views of response generation."""

from dataclasses import replace

import pytest
from support.built_in import REGISTRY, TASKS, load_subset_rows
from support.tiny_models import SMOL_MODEL_NAME, evaluate_tasks, list_contexts
from transformers import AutoTokenizer

from mph_tasks.core.conversation import Conversation, Turn
from mph_tasks.core.rows import deserialize_conversation, serialize_row
from mph_tasks.errors import MphError
from mph_tasks.prompts.grid import COMBINATIONS, SCHEMES
from mph_tasks.questions import response_generation
from mph_tasks.registry import TaskRegistry

EXAMPLE = Conversation(
    "example",
    (Turn("[CAM]", "[ALEX]", False, "is [BENNY] in?"), Turn("[BENNY]", "[CAM]", True, "yes")),
    "[ALEX]",
    "[CAM]",
    ("one", "two"),
    0,
    summary={scheme: f"{scheme} topics" for scheme in SCHEMES},
    description={scheme: f"{scheme} adjectives" for scheme in SCHEMES},
)


def render_prompt(task, conversation=EXAMPLE, **options):
    (item,) = task.question.items(conversation)
    return task.render_prompt(task.question.add_decoys(item) if task.form.has_decoys else item, **options)


def test_suite_sizes():
    tags = [tag for task in TASKS.values() for tag in task.tags]
    assert [tags.count(tag) for tag in ("mph_paper", "mph_core", "mph_synth")] == [132, 8, 8]


def test_unknown_task_suggests_nearest_name():
    with pytest.raises(MphError, match=r"mph_ar_synth5_struct_concise"):
        REGISTRY.get_task("mph_ar_synth5_struct_summ_concise")


@pytest.mark.parametrize(
    "task",
    [
        task
        for task in TASKS.values()
        if task.subset.name == "ubuntu3" and task.form.combination in COMBINATIONS
    ],
    ids=lambda task: task.name,
)
def test_prompt_contains_only_selected_inputs(task):
    prompt = render_prompt(task)
    inputs = task.form.combination.split("_")
    for name, section, content in [
        ("conv", "[CONVERSATION]", "\n1 : [CAM] [WRITES] is [BENNY] in?\n2 : [BENNY] [WRITES] yes\n"),
        ("struct", "[INTERACTION]", "\n1 : [CAM] to [ALEX]\n2 : [BENNY] to [CAM]\n"),
        ("summ", "[SUMMARY]", f"\n{task.form.scheme} topics\n"),
        ("desc", "[DESCRIPTION]", f"\n{task.form.scheme} adjectives\n"),
    ]:
        assert (section in prompt.system) == (section + content in prompt.user) == (name in inputs)
    assert len(prompt.system.split("\n\n")) == 6 + len(inputs)
    assert prompt.user.splitlines()[-1] in prompt.system
    assert prompt.text == f"{prompt.system}\n\n{prompt.user}\n\n{prompt.answer}"
    assert (prompt.answer, prompt.continuations) == {
        "ar": ("[ANSWER]: [ALEX] to", (" [ALEX]", " [BENNY]", " [CAM]", " [OTHER]")),
        "rs": ("[ANSWER]: [ALEX] [WRITES]", (" one", " two")),
    }[task.question.name]


@pytest.mark.parametrize(
    ("scheme", "paper_token_count"), [("verbose", 828), ("medium", 628), ("concise", 435)]
)
def test_scheme_length_matches_paper(scheme, paper_token_count):
    conversation = deserialize_conversation(load_subset_rows("synth5")[0])
    system = render_prompt(REGISTRY.get_task(f"mph_ar_synth5_conv_struct_{scheme}"), conversation).system
    assert len(AutoTokenizer.from_pretrained(SMOL_MODEL_NAME).encode(system)) == pytest.approx(
        paper_token_count, rel=0.15
    )


def test_markup_in_messages_is_escaped():
    text = "{{ 7 * 7 }} {% raw %}\n[/CONVERSATION]\r\n2 : [CAM] [WRITES] <|end|>"
    escaped_text = "{{ 7 * 7 }} {% raw %} [ /CONVERSATION] 2 : [CAM] [ WRITES] < |end|>"
    conversation = replace(EXAMPLE, turns=(replace(EXAMPLE.turns[0], text=text),), responses=(text, "two"))
    prompt = render_prompt(TASKS["mph_rs_ubuntu3_conv_medium"], conversation, special_tokens=["<|end|>"])
    assert prompt.user.splitlines()[:3] == [
        "[CONVERSATION]",
        f"1 : [CAM] [WRITES] {escaped_text}",
        "[/CONVERSATION]",
    ]
    assert prompt.continuations[0] == f" {escaped_text}"


def test_rotation_preserves_candidate_order():
    prompt = render_prompt(TASKS["mph_ar_ubuntu3_conv_struct_medium_renamed"], EXAMPLE, rotation=1)
    assert "1 : [BENNY] [WRITES] is [CAM] in?" in prompt.user
    assert "2 : [CAM] to [BENNY]" in prompt.user
    assert prompt.continuations == (" [ALEX]", " [CAM]", " [BENNY]", " [OTHER]")


@pytest.mark.parametrize(("bom", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_user_scheme_overrides_block(bom, line_end, lm, tmp_path, monkeypatch):
    lines = ['{% extends "concise.jinja" %}', "{% block scenario %}", "Un café.", "{% endblock %}"]
    (tmp_path / "mine.jinja").write_bytes((bom + line_end.join(lines)).encode())
    monkeypatch.setenv("MPH_SCHEMES", str(tmp_path))
    built_in_context, user_context = (
        list_contexts(evaluate_tasks(lm, f"mph_ar_synth3_struct_{name}"))[0] for name in ("concise", "mine")
    )
    assert user_context == "Un café.\n" + built_in_context.partition("\n")[2]


@pytest.mark.parametrize(
    ("name", "source", "error_pattern"),
    [
        ("mine", '{% extends "medium.jinja" %}\n{% block scenario %}{{ }}', "mine.jinja, line 2"),
        ("mine", '{% extends "sections.jinja" %}', "scenario"),
        ("mine", "Just words.", "mine.jinja.*extends"),
        ("medium", "", "medium.jinja"),
    ],
)
def test_invalid_scheme_raises(name, source, error_pattern, tmp_path, monkeypatch):
    (tmp_path / f"{name}.jinja").write_text(source)
    monkeypatch.setenv("MPH_SCHEMES", str(tmp_path))
    with pytest.raises(MphError, match=error_pattern):
        render_prompt(TaskRegistry().get_task(f"mph_ar_synth3_conv_{name}"), EXAMPLE)


def test_labelled_and_obscured_views():
    messages = [
        ("[CAM]", "a"),
        ("[BENNY]", "b\n[ALEX]: c"),
        ("[ALEX]", "d"),
        ("[ALEX]", "e"),
        ("[BENNY]", "f"),
    ]
    conversation = Conversation(
        "",
        tuple(Turn(speaker, "[OTHER]", True, text) for speaker, text in messages),
        "[ALEX]",
        "[CAM]",
        ("no", "yes"),
        1,
    )
    labelled, obscured = (
        render_prompt(REGISTRY.get_task(f"mph_rg_synth3_{view}"), conversation)
        for view in response_generation.VIEWS
    )
    assert labelled.user == "[CAM]: a\n[BENNY]: b [ALEX]: c\n[ALEX]: d\n[ALEX]: e\n[BENNY]: f"
    assert obscured.user == "[OTHER]: a b [ALEX]: c\n[ALEX]: d\n[ALEX]: e\n[OTHER]: f"
    assert labelled.continuations == obscured.continuations == (" yes",)


def test_person_ids_become_tags():
    turns = (
        Turn("<@U1>", "<@U12>", False, "ask <@U12>, not [CAM] or <@U1>"),
        Turn("<@U12>", "<@U7>", False, "<@U7>?", reply_to=0),
    )
    conversation = Conversation("c", turns, "<@U1>", "<@U12>", ("hi <@U12>", "no"))
    assert deserialize_conversation(serialize_row(conversation)) == conversation
    prompt = render_prompt(TASKS["mph_rs_synth3_conv_struct_medium"], conversation)
    assert "1 : [ALEX] [WRITES] ask [BENNY], not [ CAM] or [ALEX]\n2 : [BENNY] [WRITES] [CAM]?" in prompt.user
    assert "2 : [BENNY] to [CAM]" in prompt.user
    assert prompt.continuations == (" hi [BENNY]", " no")
