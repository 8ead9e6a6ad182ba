import math

import pytest

from mph_tasks.core.answer_columns import compute_answer_columns, compute_item_columns
from mph_tasks.core.records import ItemMetadata, Responses
from mph_tasks.core.scores import Score


def compute_columns(scores_by_item, *, gold, is_rule_correct=True, candidate_counts=(2,)):
    """An item's scores are those of all its candidates under each name rotation in turn."""
    ids = [str(index) for index in range(len(scores_by_item))]
    metadata = ItemMetadata(
        title="",
        rule="baseline",
        picks_people=False,
        ids=ids,
        measures={},
        candidates=candidate_counts,
        gold=[gold] * len(ids),
        chance=[0.5] * len(ids),
        rules={"baseline": [is_rule_correct] * len(ids)},
    )
    responses = Responses(
        ids=ids,
        logprobs=[[score.logprob for score in scores] for scores in scores_by_item],
        tokens=[[score.tokens for score in scores] for scores in scores_by_item],
    )
    return compute_answer_columns(compute_item_columns(metadata), responses, rotates_names=True)


def assert_first_row(columns, **expected):
    assert {name: columns[name][0] for name in expected} == pytest.approx(expected)


def create_binary_scores(first_probability):
    return [Score(math.log(first_probability), 1), Score(math.log(1 - first_probability), 1)]


def test_only_acc_is_length_normalized():
    scores = [Score(-6.0, 6), Score(-4.0, 2)]
    assert [score.cppl for score in scores] == [math.e, math.exp(2)]
    columns = compute_columns([scores], gold=0, is_rule_correct=False)
    gold_prob = math.exp(-1) / (math.exp(-1) + math.exp(-2))
    assert_first_row(columns, correct=1, correct_by_sum=0, gold_prob=gold_prob, lift=1)


@pytest.mark.parametrize("gold", [0, 1])
def test_tie_counts_as_wrong(gold):
    columns = compute_columns([[Score(-153.0, 9)] * 2], gold=gold)
    assert_first_row(columns, status="tie", correct=0, correct_by_sum=0, gold_prob=0.5, lift=-1)


def test_rotations_are_averaged():
    disagreeing_scores = create_binary_scores(0.9) + create_binary_scores(0.4)
    assert_first_row(compute_columns([disagreeing_scores], gold=0), correct=1, gold_prob=0.65, same_person=0)
    agreeing_scores = create_binary_scores(0.1) + create_binary_scores(0.4)
    assert_first_row(compute_columns([agreeing_scores], gold=0), same_person=1)


def test_candidate_count_varies_by_item():
    scores_by_item = [[Score(-loss, 1) for loss in losses] for losses in ([2, 1], [3, 2, 1], [1, 2])]
    columns = compute_columns(scores_by_item, gold=1, candidate_counts=[2, 3, 2])
    assert columns["pick"].tolist() == [1, 2, 0]
