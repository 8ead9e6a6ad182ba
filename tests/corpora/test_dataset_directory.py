"""Writing, replacing and reading dataset directories.

Never edit the `format-*` directories: users hold datasets like them. Their chats came from `generate_chat`.
"""

import json
import re
import shutil
from pathlib import Path

import datasets
import pytest
from support.chats import build_dataset, read_directory_bytes, run_mph
from support.tiny_models import evaluate_tasks

import mph_tasks
from mph_tasks.core.rows import deserialize_row, serialize_row
from mph_tasks.corpora.dataset_directory import read_manifest, read_rows, write_dataset_directory
from mph_tasks.errors import MphError

FIXTURES_DIRECTORY = Path(__file__).parent


def test_user_files_are_preserved(team_dataset, tmp_path):
    for file_name in ("tasks/mph_mine.yaml", "README.md"):
        (team_dataset / file_name).write_text("mine")
    original_files = read_directory_bytes(team_dataset)
    with pytest.raises(MphError, match="--force"):
        build_dataset(tmp_path / "chat.csv", team_dataset)
    assert read_directory_bytes(team_dataset) == original_files

    build_dataset(tmp_path / "chat.csv", team_dataset, "--force", name="crew")
    dataset_files = read_directory_bytes(build_dataset(tmp_path / "chat.csv", tmp_path / "new", name="crew"))
    (card_backup,) = team_dataset.glob("README-before*")
    user_files = {"tasks/mph_mine.yaml": b"mine", card_backup.name: b"mine"}
    assert read_directory_bytes(team_dataset) == dataset_files | user_files


@pytest.mark.parametrize("directory_name", ["new", "team"])
def test_failed_write_changes_no_file(directory_name, team_dataset, tmp_path):
    def iter_rows_then_fail():
        yield from read_rows(team_dataset, "team4")
        raise OSError("No space left on device")

    original_files = read_directory_bytes(tmp_path)
    rows_by_subset = {"team5": read_rows(team_dataset, "team5"), "team4": iter_rows_then_fail()}
    with pytest.raises(MphError, match=f"{directory_name}.*No space"):
        write_dataset_directory(
            tmp_path / directory_name, read_manifest(team_dataset), rows_by_subset, force=True
        )
    assert read_directory_bytes(tmp_path) == original_files


def test_datasets_library_reads_directory(team_dataset, tmp_path):
    dataset = datasets.load_dataset(str(team_dataset), "team5", split="test", cache_dir=tmp_path / "cache")
    assert (
        dataset.to_list()
        == mph_tasks.load("team5", team_dataset).to_list()
        == read_rows(team_dataset, "team5")
    )


def test_moved_directory_runs_and_reports(team_dataset, tmp_path, lm, tiny_model):
    directory = shutil.move(team_dataset, tmp_path / "a b")
    results = evaluate_tasks(lm, "mph_ar_team4", include_path=directory)
    assert results["n-samples"]["mph_ar_team4"]["original"] == len(read_rows(directory, "team4"))
    assert str(directory) not in json.dumps(results["configs"])

    run_mph("run", tiny_model, "--tasks", directory, "--limit", 3, "--out", tmp_path / "runs")
    report_path = tmp_path / "report.html"
    output = run_mph("report", tmp_path / "runs", "--data", directory, "--tables", "--out", report_path)
    assert {"AR team4", "RS team5"} <= set(re.findall(r"\w+ team\d", output))
    assert "Confident mistakes" in report_path.read_text()


@pytest.mark.parametrize(
    ("corrupt_dataset", "expected_pattern"),
    [
        (lambda directory: (directory / "mph.json").write_text('{"format": 9}'), r"mph\.json.*format.* 9"),
        (lambda directory: (directory / "mph.json").write_text("{"), r"mph\.json"),
        (lambda directory: (directory / "mph.json").unlink(), r"team .*mph\.json"),
        (lambda directory: next(directory.glob("data/team4*")).write_bytes(b"PAR1"), r"team4-\w+\.parquet"),
    ],
    ids=["newer format", "malformed manifest", "missing manifest", "truncated data"],
)
def test_error_names_corrupt_file(corrupt_dataset, expected_pattern, team_dataset):
    corrupt_dataset(team_dataset)
    with pytest.raises(MphError, match=expected_pattern):
        run_mph("show", "mph_ar_team4", "--data", team_dataset)


@pytest.mark.parametrize(
    ("directory_name", "task_name", "expected_hash"),
    [
        ("format-1", "mph_ar_old4_struct_summ_medium", "8a00b47523a38638"),
        ("format-2", "mph_speak_old", "8766ab4b468b297f"),
    ],
)
def test_stored_format_opens(directory_name, task_name, expected_hash, lm):
    directory = FIXTURES_DIRECTORY / directory_name
    results = evaluate_tasks(lm, task_name, include_path=directory)
    assert results["configs"][task_name]["metadata"]["data_hash"] == expected_hash
    stored_manifest = json.loads((directory / "mph.json").read_text())
    assert read_manifest(directory).model_dump(mode="json", exclude_unset=True) == stored_manifest


def test_format_2_stretch_rows_round_trip():
    rows = read_rows(FIXTURES_DIRECTORY / "format-2", "old")
    assert [serialize_row(deserialize_row(row)) for row in rows] == rows


def test_task_file_with_reply_task_class_runs(lm):
    """Commit 9be6ceb built the directory. Its other task files are omitted."""
    directory = FIXTURES_DIRECTORY / "format-1-reply-task"
    results = evaluate_tasks(lm, "mph_rg_old3_labelled", include_path=directory)
    assert results["n-samples"]["mph_rg_old3_labelled"]["effective"] == 4
    assert results["results"]["mph_rg_old3_labelled"]["perplexity,none"] > 1
