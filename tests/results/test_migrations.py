"""Every stored format of the run file opens, with all its content."""

import json
import re
from pathlib import Path

import pytest
from support.built_in import TASK_INDEX, merge_model_runs
from support.chats import run_mph
from support.runs import get_fixture_path, read_fixture

from mph_tasks.leaderboard.validation import validate_partial_results, validate_totals
from mph_tasks.report.single_model import create_model_report
from mph_tasks.results.run_files import read_runs


def load_migration(format_number):
    """Return a fixture's JSON, its run, and the JSON of that run."""
    run = read_fixture(format_number)
    return json.loads(get_fixture_path(format_number).read_text()), run, json.loads(run.serialize())


def get_grid_name(task_name):
    return re.sub(r"^(mph_(?:ar|rs)_[a-z]+\d+)(_renamed)?$", r"\1_conv_struct_medium\2", task_name)


def get_expected_task(task):
    """The old lift keeps its value, under a name that has its rule."""
    if not (rule_name := {"ar": "last partner", "rs": "longer candidate"}.get(task["kind"])):
        return task
    totals = {
        f"lift over the {rule_name}" if name == "lift" else name: total
        for name, total in task["totals"].items()
    }
    return task | {"totals": totals} | ({"decoys": True} if task["kind"] == "ar" else {})


def list_section_titles(run):
    return [section.title for section in create_model_report(merge_model_runs(run)).sections]


@pytest.mark.parametrize(("format_number", "section_title"), [(1, "Name bias"), (2, "Replies")])
def test_formats_1_and_2(format_number, section_title):
    old, run, new = load_migration(format_number)
    assert new["model"] == old["model"]
    assert list(new["tasks"]) == [*map(get_grid_name, old["tasks"]), *old.get("replies", ())]
    for name, task in old["tasks"].items():
        assert new["tasks"][get_grid_name(name)] == get_expected_task(task) | {"corpus": "synth"}
    for name, task in old.get("replies", {}).items():
        scores = new["tasks"][name]["scores"]
        facts = new["facts"][run.tasks[name].metadata_key]
        columns = {key: [value for (value,) in scores[key]] for key in ("logprobs", "tokens")}
        assert task["scores"] == {
            "ids": scores["ids"],
            "sizes": facts["sizes"],
            **columns,
            **facts["measures"],
        }
        assert new["tasks"][name] | {"scores": None} == task | {"corpus": "synth", "scores": None}
    for key, facts in old["facts"].items():
        for question_name, prefix in {"ar": "ar_decoys", "rs": "rs"}.items():
            assert [
                new["facts"][f"{prefix}_{key}"][field] for field in ("ids", "gold", "measures", "rules")
            ] == [
                facts["ids"],
                facts["gold"][question_name],
                facts["measures"],
                facts["baselines"][question_name],
            ]
    validate_totals(merge_model_runs(run))
    validate_partial_results(run, TASK_INDEX)
    assert section_title in list_section_titles(run)


def test_format_3(tmp_path):
    old, run, new = load_migration(3)
    assert list(new["tasks"].values()) == list(map(get_expected_task, old["tasks"].values()))
    for old_facts, new_facts in zip(old["facts"].values(), new["facts"].values(), strict=True):
        assert all(
            new_facts[field] == value for field, value in old_facts.items() if field not in ("rule", "chance")
        )
    validate_totals(merge_model_runs(run))
    assert "SPEAKER guess toy12" in run_mph(
        "report", get_fixture_path(3), "--tables", "--out", tmp_path / "report.html"
    )


def test_format_4():
    old, run, new = load_migration(4)
    assert new == old | {"format": 6}
    validate_totals(merge_model_runs(run))
    assert set(list_section_titles(run)) >= {
        "Speaking up",
        "The ladder",
        "Replies and their cost",
        "Further scores",
    }


def test_format_6(tmp_path):
    run = read_fixture(6)
    assert run.save(tmp_path).read_text() == get_fixture_path(6).read_text()
    assert run.model.prompt == "bot.yaml"
    assert 0 < merge_model_runs(run).answers["changed"].mean() < 1


def test_format_5():
    old, run, new = load_migration(5)
    assert new == old | {"format": 6}
    assert "reasoning_effort=low" in run.model.settings
    assert merge_model_runs(run).answers["followed_up"].sum() == 1


def test_old_default_task_gains_acc_possible():
    (run,) = read_runs(Path(__file__).parents[2].glob("leaderboard/results/*-135M-64f691-23c92069.json"))
    assert "mph_ar_ubuntu5" not in run.tasks
    rows = merge_model_runs(run).answers.query("task_name == 'mph_ar_ubuntu5_conv_struct_medium'")
    means = rows[["correct", "chance", "correct_possible", "chance_possible"]].mean()
    assert means.tolist() == pytest.approx([0.160, 1 / 6, 0.300, 1 / 4], abs=5e-4)
