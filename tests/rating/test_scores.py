import json
import re
from pathlib import Path

import numpy as np
import pytest
from support.chats import run_mph

from mph_tasks.errors import MphError
from mph_tasks.rating.file_formats import RatingFile, RatingKey, RatingKeyEntry, ReplyFile
from mph_tasks.rating.raters import load_rating_study
from mph_tasks.rating.scores import score_preferences, score_quality
from mph_tasks.stats.classification import compute_fleiss_kappa


def write_key(directory, mode, entry_count):
    model_indices = [0, 1] if mode == "pairwise" else [0]
    entries = [RatingKeyEntry(id=str(index), models=model_indices) for index in range(entry_count)]
    path = directory / "rate.key.json"
    RatingKey(page="p", mode=mode, models=["a", "b"], entries=entries).write_file(path)
    return path


def write_ratings(path, criterion, choices, **overrides):
    """`choices` is indexed by entry."""
    answers = {entry_index: {criterion: choice} for entry_index, choice in enumerate(choices)}
    defaults = {"page": "p", "rater": path.stem, "browser": "b", "saved": 0, "answers": answers}
    RatingFile(**defaults | overrides).write_file(path)


def create_study(directory, mode, criterion, choices_by_entry):
    """`choices_by_entry` is indexed by entry and rater."""
    for rater_index, choices in enumerate(zip(*choices_by_entry, strict=True)):
        write_ratings(directory / f"{rater_index}.json", criterion, choices)
    return load_rating_study(write_key(directory, mode, len(choices_by_entry)), [directory])


@pytest.mark.parametrize("rater_count", [1, 7])
def test_sign_test_matches_zar(rater_count, tmp_path):
    """Zar's example has ten deer, of which eight have the longer hind leg."""
    choices_by_entry = [[0] * rater_count] * 8 + [[1] * rater_count] * 2
    (scores,) = score_preferences(create_study(tmp_path, "pairwise", "relevance", choices_by_entry))
    assert (scores.win_count, scores.tie_count, scores.loss_count) == (8, 0, 2)
    assert scores.p_value == pytest.approx(0.109, abs=5e-4)


def test_kappa_matches_worked_example(tmp_path):
    """The usual example, with ten subjects, fourteen raters and five categories, has a kappa of 0.210."""
    vote_counts = [[0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]]
    vote_counts += [[7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]]
    assert compute_fleiss_kappa(np.array(vote_counts)) == pytest.approx(0.210, abs=5e-4)
    choices_by_entry = [np.repeat(range(5), counts).tolist() for counts in vote_counts]
    (scores,) = score_quality(create_study(tmp_path, "single", "quality", choices_by_entry)).by_model
    assert scores.acceptable_rate.value == pytest.approx(0.3)
    assert scores.kappa == pytest.approx(0.210, abs=5e-4)
    assert "0.21" in run_mph("rate", "score", tmp_path / "rate.key.json", tmp_path).split()


def test_files_are_merged_by_rater_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key_path = write_key(Path(), "single", entry_count=2)
    write_ratings(Path("phone.json"), "quality", [0, 6], rater="Ann Lee", browser="phone", saved=0)
    write_ratings(Path("mail/desk.JSON"), "quality", [1, 6], rater="ann  lee", browser="desk", saved=1)
    write_ratings(Path("bo.json.txt"), "quality", [], rater="Bo", saved=2)
    for file_name in ("cy.zip", "._phone.json"):
        Path(file_name).write_bytes(b"\0")
    expected_skipped = ["._phone.json", "cy.zip", "rate.key.json"]

    study = load_rating_study(key_path, [Path(), Path("phone.json")])
    assert [(rater.name, len(rater.answers), rater.paths) for rater in study.raters] == [
        ("Ann Lee", 2, [Path("phone.json"), Path("mail/desk.JSON")]),
        ("Bo", 0, [Path("bo.json.txt")]),
    ]
    assert study.raters[0].count_conflicts() == 1
    assert list(map(str, study.skip_reasons)) == expected_skipped
    (scores,) = score_quality(study).by_model
    assert scores.level_counts == [0, 1, 0, 0, 0, 0, 1]
    assert scores.acceptable_rate == pytest.approx((0.5, 0.095, 0.905), abs=5e-4)
    assert scores.kappa is None

    output = run_mph("rate", "score", key_path, ".", "phone.json")
    for expected in ("1 rater,", "50.0 (9.5, 90.5)", "phone.json, mail/desk.JSON", "bo.json.txt", "1 of 2"):
        assert expected in output
    assert re.findall(r"Skipped (\S+):", output) == expected_skipped


@pytest.mark.parametrize(
    ("criterion", "choices", "page_id", "error_pattern"),
    [
        ("relevance", [0], "other", r"r\.json .*page other"),
        ("relevance", [2], "p", r"r\.json .*choice 2"),
        ("relevance", [0, 0], "p", r"r\.json .*entry 1"),
        ("quality", [0], "p", r"r\.json .*'quality'"),
        ("relevance", [], "p", "no rating"),
    ],
)
def test_invalid_ratings_are_rejected(criterion, choices, page_id, error_pattern, tmp_path):
    write_ratings(tmp_path / "r.json", criterion, choices, page=page_id)
    with pytest.raises(MphError, match=error_pattern):
        load_rating_study(write_key(tmp_path, "pairwise", entry_count=1), [tmp_path / "r.json"])


@pytest.mark.parametrize(
    ("file_class", "file_name"),
    [(ReplyFile, "replies.json"), (RatingKey, "key.json"), (RatingFile, "ratings.json")],
)
def test_format_1_is_read_completely(file_class, file_name):
    """Never edit these files: users have files in the same format. Their contents are synthetic."""
    path = Path(__file__).with_name("format-1") / file_name
    assert file_class.read_file(path).model_dump(mode="json") == json.loads(path.read_text())
