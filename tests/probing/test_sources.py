import re
from collections import Counter

import pytest
from support.chats import save_csv

from mph_tasks.errors import MphError
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.probing.cross_validation import create_folds
from mph_tasks.probing.sources import load_probe_tasks
from mph_tasks.probing.tasks import sample_examples


def load_tasks_by_name(path):
    return {task.name: task for task in load_probe_tasks(str(path), ReaderOptions())}


def test_spoken_turn_labels(tmp_path):
    header = ["Meeting", "speaker", "start", "end", "text", "role", "disfluent"]
    rows = [
        ["m", "a", "0:00:00", "0:00:01", "Shall we, um,", "lead", ""],
        ["m", "a", "00:02.5", "0:00:04", "start now?", "lead", "no"],
        ["m", "b", 3, 5, "Yes let's go.", "aide", "no"],
        ["m", "a", 6, 7, "I I have slides.", "lead", "yes"],
        ["m", "a", 7, 8, "Here they are.", "lead", "no"],
        ["m", "b", 9, 20, "very " * 15, "aide", ""],
    ]
    tasks = load_tasks_by_name(save_csv(tmp_path / "t.csv", rows[::-1], header))
    expected_texts = {
        ("pause", "pause"): ["shall we start now"],
        ("question", "question"): ["shall we start now"],
        ("response_length", "short"): ["shall we start now"],
        ("response_length", "long"): ["here they are"],
        ("overtalk", "overtalk"): ["shall we start now yes let's go", "start now yes let's go"],
        ("disfluency", "disfluent"): ["i i have slides"],
        ("turn_taking", "goes on"): ["i i have slides"],
        ("role", "aide"): ["yes let's go", " ".join(["very"] * 15)],
    }
    for (task_name, label), expected in expected_texts.items():
        assert [example.text for example in tasks[task_name].examples if example.label == label] == expected


def test_asr_error_labels(tmp_path):
    rows = [["We sold the big blue ships, in 2020.", "we we sold the pig blue ships in twenty twenty"]]
    tasks = load_tasks_by_name(save_csv(tmp_path / "t.csv", rows, ["reference", "hypothesis"]))
    errors = [
        (example.text[slice(*example.word_span)], example.label)
        for example in tasks["word_error_kind"].examples
        if example.label != "none"
    ]
    assert sorted(errors) == [("pig", "substitution"), ("we", "insertion")]


def test_ami_and_earnings_tasks(get_data_path):
    tasks = load_tasks_by_name(get_data_path("ami")) | load_tasks_by_name(get_data_path("earnings21"))
    assert len(tasks) == 9
    assert len({example.conversation for example in tasks["disfluency"].examples}) == 9
    assert 150 < sum(example.label == "pause" for example in tasks["pause"].examples) <= 193
    for task in tasks.values():
        sample = sample_examples(task, limit=2000, seed=0)
        class_sizes = Counter(example.label for example in sample).values()
        assert len(set(class_sizes)) == 1
        assert not any(re.search(r"[?A-Z]|\bum\b|[.,](?: |$)", example.text) for example in sample)


def test_senteval_keeps_predefined_splits(tmp_path):
    lines = [
        f"{split}\t{'AB'[index % 2]}\textra\tsentence {split} {index}"
        for split in ("tr", "va", "te")
        for index in range(40)
    ]
    (tmp_path / "tense.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    sample = sample_examples(load_tasks_by_name(tmp_path)["tense"], limit=50, seed=0)
    (fold,) = create_folds(sample, seed=0)
    assert (fold.train.sum(), fold.validation.sum(), fold.test.sum()) == (30, 10, 10)
    assert fold.test.tolist() == [example.text.startswith("sentence te") for example in sample]


def test_stretch_subset_tasks(release):
    recency, audience = load_probe_tasks("channels", ReaderOptions())
    assert {example.label for example in recency.examples} == set("1234")
    for item in (example.item for example in recency.examples if example.label == "1"):
        assert item.candidates[item.gold] == item.conversation.people[1]
    assert {example.label for example in audience.examples} == {"everyone", "someone"}
    assert audience.benchmark_task.render_prompt(audience.examples[0].item).text.endswith(" is talking to")


def test_scripted_subset_is_rejected():
    with pytest.raises(MphError, match="unlike ladder_short"):
        load_probe_tasks("ladder_short", ReaderOptions())
