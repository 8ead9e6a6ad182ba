"""Datasets with a subset of stretches: a user's chat, and the published copies of built-in corpora."""

import json
from statistics import mean

import datasets
import pytest
from support.built_in import SUBSETS, load_task_items
from support.chats import SPEAKER_NAMES, WORDS, build_dataset, generate_chat, run_mph, save_csv
from support.tiny_models import evaluate_tasks, list_samples

from mph_tasks.core.records import ItemMetadata
from mph_tasks.corpora.dataset_directory import read_manifest, read_rows
from mph_tasks.corpora.subset_data import load_items, load_rows, load_subset_data
from mph_tasks.errors import MphError
from mph_tasks.registry import TaskRegistry, parse_task_selection


def read_item_counts(directory, subset_name="team"):
    return read_manifest(directory).subsets[subset_name].item_counts_by_question


def load_task(directory, task_name):
    return TaskRegistry([str(directory)]).get_task(task_name)


def test_item_yield_with_eight_speakers(tmp_path):
    path = save_csv(tmp_path / "chat.csv", generate_chat(6830, people=SPEAKER_NAMES))
    directory = build_dataset(path, tmp_path / "team")
    item_counts = read_item_counts(directory)
    assert min(item_counts.values()) > 100
    assert item_counts["speak"] > 1000
    task = load_task(directory, "mph_ar_team")
    items = load_task_items(task)
    assert max(len(item.candidates) for item in items) == len(SPEAKER_NAMES) - 1
    assert not any(name in task.render_prompt(item).text for item in items[:50] for name in SPEAKER_NAMES[3:])


def test_questions_without_addressees(tmp_path):
    rows = [[message_id, time, speaker, "", text] for message_id, time, speaker, _, text in generate_chat()]
    directory = build_dataset(save_csv(tmp_path / "chat.csv", rows), tmp_path / "team")
    assert {task.question.name for task in parse_task_selection(f"{directory}/")} == {"next", "rs", "said"}
    supported_questions = {question for question, count in read_item_counts(directory).items() if count}
    assert supported_questions == {"next", "rg", "rs", "said"}


def test_speak_targets_assistant(lm, tmp_path):
    path = save_csv(tmp_path / "chat.csv", generate_chat(people=[*SPEAKER_NAMES[:4], "HelperBot"]))
    directory = build_dataset(path, tmp_path / "team", "--assistant", "HelperBot")
    samples = list_samples(evaluate_tasks(lm, "mph_speak_team", include_path=directory, limit=20))
    assert {sample["target"] for sample in samples} == {0, 1}
    rows_by_item = load_items(load_task(directory, "mph_speak_team"))
    for item, row in rows_by_item.items():
        assert item.details["member"] == row["member"] != item.conversation.turns[-1].speaker
    assert mean(item.gold for item in rows_by_item) == 0.5
    *_, last_row = rows_by_item.values()
    assert any(turn["speaker"] == last_row["member"] for turn in last_row["turns"])
    with pytest.raises(MphError, match=r"--assistant.*Nobody"):
        build_dataset(path, tmp_path / "other", "--assistant", "Nobody")


def test_annotated_links_are_not_shown(get_data_path, tmp_path):
    directory = build_dataset(get_data_path("irc") / "dev" / "2009-03-03_10.raw.txt", tmp_path / "team")
    turns = [turn for row in read_rows(directory, "team") for turn in row["turns"]]
    linked_turns = [turn for turn in turns if turn["answers"] >= 0 and turn["meant_for"].startswith("<@")]
    assert 0.2 < mean(turn["inferred"] for turn in linked_turns) < 0.8
    assert not any(turn["by_link"] for turn in turns)


def test_slack_thread_labels_only_first_reply(tmp_path):
    messages = [
        {
            "type": "message",
            "user": f"U{index % 5}",
            "ts": f"{index + 100}.0",
            "thread_ts": f"{index - index % 4 + 100}.0",
            "text": f"part {index % 4}",
        }
        for index in range(80)
    ]
    (tmp_path / "slack" / "general").mkdir(parents=True)
    (tmp_path / "slack" / "general" / "2024-01-12.json").write_text(json.dumps(messages))
    rows = read_rows(build_dataset(tmp_path / "slack", tmp_path / "team"), "team")
    labelled_texts = {
        turn["text"] for row in rows for turn in row["turns"] if turn["meant_for"] or turn["answers"] >= 0
    }
    assert labelled_texts == {"part 1"}


def test_japanese_chat_gets_japanese_prompts(tmp_path):
    rows = [[*row[:4], f"{WORDS[row[0] % 9]}の件は{row[0]}時に確認します"] for row in generate_chat()]
    directory = build_dataset(save_csv(tmp_path / "chat.csv", rows), tmp_path / "team")
    prompt = run_mph("show", "mph_ar_team", "--data", directory).partition("\n\nCandidates")[0]
    assert prompt.endswith("→")


def test_dataset_shadows_built_in_corpus(tiny_model, tmp_path):
    path = save_csv(tmp_path / "chat.csv", generate_chat())
    directory = build_dataset(path, tmp_path / "own", name="meetings")
    tasks = parse_task_selection(f"{directory}/")
    assert {task.subset.directory for task in tasks} == {directory}
    assert not any("mph_standard" in task.tags for task in tasks)
    run_mph("run", tiny_model, "--tasks", f"{directory}/", "--limit", 4, "--out", tmp_path / "runs")
    run_mph("report", tmp_path / "runs", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "SPEAK meetings" in page
    assert "AMI" not in page


@pytest.mark.parametrize("name", ["channels", "meetings", "japanese", "ladder_short"])
def test_published_copy_matches_built_in_subset(name, release, tmp_path):
    built_in_subset = SUBSETS[name]
    directory = tmp_path / "copy"
    run_mph("publish", name, "--out", directory)
    dataset = datasets.load_dataset(str(directory), name, split="test", cache_dir=str(tmp_path / "cache"))
    assert len(dataset) == len(load_rows(built_in_subset))
    manifest = read_manifest(directory)
    assert manifest.licence
    assert manifest.credit
    empty_questions = {question for question, count in read_item_counts(directory, name).items() if not count}
    assert empty_questions == set(built_in_subset.excluded_questions)
    task = load_task(directory, f"mph_ar_{name}")
    assert load_subset_data(task.subset).data_hash == built_in_subset.data_hash
    metadata = ItemMetadata.from_items(task.question, load_task_items(task), task.subset)
    assert metadata.hash == built_in_subset.facts_hashes["ar"]
