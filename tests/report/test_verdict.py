"""What a report says first. The wording is the product here, so these tests match its key phrases."""

import re

import numpy as np
import pytest
from generate_runs import generate_run
from support.built_in import STANDARD_TASKS, TASKS, compare_models, merge_model_runs
from support.chats import run_mph
from support.endpoints import KEY, MODEL_NAMES, Endpoint, run_endpoint
from support.runs import create_picks, evaluate_picks, generate_evaluation, read_table, set_picks
from support.tiny_models import save_model

from mph_tasks.errors import MphError
from mph_tasks.report.document import Document, Section, Table
from mph_tasks.report.formatting import AT_CHANCE
from mph_tasks.report.multi_model import create_report
from mph_tasks.report.renderers.terminal import print_document
from mph_tasks.report.single_model import create_model_report
from mph_tasks.results.run_files import read_runs

pytestmark = pytest.mark.usefixtures("release")
TWO_TASKS = [TASKS["mph_ar_ubuntu5"], TASKS["mph_rs_ubuntu5"]]
JARGON = ["lift", "degree", "cppl", "conv_struct", "acc_pmi", "gold_prob", "hangover"]


@pytest.mark.parametrize("model_count", [1, 3, 10])
def test_verdict_fits_one_screen_without_jargon(model_count, tmp_path):
    for index in range(model_count):
        generate_run(f"owner/model-{index}", STANDARD_TASKS, 1 + index / 10, index).save(tmp_path / "runs")
    output = run_mph("report", tmp_path / "runs", "--out", tmp_path / "a.html").rpartition("Wrote")[0]
    lines = output.splitlines()
    assert len(lines) <= (20 + model_count if model_count > 3 else 20)
    assert max(map(len, lines)) <= 100
    assert "mph_standard" in " ".join(lines[:7])
    assert not [word for word in JARGON if word in output.lower()]


@pytest.mark.parametrize(("skill", "relation"), [(1, "but worse than"), (4, "and better than")])
def test_relation_to_rule(skill, relation):
    assert relation in create_model_report(generate_evaluation("a", TWO_TASKS[:1], skill)).verdict[0]


@pytest.mark.parametrize(
    ("tasks", "skill"),
    [(STANDARD_TASKS, -1), (STANDARD_TASKS, 0), ([TASKS["mph_ar_ubuntu5_conv_struct_medium"]], 0.1)],
)
def test_model_at_chance_gets_no_findings(tasks, skill):
    (paragraph,) = create_model_report(generate_evaluation("a", tasks, skill)).verdict
    assert AT_CHANCE in paragraph
    assert "rule" not in paragraph


def test_wide_interval_around_chance_is_inconclusive():
    """30 of 48 right, where chance is 50%."""
    evaluation = evaluate_picks(
        [TASKS["mph_rs_ubuntu5"]], lambda _, metadata: create_picks(np.arange(48) < 30, metadata), size=48
    )
    report = create_model_report(evaluation)
    assert "62.5%" in report.verdict[0]
    assert "cannot tell whether that is better than chance" in report.verdict[0]
    assert AT_CHANCE not in str(report.sections) + str(report.verdict)


