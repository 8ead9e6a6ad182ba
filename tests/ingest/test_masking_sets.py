"""The evaluation and training scripts of the masker's classifiers."""

import pytest
from evaluate_masking import (
    INNOCENT,
    PRIVATE_KINDS,
    LabelledLine,
    count_correct,
    evaluate_set,
    is_masked_correctly,
    read_chats,
)
from train_masking import TRAINING_SETS, train_models

TEST_SETS = sorted(TRAINING_SETS.with_name("test").glob("*.txt"))


def test_held_out_accuracy_does_not_regress():
    results = [result for path in TEST_SETS for result in evaluate_set(path)]
    for kinds, min_accuracy in ((PRIVATE_KINDS, 0.94), ((INNOCENT,), 0.945)):
        correct_count, total = count_correct(results, kinds)
        assert total >= 400
        assert correct_count / total >= min_accuracy


@pytest.mark.parametrize(
    ("example", "masked_text", "expected"),
    [
        (LabelledLine("secret", "a", "pw ⟦Relay-204⟧"), "pw [SECRET]", True),
        (LabelledLine("secret", "a", "pw ⟦Relay-204⟧"), "pw Relay-[PHONE]", False),
        (LabelledLine("name", "a", "⟦will⟧ will come"), "[ALEX] will come", True),
        (LabelledLine("name", "a", "⟦will⟧ will come"), "will will come", False),
        (LabelledLine(INNOCENT, "a", "max length"), "[ALEX] length", False),
    ],
)
def test_partial_leak_and_damage_count_as_errors(example, masked_text, expected):
    assert is_masked_correctly(example, masked_text) == expected


def test_training_learns_the_strongest_cues():
    chats = list(read_chats(min(TRAINING_SETS.glob("*.txt"))))
    weights = train_models(chats, excerpts=[], rename_count=1)
    assert weights["passwords"]["*\tposition=value"] > 0 > weights["passwords"]["*\tposition=modifier"]
    assert weights["names"]["*\tprevious class=determiner"] < 0
