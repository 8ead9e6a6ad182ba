import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from generate_runs import create_task_record, generate_run
from support.built_in import TASKS
from support.runs import get_fixture_path

from mph_tasks.errors import MphError
from mph_tasks.leaderboard.site import build_leaderboard
from mph_tasks.leaderboard.submission import submit_runs
from mph_tasks.results.schema import Run

PUBLISHED_DIRECTORY = Path(__file__).parents[2] / "leaderboard"
TASK = TASKS["mph_ar_synth3"]


def save_forged_run(directory, get_changes, size=None):
    """Save a run whose totals follow from its scores, and from item metadata that is not the subset's."""
    run = generate_run("aaa", [TASK], 1, size=size)
    ((key, metadata),) = run.facts.items()
    run.facts[key] = metadata.model_copy(update=get_changes(metadata))
    logprobs = np.array(run.tasks[TASK.name].scores.logprobs)[:, None]
    run.tasks[TASK.name] = create_task_record(TASK, run.facts[key], logprobs)
    return run.save(directory)


def iter_json_slots(value):
    """Yield each container and key within `value`. Of a list, only the first element is visited."""
    for key in value if isinstance(value, dict) else range(min(len(value), 1)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from iter_json_slots(value[key])


def test_published_results_are_valid_and_table_is_current(tmp_path):
    results_directory = PUBLISHED_DIRECTORY / "results"
    assert len(submit_runs([results_directory], tmp_path)) == len(list(results_directory.iterdir()))
    build_leaderboard(tmp_path)
    assert (tmp_path / "table.md").read_text() == (PUBLISHED_DIRECTORY / "table.md").read_text(), (
        "run `mph leaderboard build`"
    )


def test_key_order_has_no_effect(tmp_path):
    published_path = next(PUBLISHED_DIRECTORY.glob("results/*gpt2*"))
    sorted_path = tmp_path / "sorted.json"
    sorted_path.write_text(json.dumps(json.loads(published_path.read_text()), sort_keys=True, indent=1))
    assert list(submit_runs([sorted_path], tmp_path).values()) == list(
        submit_runs([published_path], tmp_path).values()
    )


@pytest.mark.parametrize("size", [None, 40])
@pytest.mark.parametrize(
    "get_changes",
    [
        lambda metadata: {"rules": metadata.rules | {"last partner": [False] * len(metadata.ids)}},
        lambda metadata: {"gold": [1] * len(metadata.ids)},
        lambda metadata: {"chance": [0.01] * len(metadata.ids)},
        lambda metadata: {"ids": [f"other-{item_id}" for item_id in metadata.ids]},
    ],
    ids=["rules", "gold", "chance", "ids"],
)
def test_forged_metadata_is_refused(get_changes, size, tmp_path):
    path = save_forged_run(tmp_path / "results", get_changes, size)
    with pytest.raises(MphError, match="not those of synth3"):
        submit_runs([path], tmp_path / "board")
    if size:  # a partial result is never ranked, so it cannot affect other models
        build_leaderboard(tmp_path)
        assert "40 of 480 items" in (tmp_path / "table.md").read_text()
    else:
        with pytest.raises(MphError, match=f"{path.name}.*not those of synth3"):
            build_leaderboard(tmp_path)


def test_forged_subset_size_is_refused(tmp_path):
    content = generate_run("a", [TASK], 1, size=40).model_dump()
    content["tasks"][TASK.name]["subset_size"] = 40
    with pytest.raises(MphError, match="not those of synth3"):
        submit_runs([Run.model_validate(content).save(tmp_path)], tmp_path / "board")


def test_forged_total_adds_no_run(tmp_path):
    content = generate_run("forged", [TASK], 1).model_dump()
    content["tasks"][TASK.name]["totals"]["acc"] = (0.99, 0.0)
    paths = [generate_run("honest", [TASK], 1).save(tmp_path), Run.model_validate(content).save(tmp_path)]
    with pytest.raises(MphError, match=r"forged states acc 0\.99"):
        submit_runs(paths, tmp_path / "board")
    assert not (tmp_path / "board").exists()


def test_run_conflicting_with_stored_run_is_refused(tmp_path):
    run = generate_run("a", [TASK], 1, size=10)
    prompt_hash = run.tasks[TASK.name].prompt_hash
    first, second = (
        Run.model_validate_json(run.serialize().replace(prompt_hash, text)) for text in ("one", "two")
    )
    submit_runs([first.save(tmp_path)], tmp_path / "board")
    with pytest.raises(MphError, match=TASK.name):
        submit_runs([second.save(tmp_path)], tmp_path / "board")
    build_leaderboard(tmp_path / "board")


@pytest.mark.parametrize("format_number", [2, 3, 4])
def test_every_accepted_mutation_builds(format_number, tmp_path):
    rng = random.Random(format_number)
    generate_run("honest", [TASKS["mph_ar_synth4"]], 1).save(tmp_path / "board" / "results")
    accepted_count = 0
    for _ in range(60):
        content = json.loads(get_fixture_path(format_number).read_text())
        container, key = rng.choice(list(iter_json_slots(content)))
        container[key] = rng.choice([0, 1, -1, 7, 1e300, 10**30, 0.5, True, None, "x", "ar", [], {}])
        (tmp_path / "run.json").write_text(json.dumps(content))
        directory = shutil.copytree(
            tmp_path / "board", tmp_path / f"board-{accepted_count}", dirs_exist_ok=True
        )
        try:
            submit_runs([tmp_path / "run.json"], directory)
        except MphError:
            continue
        build_leaderboard(directory)
        accepted_count += 1
    assert 0 < accepted_count < 60
