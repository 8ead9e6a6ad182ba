import pytest
from generate_runs import generate_run
from support.built_in import TASK_INDEX, TASKS, merge_model_runs
from support.chats import build_dataset, generate_chat, run_mph, save_csv
from support.runs import read_fixture, replace_model_fields

import mph_tasks
from mph_tasks.analysis.evaluation import load_evaluations
from mph_tasks.errors import MphError
from mph_tasks.registry import TaskRegistry
from mph_tasks.results.merging import merge_runs
from mph_tasks.results.model_labels import create_model_labels
from mph_tasks.results.schema import Run
from mph_tasks.results.task_index import TaskIndex

TASK = TASKS["mph_ar_synth5"]


def count_models(runs):
    return len(list(merge_runs(runs, TASK_INDEX)))


def test_model_identity():
    run = read_fixture(1)
    assert merge_model_runs(replace_model_fields(run, revision=None), run).model == run.model
    for fields in ({"weights": "other"}, {"instruction": "abc"}, {"chat": False}):
        assert count_models([run, replace_model_fields(run, **fields)]) == 2


def test_current_prompt_wins_and_other_prompts_conflict():
    run = generate_run("a", [TASK], 1, size=10)
    prompt_hash = run.tasks[TASK.name].prompt_hash
    first, second = (
        Run.model_validate_json(run.serialize().replace(prompt_hash, text)) for text in ("one", "two")
    )
    assert merge_model_runs(run, first).results == run.results
    with pytest.raises(MphError, match=TASK.name):
        merge_model_runs(first, second)


@pytest.mark.parametrize(
    ("weights", "other_skill", "expected_count"), [(None, 4, 2), ("hash", 4, 1), ("hash", -4, 2)]
)
def test_rounding_is_tolerated_only_with_known_weights(weights, other_skill, expected_count):
    runs = [
        replace_model_fields(generate_run("a", [TASK], skill), weights=weights) for skill in (10, other_skill)
    ]
    assert runs[1].tasks[TASK.name].get_total("acc") < 1
    assert count_models(runs) == expected_count


def test_largest_result_wins_in_any_order():
    other_task = TASKS["mph_rs_synth5"]
    large = generate_run("a", [TASK], 10, size=30)  # always correct, so that the two runs agree
    small = generate_run("a", [TASK, other_task], 10, size=10)
    other_model = generate_run("b", [TASK], 1, size=10)
    for runs in ([large, small, other_model], [small, large, other_model]):
        first, second = merge_runs(runs, TASK_INDEX)
        assert {name: record.count for name, record, _ in first.results} == {
            TASK.name: 30,
            other_task.name: 10,
        }
        assert second.model.name == "b"


def test_results_on_different_data_stay_separate(tiny_model, tmp_path):
    dataset = tmp_path / "my:data"  # MPH_DATA could not name it

    def rebuild_and_run(message_count, seed):
        build_dataset(
            save_csv(tmp_path / "chat.csv", generate_chat(message_count, seed)),
            dataset,
            "--window",
            8,
            "--force",
        )
        run_mph("run", tiny_model, "--tasks", "mph_ar_team4", "--data", dataset, "--out", tmp_path / "runs")
        return len(mph_tasks.load("team4", dataset))

    def load_item_counts(task_index):
        (evaluation,) = load_evaluations([tmp_path / "runs"], task_index)
        (notice,) = evaluation.notices
        assert "team4" in notice
        return sorted(evaluation.answers["heading"].value_counts())

    old_count = rebuild_and_run(600, 0)
    new_count = rebuild_and_run(200, 1)
    assert load_item_counts(TASK_INDEX) == [new_count, old_count]
    assert load_item_counts(TaskIndex(TaskRegistry([str(dataset)]))) == [new_count]
    output = run_mph("report", tmp_path / "runs", "--out", tmp_path / "report.html", "--data", dataset)
    assert f"of {new_count} items" in " ".join(output.split())


def test_labels_distinguish_models():
    model = generate_run("a", [TASK], 1, size=1).model
    fields_by_label = {
        "x/m": {"name": "x/m"},
        "y/m": {"name": "y/m"},
        "n (tuned)": {"name": "z/n", "tuned": "from m"},
        "o, chat template": {"name": "z/o"},
        "o, no chat template": {"name": "z/o", "chat": False},
    }
    assert create_model_labels(
        [model.model_copy(update=fields) for fields in fields_by_label.values()]
    ) == list(fields_by_label)
