"""`mph compare`, and the page of the docs that leads to it."""

import json
import re
import shlex
from pathlib import Path

import pytest
from generate_runs import generate_run, load_metadata
from support.built_in import STANDARD_TASKS, TASKS
from support.chats import build_dataset, generate_labelled_chat, save_csv, save_labelled_chat
from support.endpoints import Endpoint
from support.runs import MARKUP_NAME, create_picks, get_fixture_path, set_picks
from typer.testing import CliRunner

from mph_tasks.cli import app
from mph_tasks.registry import TaskRegistry

PAGE_PATH = Path(__file__).parents[2] / "docs" / "testing-a-bot.md"
TASK = TASKS["mph_ar_synth4"]


def invoke_mph(*arguments):
    """Return the exit status, and the output on one line."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


def save_run(name, is_correct, task=TASK):
    run = generate_run(name, [task], 0, size=len(is_correct))
    set_picks(run, task, lambda _, metadata: create_picks(is_correct, metadata))
    return run.save(Path(name))


def test_docs_lead_from_labelled_csv_to_failing_job(start_server):
    """With the old prompt the bot answers every question. With the new one it also needs a mention."""

    def get_response(body):
        texts = [message["content"] for message in body["messages"]]
        if "NO_REPLY" not in texts[0]:
            return json.dumps({"respond": texts[-1].endswith("?")})
        return "Sure." if re.search(r"\(to Helper\).*\?\Z", texts[-2]) else "NO_REPLY"

    save_labelled_chat(Path("labelled.csv"))
    blocks = re.findall(r"```(\w+) ?(\S*)\n(.*?)```", PAGE_PATH.read_text(), re.DOTALL)
    for _, file_name, block in blocks:
        if file_name:
            Path(file_name).write_text(block)
    commands = [line for language, _, block in blocks if language == "sh" for line in block.splitlines()]
    with start_server(Endpoint, get_response=get_response) as url:
        statuses, outputs = zip(
            *(
                invoke_mph(*shlex.split(line.replace("NAME", "chatty").replace("URL", url))[1:])
                for line in commands
            ),
            strict=True,
        )
    assert statuses == (0, 0, 0, 0, 1, 0)
    assert re.search(r"FAIL\. .* misses on speak_team_generative went from 0\.0 to", outputs[4])
    assert re.search(
        r"\| interruptions \|.*\| pass \|\n.*\| misses \|.*\| worse \|", Path("comparison.md").read_text()
    )
    content = json.loads(re.search(r'id="content">(.*?)</script>', Path("comparison.html").read_text())[1])
    baseline_answers, candidate_answers = content["tasks"][0]["answers"]
    assert {answer["replies"][0] for answer in baseline_answers} == {'{"respond": true}'}
    assert {answer["replies"][0] for answer in candidate_answers} == {"NO_REPLY"}
    assert invoke_mph("compare", "candidate", "baseline")[0] == 0


def test_fall_from_75_to_50_percent_fails():
    baseline = save_run("a", [index % 4 != 0 for index in range(56)])
    candidate = save_run("b", [index % 4 > 1 for index in range(56)])
    status, output = invoke_mph("compare", baseline, candidate)
    assert status == 1
    assert "acc on ar_synth4 went from 75.0 to 50.0" in output


@pytest.mark.parametrize(("max_drop", "expected_status"), [(None, 0), (10, 0), (9.9, 1)])
def test_insignificant_fall_fails_only_above_max_drop(max_drop, expected_status):
    paths = [save_run("a", [True] * 30), save_run("b", [index >= 3 for index in range(30)])]
    status, output = invoke_mph("compare", *paths, *([] if max_drop is None else ["--max-drop", max_drop]))
    assert status == expected_status
    assert bool(re.search(r"could have missed a fall of under [23]\d\.\d points", output)) == (status == 0)


def test_pass_on_three_items_says_nothing():
    status, output = invoke_mph("compare", save_run("a", [True] * 3), save_run("b", [False] * 3))
    assert status == 0
    assert "too few to show any fall" in output


def test_more_interruptions_fail_although_accuracy_rose(release):
    task = TASKS["mph_speak_channels"]
    for name in ("quiet", "eager"):
        run = generate_run(name, [task], 0)
        set_picks(
            run,
            task,
            lambda _, metadata, name=name: [
                1 if name == "quiet" else gold * (index % 5 > 0) for index, gold in enumerate(metadata.gold)
            ],
        )
        run.save(Path(name))
    status, output = invoke_mph("compare", "quiet", "eager", "--out", "c.md")
    assert status == 1
    assert "worse: interruptions on speak_channels went from 0.0 to" in output
    assert re.search(r"\| acc \|.* \| −\d.*\| pass \|", Path("c.md").read_text())


def test_figures_are_those_of_report(release):
    for name, skill in ((MARKUP_NAME, 2), ("b", 1.7)):
        generate_run(name, STANDARD_TASKS, skill, seed=len(name)).save(Path("runs", str(skill)))
    assert invoke_mph("compare", "runs/2", "runs/1.7", "--out", "c.md")[0] == 1
    assert "<img" not in Path("c.md").read_text()
    invoke_mph("report", "runs", "--out", "r.json", "--out", "r.md")
    scores = json.loads(Path("r.json").read_text())["ranking"]["mean"]["scores"]
    expected = " | ".join(f"{100 * scores[label]['value']:.1f}" for label in (MARKUP_NAME, "b"))
    assert re.search(rf"\| all tasks \| mean \| [\d,]+ \| {expected} \|", Path("c.md").read_text())
    misses = re.search(r"speak_channels \| misses \| \d+ \| \S+ \| (\S+) \|", Path("c.md").read_text())[1]
    assert re.search(rf"\| b \| 0\.5 \| [^|]+ \| {misses} \(", Path("r.md").read_text())


def test_run_equals_itself_and_reply_tasks_are_checked():
    status, output = invoke_mph("compare", get_fixture_path(2), get_fixture_path(2))
    assert status == 0
    assert "bits per byte" in Path("comparison.md").read_text()
    assert "(after) against the baseline" in output


def test_fall_in_few_large_channels_fails():
    sizes = [120, 100, 80, *[4] * 9]
    rows = [
        [channel, *row]
        for channel, size in enumerate(sizes)
        for row in generate_labelled_chat(size, seed=channel)
    ]
    path = save_csv(Path("chat.csv"), rows, header=("channel", "author", "text", "label"))
    dataset = build_dataset(path, Path("team"), "--assistant", "Helper", "--column", "label=label")
    task = TaskRegistry([str(dataset)]).get_task("mph_speak_team")
    sources = load_metadata(task, None).sources
    baseline = save_run("a", [True] * len(sources), task)
    candidate = save_run("b", [sources.count(source) < 10 for source in sources], task)
    assert invoke_mph("compare", baseline, candidate)[0] == 1


def test_one_rebuilt_task_stops_comparison():
    other_task = TASKS["mph_ar_synth3"]
    for name in "ab":
        run = generate_run(name, [TASK, other_task], 1, size=5)
        data_hash = other_task.subset.data_hash
        Path(f"{name}.json").write_text(
            run.serialize().replace(data_hash, data_hash if name == "a" else "other")
        )
    assert invoke_mph("compare", "a.json", "b.json")[0] == 2


def test_unshared_items_are_counted():
    status, output = invoke_mph("compare", save_run("a", [True] * 50), save_run("b", [True] * 20))
    assert status == 0
    assert "Left out: 30 of the baseline's answers" in output


def test_incomparable_runs_exit_with_2():
    baseline = save_run("a", [True] * 5)
    Path("rebuilt.json").write_text(baseline.read_text().replace(TASK.subset.data_hash, "other"))
    Path("broken.json").write_text(baseline.read_text()[:99])
    Path("mine.md").write_text("mine")
    save_run("two/x", [True] * 5)
    save_run("two/y", [True] * 5)
    messages_by_arguments = {
        (save_run("b", [True] * 5, TASKS["mph_ar_synth3"]),): "share no item of any task",
        ("rebuilt.json",): "different versions of the data of mph_ar_synth4",
        ("broken.json",): "Cannot read broken.json",
        ("absent",): "does not exist",
        ("two",): "holds 2 models",
        (baseline, "--out", "mine.md"): "mine.md exists",
        (baseline, "--out", "a.pdf"): "must end in .md or .html",
    }
    for arguments, message in messages_by_arguments.items():
        status, output = invoke_mph("compare", baseline, *arguments)
        assert (status, message in output) == (2, True), output
