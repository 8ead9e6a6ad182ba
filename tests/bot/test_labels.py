"""`mph build --column label=NAME`."""

import re
from pathlib import Path

import pandas as pd
import pytest
from generate_runs import generate_run
from support.built_in import load_task_items, merge_model_runs
from support.chats import (
    SPEAKER_NAMES,
    build_dataset,
    generate_labelled_chat,
    read_directory_bytes,
    run_mph,
    save_csv,
    save_labelled_chat,
)
from support.runs import read_table, set_picks

from mph_tasks.errors import MphError
from mph_tasks.registry import TaskRegistry
from mph_tasks.report.single_model import create_model_report

OPTIONS = ("--assistant", "Helper", "--column", "label=should_answer")


def load_speak_task(directory, name="mph_speak_team"):
    return TaskRegistry([str(directory)]).get_task(name)


def build_items(rows, *options, directory="team"):
    dataset = build_dataset(save_labelled_chat(Path("chat.csv"), rows), Path(directory), *OPTIONS, *options)
    return sorted(load_task_items(load_speak_task(dataset)), key=lambda item: item.id)


def get_last_text(item):
    return item.conversation.turns[-1].text.replace(item.details["member"], "Helper")


def test_mentions_stay_as_typed_and_secrets_are_masked():
    texts = ["I think @Helper was wrong", "thanks @Helper", "Helper, can you restart it?", "@Helper"]
    rows = [
        ["Helper", "hello", ""],
        *(["Maya", text, "no"] for text in texts),
        ["Jon", "", "yes"],
        ["Jon", "@Maya @Helper look", "yes"],
        ["Jon", "@Helper the password for the wifi is Tr0ub4dor77", "yes"],
    ]
    *typed_texts, two_mentions, secret = map(get_last_text, build_items(rows))
    assert typed_texts == texts
    assert re.fullmatch(r"@<@\d> @Helper look", two_mentions)
    assert secret == "@Helper the password for the wifi is [SECRET]"


@pytest.mark.parametrize(("person_count", "seed"), [(1, 0), (2, 1), (5, 2)])
def test_every_labelled_message_is_one_item_with_its_label(person_count, seed):
    rows = generate_labelled_chat(150, SPEAKER_NAMES[:person_count], seed)
    items = build_items(rows, "--stretches", 1)
    assert [(get_last_text(item), item.candidates[item.gold]) for item in items] == [
        (text, label) for _, text, label in rows if label
    ]
    assert {item.weight for item in items} == {1}


def test_prompts_do_not_depend_on_labels():
    rows = generate_labelled_chat(60)
    inverted_rows = [[*row[:2], {"yes": "no", "no": "yes", "": ""}[row[2]]] for row in rows]
    prompts = []
    for directory, labelled_rows in (("first", rows), ("second", inverted_rows)):
        items = build_items(labelled_rows, directory=directory)
        tasks = [load_speak_task(directory, name) for name in ("mph_speak_team", "mph_speak_team_generative")]
        prompts.append([task.render_prompt(item) for task in tasks for item in items])
    assert prompts[0] == prompts[1]


def test_labels_as_people_type_them():
    cells = {
        "Yes ": 0,
        "TRUE": 0,
        "1": 0,
        "1.0": 0,
        "X": 0,
        "y": 0,
        "✓": 0,
        "WAHR": 0,
        "No.": 1,
        "0": 1,
        "false": 1,
    }
    rows = [["Maya", f"message {index}", cell] for index, cell in enumerate([*cells, "", "NA"])]
    assert [item.gold for item in build_items(rows)] == list(cells.values())


@pytest.mark.parametrize("suffix", [".xlsx", ".jsonl", ".parquet"])
def test_booleans_of_other_tables_give_same_items(suffix):
    rows = generate_labelled_chat(40)
    table = pd.DataFrame(rows, columns=["author", "text", "should_answer"])
    table["should_answer"] = table["should_answer"].map({"yes": True, "no": False})
    path = Path(f"chat{suffix}")
    if suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        (table.to_excel if suffix == ".xlsx" else table.to_parquet)(path, index=False)
    build_dataset(path, Path("other"), *OPTIONS)
    build_items(rows)
    assert read_directory_bytes(Path("other/data")) == read_directory_bytes(Path("team/data"))


