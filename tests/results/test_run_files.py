import json
import shutil
from pathlib import Path

import pytest
from generate_runs import generate_run
from lm_eval.models.huggingface import HFLM
from support.built_in import TASKS, merge_model_runs
from support.chats import run_mph
from support.runs import get_fixture_path
from support.tiny_models import evaluate_tasks, run_command

from mph_tasks.errors import MphError
from mph_tasks.leaderboard.validation import validate_totals
from mph_tasks.report.formatting import format_percent
from mph_tasks.results.lm_eval_output import convert_to_run
from mph_tasks.results.run_files import read_runs
from mph_tasks.results.schema import Run

TASK_NAMES = "mph_ar_synth3_renamed,mph_rs_synth3"


@pytest.fixture(scope="module")
def lm_eval_output(tiny_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("output")
    options = f"--tasks {TASK_NAMES} --model_args pretrained={tiny_model},token=hf_secret --limit 12"
    process = run_command(
        "lm_eval", "--model", "hf", *options.split(), "--log_samples", "--output_path", directory
    )
    assert process.returncode == 0, process.stderr
    return directory


def test_lm_eval_output_converts_without_private_data(lm_eval_output, tiny_model):
    (run,) = read_runs([lm_eval_output])
    validate_totals(merge_model_runs(run))
    assert [len(record.scores.ids) for record in run.tasks.values()] == [12, 12]
    assert (run.model.name, run.model.dtype, run.model.chat) == (Path(tiny_model).name, "float32", False)
    assert not any(
        private_text in run.model_dump_json() for private_text in ("hf_secret", tiny_model, "[ALEX]")
    )


def test_output_without_samples_gives_totals(lm_eval_output, tmp_path):
    shutil.copy(next(lm_eval_output.rglob("results_*.json")), tmp_path)
    output = run_mph("report", tmp_path, "--tables", "--out", tmp_path / "report.html")
    (run,) = read_runs([lm_eval_output])
    assert "--log_samples" in output
    assert (
        f"mph_rs_synth3: acc_pmi {format_percent(run.tasks['mph_rs_synth3'].get_total('acc_pmi'))} ("
        in output
    )


@pytest.mark.parametrize(
    ("truncate", "message"),
    [(lambda lines: "\n".join(lines[:5]), "count=12"), (lambda lines: lines[0][:99], "line 1 of samples_")],
    ids=["lines", "within a line"],
)
def test_truncated_samples_are_refused(truncate, message, lm_eval_output, tmp_path):
    samples_path = next(shutil.copytree(lm_eval_output, tmp_path / "copy").rglob("samples_mph_rs*"))
    samples_path.write_text(truncate(samples_path.read_text().splitlines()))
    with pytest.raises(MphError, match=message):
        list(read_runs([tmp_path]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format":1', '"format":99', "99"),
        ('"logprobs":[[-', '"logprobs":[[', "logprobs"),
        ('"tokens":[[', '"tokens":[[1,', "number of scores"),
        ('"name":"', '"name":"\\u001b', "model.name"),
        ('"facts":{', '"facts":', ""),
    ],
)
def test_corrupt_run_file_is_named(old, new, message, tmp_path):
    (tmp_path / "run.json").write_text(get_fixture_path(1).read_text().replace(old, new, 1))
    with pytest.raises(MphError, match=rf"run\.json: .*{message}"):
        list(read_runs([tmp_path]))


def test_likelihood_task_rejects_picks():
    content = generate_run("a", [TASKS["mph_ar_synth3"]], 1, size=2).model_dump()
    task = content["tasks"]["mph_ar_synth3"]
    task["scores"] = {"ids": task["scores"]["ids"], "picks": [1, 2], "statuses": ["answered"] * 2}
    with pytest.raises(ValueError, match="protocol=likelihood"):
        Run.model_validate(content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reencoded_run_file_opens(encoding, tmp_path):
    (tmp_path / "run.json").write_text(get_fixture_path(5).read_text(), encoding=encoding)
    assert list(read_runs([tmp_path])) == list(read_runs([get_fixture_path(5)]))


def test_other_json_files_are_skipped(tmp_path):
    shutil.copy(get_fixture_path(1), tmp_path)
    for index, content in enumerate([[], {"configs": []}, {"format": "pt"}]):
        (tmp_path / f"{index}.json").write_text(json.dumps(content))
    assert len(list(read_runs([tmp_path]))) == 1


def test_relative_directory_is_not_a_hub_name(tiny_model, monkeypatch):
    monkeypatch.chdir(Path(tiny_model).parents[1])
    results = evaluate_tasks(HFLM("/".join(Path(tiny_model).parts[-2:]), device="cpu"))
    monkeypatch.undo()
    assert convert_to_run(results, results["samples"].get).model.name == Path(tiny_model).name
