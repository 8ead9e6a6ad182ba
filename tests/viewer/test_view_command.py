"""`mph view`, and the file of replies that it reads."""

import json
import re
import shutil
from pathlib import Path

import pytest
from generate_runs import generate_run
from support.built_in import TASKS, load_task_items
from support.chats import run_mph
from support.endpoints import KEY, Endpoint, run_endpoint
from support.runs import get_fixture_path
from support.tiny_models import evaluate_tasks

from mph_tasks.errors import MphError
from mph_tasks.registry import TaskRegistry
from mph_tasks.results.lm_eval_output import convert_to_run
from mph_tasks.results.run_files import read_run_file
from mph_tasks.results.schema import FORMAT


def read_viewer_content(path):
    return json.loads(re.search(r'id="content">(.*?)</script>', Path(path).read_text())[1])


@pytest.mark.parametrize(
    ("task_name", "metric"),
    [
        ("mph_ar_synth4", "acc"),
        ("mph_ar_synth4_renamed", "acc"),
        ("mph_ar_synth4_conv_struct_medium", "acc"),
        ("mph_rs_synth4", "acc_pmi"),
        ("mph_speak_channels", "acc"),
        ("mph_thread_channels", "acc"),
    ],
)
def test_answers_match_lm_eval_samples(task_name, metric, lm, release, tmp_path):
    results = evaluate_tasks(lm, task_name, limit=12)
    run_mph(
        "view", convert_to_run(results, results["samples"].get).save(tmp_path), "--out", tmp_path / "v.html"
    )
    content = read_viewer_content(tmp_path / "v.html")
    ((answers,),) = (task["answers"] for task in content["tasks"])
    samples = results["samples"][task_name]
    for item, answer, sample in zip(content["itemSets"][0]["items"], answers, samples, strict=True):
        assert item["id"] == sample["doc"]["id"]
        assert (answer["pick"] == item["gold"]) == sample[metric]
        assert (item["rulePick"] == item["gold"]) == sample["acc"] - sample["lift"]
        if metric == "acc":
            assert answer["probabilities"][item["gold"]] == pytest.approx(sample["gold_prob"], abs=1e-3)
        prompt = sample["arguments"][0][0]
        for start, stop in item["turns"]:
            for speaker, _, _, text in content["turns"][start:stop][:-1]:
                assert speaker in prompt
                assert text.split()[-1] in prompt


def test_replies_are_stored_beside_run_file(start_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with start_server(
        Endpoint, get_response=lambda body: f"A secret reply to {len(body['messages'])}"
    ) as url:
        run_endpoint(url, limit=3)
    (replies_path,) = tmp_path.glob("runs/*.replies.json")
    (run_path,) = set(tmp_path.glob("runs/*")) - {replies_path}
    assert "secret" not in run_path.read_text()
    run_mph("view", *tmp_path.glob("runs/*.json"))
    (answers,) = read_viewer_content("answers.html")["tasks"][0]["answers"]
    assert [answer["replies"] for answer in answers] == [["A secret reply to 1", "A secret reply to 3"]] * 3
    run_mph("leaderboard", "add", "runs")
    assert ["secret" in path.read_text() for path in tmp_path.glob("leaderboard/results/*")] == [False]
    replies_path.unlink()
    run_mph("view", "runs")
    assert "secret" not in Path("answers.html").read_text()


def test_replies_format_1_opens(tmp_path):
    """Never edit the fixture: users hold others like it."""
    run_path = Path(shutil.copy(get_fixture_path(5), tmp_path))
    fixture_path = Path(__file__).with_name("replies-format-1.json")
    shutil.copy(fixture_path, run_path.with_suffix(".replies.json"))
    expected = json.loads(fixture_path.read_text())["tasks"]
    assert {name: read_run_file(run_path).tasks[name].scores.reply_texts for name in expected} == expected


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 2}', "Upgrade mph-tasks"), ('{"format": 1, "tas', r"\.replies\.json")]
)
def test_unreadable_replies_are_named(text, message, tmp_path):
    run_path = Path(shutil.copy(get_fixture_path(5), tmp_path))
    run_path.with_suffix(".replies.json").write_text(text)
    with pytest.raises(MphError, match=message):
        run_mph("view", run_path, "--out", tmp_path / "v.html")


def test_own_chats_need_their_dataset(team_dataset, tmp_path):
    task = TaskRegistry([str(team_dataset)]).get_task("mph_ar_team4")
    arguments = ["view", generate_run("a", [task], 1).save(tmp_path), "--out", tmp_path / "v.html"]
    with pytest.raises(MphError, match=r"mph_ar_team4.*--data"):
        run_mph(*arguments)
    assert not (tmp_path / "v.html").exists()
    run_mph(*arguments, "--data", team_dataset)
    assert len(read_viewer_content(tmp_path / "v.html")["itemSets"][0]["items"]) == len(load_task_items(task))


def test_run_on_other_data_is_not_joined_to_current_chats(tmp_path):
    tasks = [TASKS["mph_ar_synth3"], TASKS["mph_ar_synth4"]]
    run = generate_run("a", tasks, 1, size=5)
    old_hash = run.tasks["mph_ar_synth3"].data_hash
    (tmp_path / "run.json").write_text(run.serialize().replace(old_hash, "other"))
    output = run_mph("view", tmp_path / "run.json", "--out", tmp_path / "v.html")
    assert "Not shown: mph_ar_synth3. The run is of another version" in output
    assert [task["id"] for task in read_viewer_content(tmp_path / "v.html")["tasks"]] == ["mph_ar_synth4"]


@pytest.mark.parametrize("format_number", range(1, FORMAT + 1))
def test_report_on_every_format_has_no_dead_link(format_number, release, tmp_path):
    run_mph("report", get_fixture_path(format_number), "--out", tmp_path / "r.html")
    assert ("r-answers.html" in (tmp_path / "r.html").read_text()) == (tmp_path / "r-answers.html").exists()


def test_show_takes_an_item_id():
    item = load_task_items(TASKS["mph_ar_synth3"])[7]
    assert run_mph("show", "mph_ar_synth3", item.id) == run_mph("show", "mph_ar_synth3", 7)
    with pytest.raises(MphError, match=r"no item 'synth3-x'.*index from 0"):
        run_mph("show", "mph_ar_synth3", "synth3-x")
