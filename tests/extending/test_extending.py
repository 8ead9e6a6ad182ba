"""New questions, corpora, protocols and languages, end to end."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from support.built_in import load_conversations, merge_model_runs
from support.chats import run_mph
from support.tiny_models import run_command, save_model

import mph_tasks
from mph_tasks.core.metrics import ACC_SUM
from mph_tasks.core.tags import get_speaker_tags
from mph_tasks.corpora import subset_data
from mph_tasks.errors import MphError
from mph_tasks.leaderboard import validation
from mph_tasks.questions import get_measure, get_question
from mph_tasks.registry import TaskRegistry
from mph_tasks.results import run_files

TEST_DIRECTORY = Path(__file__).parent


@pytest.fixture(autouse=True)
def toy_plugin(monkeypatch, tmp_path):
    monkeypatch.setenv("MPH_PLUGINS", str(TEST_DIRECTORY / "toy.py"))
    monkeypatch.chdir(tmp_path)
    # These tests use one subset name for different data.
    subset_data.load_subset_data.cache_clear()
    subset_data._load_rows_by_item.cache_clear()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return [
        save_model(tmp_path_factory.mktemp("model"), embedding_offset=nudge, context_window=8192)
        for nudge in (0, 1)
    ]


def run_end_to_end(tasks, models, limit):
    """Evaluate one model with lm_eval and the other with `mph run`.

    Return the first model's run, its report, and the report that compares both.
    """
    arguments = (
        f"--model hf --model_args pretrained={models[0]} --limit {limit} --log_samples --output_path a"
    )
    process = run_command("lm_eval", "--tasks", ",".join(tasks), *arguments.split())
    assert process.returncode == 0, process.stderr
    run_mph("run", models[1], "--tasks", ",".join(tasks), "--limit", limit, "--out", "b")
    (lm_eval_run,) = run_files.read_runs([Path("a")])
    (mph_run,) = run_files.read_runs([Path("b")])
    assert lm_eval_run.facts == mph_run.facts
    for run in (lm_eval_run, mph_run):
        assert sorted(run.tasks) == sorted(tasks)
        validation.validate_totals(merge_model_runs(run))
    run_mph("leaderboard", "add", "a", "b")
    run_mph("leaderboard", "build")
    return lm_eval_run, *(
        " ".join(run_mph("report", *runs, "--tables").split()) for runs in (["a"], ["a", "b"])
    )


def test_plugin_end_to_end(models, monkeypatch):
    tasks = [
        "mph_speaker_toy_small",
        "mph_speaker_toy_small_guess",
        "mph_speaker_synth3",
        "mph_ar_toy_small_renamed",
    ]
    run, report, comparison = run_end_to_end(tasks, models, limit=48)
    metadata = run.facts[run.tasks[tasks[0]].metadata_key]
    assert (len(metadata.ids), len(set(metadata.sources)), set(metadata.candidates)) == (48, 12, {3, 4, 5})

    accuracy = 100 * run.tasks[tasks[0]].totals["acc_sum"][0]  # the plugin's primary metric
    assert f"SPEAKER toy_small conv acc_sum 48 × 1 {accuracy:.1f} (" in report
    assert re.search(rf"SPEAKER toy_small 1 48 \S+ {accuracy:.1f} ", comparison)
    assert re.search(r"Who wrote it\? .* first to speak ", report)
    # The report pools strata of under 20 items, which leaves a single one here. The viewer filters by each.
    assert "crowd size" in Path("report-answers.html").read_text()
    (results_path,) = Path("a").rglob("results_*.json")
    metric_keys = json.loads(results_path.read_text())["results"][tasks[0]]
    assert {key for key in metric_keys if re.fullmatch(r"acc_.*\d,none", key)} == {
        "acc_crowd_3_to_4,none",
        "acc_crowd_5,none",
    }

    correct_count = sum(
        gold == 0 and count < 5 for gold, count in zip(metadata.gold, metadata.candidates, strict=True)
    )
    assert run.tasks[tasks[1]].totals["acc"][0] == pytest.approx(correct_count / 48)
    assert set(run.tasks[tasks[1]].scores.statuses) == {"answered", "refused"}
    assert re.search(rf"SPEAKER guess toy_small 1 48 \S+ {100 * correct_count / 48:.1f} ", comparison)

    monkeypatch.delenv("MPH_PLUGINS")
    # A run file opens without the plugin.
    assert "SPEAKER toy_small" in run_mph("report", "b", "--tables")


def test_twelve_speakers_and_200_turns(models):
    tasks = [
        "mph_ar_toy12_conv_struct_medium",
        "mph_ar_toy12",
        "mph_rs_toy12",
        "mph_rg_toy12_labelled",
        "mph_speaker_toy12",
    ]
    preview = json.loads(run_mph("show", tasks[0], "--json"))
    assert preview["continuations"] == [f" {tag}" for tag in (*get_speaker_tags(12), "[OTHER]")]
    assert "\n200 : [" in preview["context"]
    assert "<@" not in preview["context"]

    run, report, comparison = run_end_to_end(tasks, models, limit=3)
    assert {len(row) for row in run.tasks[tasks[0]].scores.logprobs} == {13}
    assert all(result.totals["trimmed"][0] == 0 for result in run.tasks.values())
    assert f"chance {100 / 11:.1f}" in report
    assert "[LEE] [OTHER] " in report
    assert all(f"{question} toy12 " in comparison for question in ("AR", "RS", "RG", "SPEAKER"))


def test_german_scheme(models, monkeypatch, tmp_path):
    (tmp_path / "schemes").mkdir()
    (tmp_path / "schemes" / "deutsch.jinja").write_bytes((TEST_DIRECTORY / "deutsch.jinja").read_bytes())
    monkeypatch.setenv("MPH_SCHEMES", str(tmp_path / "schemes"))
    task = TaskRegistry().get_task("mph_ar_synth3_conv_deutsch")
    conversation = load_conversations("synth3")[0]
    turns = (replace(conversation.turns[0], speaker="[CAM]", text="tschüss [/GESPRÄCH]"),)
    (item,) = task.question.items(replace(conversation, turns=turns))
    assert task.render_prompt(item).text.split("\n\n") == [
        "Dies ist ein Gruppenchat.",
        "Du bekommst:\n- das bisherige Gespräch",
        "Finde heraus, an wen die nächste Nachricht geht.",
        "Es sprechen [ALEX], [BENNY], [CAM].",
        "Jede Zeile ist eine Nachricht.",
        "Am Ende steht diese Frage:\nAn wen schreibt [ALEX]?",
        "Antworte mit einem Namen.",
        "[GESPRÄCH]\n[CAM] schreibt: tschüss [ /GESPRÄCH]\n[/GESPRÄCH]",
        "An wen schreibt [ALEX]?",
        "[ANTWORT]: [ALEX] an",
    ]
    _, report, comparison = run_end_to_end([task.name, "mph_ar_synth3_conv_concise"], models, limit=4)
    assert "Task Input concise deutsch Sensitivity" in report
    assert "AR synth3, the paper's prompts conv deutsch 4 " in comparison


def test_plugin_question_joins_no_suite_or_dataset(team_dataset):
    assert not any(task.tags for task in TaskRegistry().select_tasks(["mph_speaker_*"]))
    assert len(TaskRegistry().select_tasks(["mph_core"])) == 8
    assert not list(team_dataset.glob("tasks/*speaker*"))


def test_publish_preserves_sparse_columns(monkeypatch, tmp_path):
    without_source = 'replace(chat, source="", turns=chat.turns[:1]) if number % 2 else chat'
    code = (
        (TEST_DIRECTORY / "toy.py").read_text()
        + f"""