@pytest.mark.parametrize("cell", ["maybe", "-", "2", "?"])
@pytest.mark.parametrize("row_index", [3, 600])
def test_unclear_label_is_refused_with_its_line(cell, row_index):
    rows = generate_labelled_chat(650)
    rows[row_index][2] = cell
    with pytest.raises(MphError, match=rf"line {row_index + 2}\b.*the label '.+' is unclear"):
        build_items(rows)
    assert not Path("team").exists()


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["x", "", "x"], OPTIONS, "All 2 labels are yes.*empty cell"),
        (["", "", ""], OPTIONS, "found no label"),
        (["x", "no", ""], OPTIONS[2:], "needs --assistant"),
        (["x", "no", ""], (*OPTIONS[:3], "label=other"), "label=other matches no column"),
    ],
)
def test_unusable_labels_are_refused(labels, options, message):
    rows = [*(["Maya", "some text", label] for label in labels), ["Helper", "hello", ""]]
    with pytest.raises(MphError, match=message):
        build_dataset(save_labelled_chat(Path("chat.csv"), rows), Path("team"), *options)


def test_bots_bare_mentions_and_own_messages():
    rows = [
        ["Maya", "@Helper", "yes", "false"],
        ["Helper", "here", "no", "true"],
        ["deploy-bot", "build failed", "yes", "true"],
        ["deploy-bot", "build passed", "", "true"],
        ["Maya", "thanks", "no", "false"],
    ]
    path = save_csv(Path("chat.csv"), rows, header=("author", "text", "should_answer", "is_bot"))
    output = " ".join(run_mph("build", path, "--name", "team", "--out", "team", *OPTIONS).split())
    assert "Labels yes 2 no 1 left out: the assistant's own messages 1" in output
    *_, last_item = sorted(load_task_items(load_speak_task("team")), key=lambda item: item.id)
    assert [turn.text for turn in last_item.conversation.turns] == ["@<@2>", "here", "build failed", "thanks"]


def test_assistant_need_not_have_spoken():
    first, second = build_items([["Maya", "@Helper are you new?", "yes"], ["Jon", "it is", "no"]])
    assert first.conversation.turns[-1].addressee == first.details["member"] == second.details["member"]
    output = run_mph("build", "chat.csv", "--name", "t", "--out", "t", "--assistant", "Mayo", *OPTIONS[2:])
    assert "Mayo wrote none of these messages. Did you mean Maya?" in output


def test_silent_model_scores_chance_and_rates_are_at_own_mix(labelled_dataset):
    labels = [label for *_, label in generate_labelled_chat() if label]
    task = load_speak_task(labelled_dataset)
    run = generate_run("silent", [task], 0)
    set_picks(run, task, lambda _, metadata: [1] * len(metadata.ids))
    report = create_model_report(merge_model_runs(run))
    (row,) = read_table(report, "Accuracy")
    assert row["Accuracy"].value == row["Chance"] == f"{100 * labels.count('no') / len(labels):.1f}"
    assert (
        read_table(report, "Speaking up")[0]["Misses"].value
        == f"{100 * labels.count('yes') / len(labels):.1f}"
    )


def test_every_task_of_labelled_dataset_runs(labelled_dataset, tiny_model):
    output = run_mph("run", tiny_model, "--tasks", f"{labelled_dataset}/", "--limit", 3)
    assert "Is the last message meant for me?" in output


def test_format_3_opens():
    """Never edit the fixture: users hold datasets like it."""
    directory = Path(__file__).parents[1] / "corpora" / "format-3"
    items = sorted(load_task_items(load_speak_task(directory, "mph_speak_old")), key=lambda item: item.id)
    assert [(item.gold, item.chance) for item in items] == [(0, 0.75), (1, 0.75), (1, 0.75), (1, 0.75)]