def test_unparsed_replies_are_named_as_cause(start_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with start_server(Endpoint, get_response=lambda body: "Hard to say.") as url:
        outputs = [run_endpoint(url, models=models, limit=30) for models in (["chatty"], MODEL_NAMES[:2])]
    for output in outputs:
        assert "100.0% of the items got no answer" in output
        assert "gave no single decision" in output
        assert AT_CHANCE not in output


@pytest.mark.parametrize("model_count", [1, 2])
def test_mean_of_other_tasks_is_not_called_overall(model_count):
    tasks = [*TWO_TASKS, TASKS["mph_said_channels"]]
    report = create_report(
        [generate_evaluation(f"m{seed}", tasks, 2, seed, size=60) for seed in range(model_count)]
    )
    verdict = " ".join(report.verdict)
    assert "that of ar_ubuntu5 and rs_ubuntu5. It cannot be compared with the overall score" in verdict
    assert "It leaves out said_channels" in verdict
    assert "Overall" not in str(report.sections) + str(report.verdict_table)


@pytest.mark.parametrize(("skill", "is_offered"), [(1, False), (5, True)])
def test_threshold_is_offered_only_if_it_beats_mention_rule(skill, is_offered):
    report = create_model_report(generate_evaluation("a", [TASKS["mph_speak_channels"]], skill))
    (finding,) = (paragraph for paragraph in report.verdict if paragraph.startswith("As a bot"))
    assert ("with the threshold" in finding) == is_offered
    assert "the rule “only when named” answers 39%" in finding
    assert (read_table(report, "Speaking up")[1]["Threshold"] != "not worth using") == is_offered


def test_two_model_verdict_has_interruptions():
    task = TASKS["mph_speak_channels"]
    runs = [generate_run(name, [task], 0) for name in ("always", "never")]
    for pick, run in enumerate(runs):
        set_picks(run, task, lambda _, metadata, pick=pick: [pick] * len(metadata.ids))
    verdict = " ".join(compare_models(*map(merge_model_runs, runs)).verdict)
    assert "always answers 100% of the messages for it, and interrupts on 82.5 of every 100" in verdict
    assert "never answers 0% and interrupts on 0.0" in verdict


def test_weak_question_and_degree_slope_are_named():
    run = generate_run("a", STANDARD_TASKS, 4)
    thread_task = TASKS["mph_thread_channels"]
    run.tasks.update(generate_run("a", [thread_task], 0).tasks)
    set_picks(
        run,
        TASKS["mph_ar_channels"],
        lambda _, metadata: create_picks(np.array(metadata.measures["degree"]) < 3, metadata),
    )
    verdict = " ".join(create_model_report(merge_model_runs(run)).verdict)
    assert f"above chance on “{thread_task.question.description}”" in verdict
    assert re.search(r"On channels, it finds the addressee \d+\.\d points less", verdict)


def test_clear_winner_is_named():
    skills = {"low": 0.9, "high": 2.5, "similar": 0.9}
    report = compare_models(
        *(generate_evaluation(name, TWO_TASKS, skills[name], seed) for seed, name in enumerate(skills))
    )
    assert report.verdict[0].startswith("high beats every other model")


def test_unclear_winner_gets_required_item_count():
    report = compare_models(
        *(generate_evaluation(name, TWO_TASKS, 1, seed, size=60) for seed, name in enumerate("ab"))
    )
    item_count, required_count = re.search(r"these (\d+) items.*About ([\d,]+)", report.verdict[0]).groups()
    assert int(item_count) == 120
    assert int(required_count.replace(",", "")) >= 240


def test_unranked_model_gets_warning():
    sizes = {"a": None, "b": None, "partial": 30}
    report = compare_models(
        *(generate_evaluation(name, TWO_TASKS, 2, size=size) for name, size in sizes.items())
    )
    assert re.fullmatch("Not ranked.*: partial.", report.warnings[0])


def test_models_without_shared_items_are_refused():
    with pytest.raises(MphError, match="a and b share no item"):
        compare_models(generate_evaluation("a", TWO_TASKS[:1], 1), generate_evaluation("b", TWO_TASKS[1:], 1))


def test_failing_model_does_not_lose_other_runs(tiny_model, team_dataset, tmp_path):
    other_model = save_model(tmp_path / "other", embedding_offset=0.5)
    options = ["--tasks", f"{team_dataset}/", "--limit", 3, "--out", tmp_path / "runs"]
    with pytest.raises(MphError, match="absent: Cannot load"):
        run_mph("run", tiny_model, tmp_path / "absent", other_model, *options)
    assert len({run.model.identity for run in read_runs([tmp_path / "runs"])}) == 2
    assert re.search(r"Rank +Model +Mean of 11 +ar +rs", run_mph("run", tiny_model, other_model, *options))


def test_escape_sequences_are_removed(capsys):
    text = "a\x1b[2Jb"
    print_document(
        Document(text, [text], [text], [Section("s", text, [Table([text], [[text]], text, text)])])
    )
    output = capsys.readouterr().out
    assert "\x1b" not in output
    assert output.count("a[2Jb") == 8
