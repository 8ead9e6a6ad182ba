import csv
import re
from collections import defaultdict

import numpy as np
import pytest
from generate_runs import generate_run
from markdown_it import MarkdownIt
from support.built_in import STANDARD_TASKS, TASKS, load_task_items
from support.chats import run_mph
from support.runs import MARKUP_NAME

from mph_tasks.errors import MphError
from mph_tasks.leaderboard.site import build_leaderboard
from mph_tasks.leaderboard.submission import submit_runs
from mph_tasks.results.schema import Run

TASK_NAME = "mph_ar_ubuntu5"


def generate_modified_run(name, size=None, totals=(), instruction=None, **task_fields):
    content = generate_run(name, [TASKS[TASK_NAME]], 1, size=size).model_dump()
    content["model"] |= {"chat": False, "instruction": instruction}
    content["tasks"][TASK_NAME]["totals"].update(totals)
    content["tasks"][TASK_NAME] |= task_fields
    return Run.model_validate(content)


@pytest.fixture(scope="module")
def site_directory(release, tmp_path_factory):
    runs_directory = tmp_path_factory.mktemp("runs")
    for run in [
        generate_run("strong", STANDARD_TASKS, 3),
        generate_run(MARKUP_NAME, STANDARD_TASKS, 1),
        generate_modified_run("partial suite"),
        generate_modified_run("limited", size=200),
        generate_modified_run("trimmed", totals={"trimmed": (0.5, 0.1)}),
        generate_modified_run("old", version=0),
        generate_modified_run("totals", scores=None),
        generate_modified_run("instructed", instruction="abc"),
        generate_modified_run("reworded", prompt_hash="other"),
    ]:
        run.save(runs_directory)
    directory = tmp_path_factory.mktemp("board")
    submit_runs([runs_directory], directory)
    build_leaderboard(directory)
    return directory


@pytest.fixture(scope="module")
def csv_rows(site_directory):
    with (site_directory / "table.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_only_comparable_results_are_ranked(csv_rows):
    ranks = defaultdict(dict)
    for row in csv_rows:
        if row["rank_best"]:
            ranks[row["task"]][row["model"]] = (int(row["rank_best"]), int(row["rank_worst"]))
    assert ranks[TASK_NAME] == {"strong": (1, 1), f"'{MARKUP_NAME}": (2, 3), "partial suite": (2, 3)}
    assert ranks["mph_standard"] == {"strong": (1, 1), f"'{MARKUP_NAME}": (2, 2)}
    unranked_rows = [row for row in csv_rows if row["baseline"] == "False" and not row["rank_best"]]
    assert {row["model"]: row["not_ranked_because"] for row in unranked_rows} == {
        "limited": "200 of 520 items",
        "trimmed": "50.0% of prompts trimmed",
        "old": "task version 0, not 2",
        "totals": "no per-item scores",
        "instructed": "an added system instruction",
        "reworded": "changed data or prompts",
    }


def test_overall_score_follows_from_task_rows(csv_rows):
    model_rows = {row["task"]: row for row in csv_rows if row["model"] == "strong"}
    chances = {row["task"]: float(row["acc"]) for row in csv_rows if row["model"] == "chance"}
    scores_by_question = defaultdict(list)
    for task in STANDARD_TASKS:
        accuracy = float(model_rows[task.name]["acc_pmi"] or model_rows[task.name]["acc"])
        scores_by_question[task.question].append((accuracy - chances[task.name]) / (1 - chances[task.name]))
    expected = np.mean(list(map(np.mean, scores_by_question.values())))
    assert float(model_rows["mph_standard"]["acc"]) == pytest.approx(expected, abs=1e-3)


def test_markdown_escapes_model_name(site_directory):
    tokens = MarkdownIt("commonmark").enable("table").parse((site_directory / "table.md").read_text())
    cells = [[(part.type, part.content) for part in token.children] for token in tokens if token.children]
    assert [("text", MARKUP_NAME)] in cells


@pytest.mark.parametrize("file_name", ["index.html", "table.md", "table.csv"])
def test_user_file_is_not_replaced(file_name, tmp_path):
    generate_run("a", [TASKS["mph_ar_synth3"]], 1).save(tmp_path / "results")
    (tmp_path / file_name).write_text("mine")
    with pytest.raises(MphError, match=f"{file_name} exists.*--force"):
        run_mph("leaderboard", "build", "--dir", tmp_path)
    assert [path.read_text() for path in tmp_path.glob("*.*")] == ["mine"]
    run_mph("leaderboard", "build", "--dir", tmp_path, "--force")
    run_mph("leaderboard", "build", "--dir", tmp_path)
    assert "mph_ar_synth3" in (tmp_path / file_name).read_text()


def test_model_pages_quote_no_chat(tmp_path):
    run_path = generate_run("a", [TASKS["mph_ar_synth3"]], 1, size=20).save(tmp_path / "results")
    build_leaderboard(tmp_path)
    run_mph("report", run_path, "--out", tmp_path / "own.html")
    (page_path,) = tmp_path.glob("models/*")
    turns = load_task_items(TASKS["mph_ar_synth3"])[0].conversation.turns
    text = max(re.findall("[a-z ]+", " | ".join(turn.text for turn in turns)), key=len)
    assert text in (tmp_path / "own-answers.html").read_text()
    for path in (page_path, tmp_path / "index.html", tmp_path / "own.html"):
        assert text not in path.read_text()
    assert "-answers.html" not in page_path.read_text()


def test_renamed_file_is_merged_with_its_model(release, tmp_path):
    results_directory = tmp_path / "results"
    for index, (model_name, task_name) in enumerate(
        [("a", TASK_NAME), ("b", TASK_NAME), ("a", "mph_rs_ubuntu5")]
    ):
        run_path = generate_run(model_name, [TASKS[task_name]], 1, size=20).save(results_directory)
        run_path.rename(results_directory / f"{index}.json")
    (results_directory / "replies.json").write_text('{"format": 1, "model": "a", "replies": []}')
    build_leaderboard(tmp_path)
    page = next(tmp_path.glob("models/a-*")).read_text()
    assert "AR ubuntu5" in page
    assert "RS ubuntu5" in page