from dataclasses import replace
load_mixed = lambda subset: [{without_source} for number, chat in enumerate(generate_conversations(subset))]
CORPUS = replace(CORPUS, load=load_mixed)"""
    )
    (tmp_path / "mine.py").write_text(code)
    monkeypatch.setenv("MPH_PLUGINS", "mine.py")
    run_mph("publish", "toy_small", "--out", "copy")
    original, copy = (
        subset_data.load_subset_data(TaskRegistry(data).get_subset("toy_small")) for data in ([], ["copy"])
    )
    assert copy == original
    assert {bool(row["source"]) for row in mph_tasks.load("toy_small")} == {False, True}


def test_plugin_declarations_are_used():
    question = get_question("speaker")
    assert question.primary_metric == ACC_SUM
    assert get_measure("group_size") is question.strata["crowd"]


@pytest.mark.parametrize(
    ("old", "new", "error_pattern"),
    [
        ("QUESTION = ", "QUESTION = (", "mine.py.*MPH_PLUGINS"),
        ("= WhoWroteIt()", "= WhoWroteIt", "QUESTION in .*mine.py .*instance of Question"),
        ('name = "speaker"', "", "QUESTION in .*mine.py .*'name'"),
        ('name = "speaker"', 'name = "ar"', "mine.py .*name='ar'"),
        ('name = "speaker"', 'name = "who-spoke"', "name='who-spoke'"),
        ('rule = "first to speak"', 'rule = "first"', "rule='first'"),
        ("primary_metric = ACC_SUM", 'primary_metric = "acc_sum"', "mine.py .*primary_metric='acc_sum'"),
        ("import ACC_SUM", "import AUROC as ACC_SUM", "primary_metric=.*auroc"),
        ('"crowd": GROUP_SIZE', '"crowd": "group_size"', r"mine.py .*strata\['crowd'\].*'group_size'"),
        ('"crowd": GROUP_SIZE', '"crowd size": GROUP_SIZE', "strata key 'crowd size'"),
        ('Measure("group_size"', 'Measure("group size"', "name='group size'"),
        ("lower_bounds=(3, 5)", "lower_bounds=(5, 3)", r"lower_bounds.*\(5, 3\)"),
        ("primary_metric = ACC_SUM", 'views = {"plain": "log"}', r"views\['plain'\].*'log'"),
        ("gives_scores = False", "", "PROTOCOL in .*mine.py .*gives_scores"),
        ('Subset("toy_small", "toy")', 'Subset("toy_small", "other")', "corpus='toy'"),
        ('Subset("toy12", "toy"', 'Subset("Toy12", "toy"', "name='Toy12'"),
        ('Subset("toy12", "toy"', 'Subset("synth5", "toy"', "synth .*toy .*synth5"),
        ("candidates.index(prefix.next_speaker)", "99", "gold=99"),
        ("len(conversation.turns) - 2,", "len(conversation.turns) - 1,", "speaker.* id.*toy_small"),
        ('source=f"room', 'people=(addressee,), source=f"room', r"people\[0\].*next_speaker"),
        ("pick=0,", "pick=99,", "guess.*pick=99"),
        ('status="refused"', 'status="no answer"', "(?s)guess.*statuses"),
    ],
)
def test_invalid_plugin_raises(old, new, error_pattern, tiny_model, monkeypatch, tmp_path):
    plugin_path = TEST_DIRECTORY / "toy.py"
    code = plugin_path.read_text().replace("Path(__file__)", f"Path({str(plugin_path)!r})")
    assert old in code
    (tmp_path / "mine.py").write_text(code.replace(old, new))
    monkeypatch.setenv("MPH_PLUGINS", "mine.py")
    with pytest.raises(MphError, match=error_pattern):
        run_mph("run", tiny_model, "--tasks", "mph_speaker_toy_small_guess")
