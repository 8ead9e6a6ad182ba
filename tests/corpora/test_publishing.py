import json
import os

import pytest
from support.built_in import SUBSETS, UBUNTU, load_subset_rows
from support.chats import read_directory_bytes, read_window_rows, run_mph
from support.hub import FakeHubHandler
from support.tiny_models import evaluate_tasks, run_command

from mph_tasks.corpora.dataset_directory import NotesEntry, read_manifest, read_rows, write_dataset_directory
from mph_tasks.errors import MphError


@pytest.fixture
def annotated_dataset(team_dataset):
    """The dataset `team`, with notes. Each summary quotes its row's longest message."""
    manifest = read_manifest(team_dataset)
    rows_by_subset = {name: read_rows(team_dataset, name) for name in manifest.subsets}
    for rows in rows_by_subset.values():
        for row in rows:
            longest_text = max((turn["text"] for turn in row["turns"]), key=len)
            row["summary"] = {"medium": f'They said "{longest_text.upper()}".'}
            row["description"] = {"medium": "calm"}
    manifest.notes = {"medium": NotesEntry(author="a model")}
    write_dataset_directory(team_dataset, manifest, rows_by_subset, force=True)
    return team_dataset


@pytest.fixture
def hub_repos():
    """The fake Hub's repositories, by id."""
    return {}


@pytest.fixture
def run_with_hub(hub_repos, start_server, tmp_path):
    """A function that runs `mph` in a subprocess, against a fake Hub on loopback."""
    with start_server(FakeHubHandler, repos=hub_repos) as url:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {
            "HF_ENDPOINT": url,
            "HF_HOME": str(tmp_path / "hf"),
            "HF_TOKEN": "test",
            "HF_HUB_DISABLE_XET": "1",
            "NO_PROXY": "127.0.0.1",
        }
        yield lambda *args: run_command("mph", *args, env=environment)


@pytest.mark.parametrize("subset", ["synth3", "ubuntu6"])
def test_published_subset_keeps_hash_and_credit(subset, tmp_path, lm, request):
    is_ubuntu = subset in UBUNTU
    if is_ubuntu:
        request.getfixturevalue("release")
    run_mph("publish", subset, "--out", tmp_path / "out")
    results = evaluate_tasks(lm, f"mph_ar_{subset}", include_path=tmp_path / "out", limit=1)
    assert results["configs"][f"mph_ar_{subset}"]["metadata"]["data_hash"] == SUBSETS[subset].data_hash
    card = (tmp_path / "out" / "README.md").read_text()
    assert ("Licence | none stated" in card) == is_ubuntu
    assert ("Penzo, Sajedinia" in card) == is_ubuntu
    assert f"| {subset} | {len(load_subset_rows(subset))} |" in card


def test_card_escapes_credit(team_dataset, tmp_path):
    run_mph("publish", team_dataset, "--out", tmp_path / "out", "--credit", "a | <b>\n# [c](d)")
    card = (tmp_path / "out" / "README.md").read_text()
    assert "| Credit | a &#124; &#60;b&#62;&#10;&#35; &#91;c&#93;(d) |" in card


def test_output_directory_may_have_built_in_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_mph("publish", "synth3", "--out", "synth3")
    assert list(read_manifest(tmp_path / "synth3").subsets) == ["synth3"]


def test_invalid_destination_is_rejected(team_dataset):
    with pytest.raises(MphError, match=r"--repo.*--out"):
        run_mph("publish", "synth3")
    with pytest.raises(MphError, match=f"--out {team_dataset}"):
        run_mph("publish", team_dataset, "--out", team_dataset, "--force")


def test_source_with_tilde_is_not_overwritten(team_dataset, monkeypatch):
    monkeypatch.setenv("HOME", str(team_dataset.parent))
    with pytest.raises(MphError, match=f"--out {team_dataset}"):
        run_mph("publish", f"~/{team_dataset.name}", "--out", team_dataset, "--force")


def test_notes_only_has_no_messages(annotated_dataset, tmp_path, lm):
    directory = tmp_path / "out"
    run_mph("publish", annotated_dataset, "--out", directory)
    run_mph("publish", annotated_dataset, "--out", directory, "--notes-only", "--force")
    assert len(list(directory.glob("data/*"))) == len(read_manifest(annotated_dataset).window_subsets)
    for row, full_row in zip(read_window_rows(directory), read_window_rows(annotated_dataset), strict=True):
        assert row["summary"] == {"medium": 'They said "…".'}
        assert not {"responses", "response", "text"} & {*row, *row["turns"][0]}
        expected_addressees = [turn["addressee"] for turn in full_row["turns"]]
        assert [turn["addressee"] for turn in row["turns"]] == expected_addressees
    task_names = evaluate_tasks(lm, "mph_team", include_path=directory, limit=1)["results"]
    assert "mph_ar_team4_struct_summ_medium" in task_names
    assert not [name for name in task_names if "conv" in name or "_rs_" in name]


def test_notes_only_requires_notes(team_dataset, tmp_path):
    with pytest.raises(MphError, match="mph annotate"):
        run_mph("publish", team_dataset, "--out", tmp_path / "out", "--notes-only")


def test_push_is_private_and_readable_by_revision(team_dataset, hub_repos, run_with_hub):
    process = run_with_hub("publish", team_dataset, "--repo", "us/team")
    assert process.returncode == 0, process.stderr
    repo = hub_repos["us/team"]
    first_push = repo["commits"][-1]
    source = f"us/team@{first_push['id']}"
    assert repo["private"]
    assert first_push["files"] == read_directory_bytes(team_dataset) | {".gitattributes": b""}
    assert source in process.stdout

    assert "--force" in run_with_hub("publish", "synth3", "--repo", "us/team").stderr
    assert run_with_hub("publish", "synth3", "--repo", "us/team", "--force").returncode == 0
    assert not [path for path in repo["commits"][-1]["files"] if "team" in path]
    item = json.loads(run_with_hub("show", "mph_ar_team4", "--json", "--data", source).stdout)
    assert item["id"] == read_rows(team_dataset, "team4")[0]["id"]


def test_error_names_invalid_repository(team_dataset, run_with_hub):
    assert "OWNER/NAME" in run_with_hub("publish", team_dataset, "--repo", "team").stderr
    assert "mph: us/none " in run_with_hub("show", "mph_ar_team4", "--data", "us/none").stderr


def test_push_respects_visibility_and_history(annotated_dataset, hub_repos, run_with_hub):
    assert run_with_hub("publish", "synth3", "--repo", "us/open", "--public").returncode == 0
    assert not hub_repos["us/open"]["private"]
    arguments = ["publish", annotated_dataset, "--repo", "us/open", "--force"]
    assert "--public" in run_with_hub(*arguments).stderr
    assert "history" in run_with_hub(*arguments, "--public", "--notes-only").stderr
    assert len(hub_repos["us/open"]["commits"]) == 2
