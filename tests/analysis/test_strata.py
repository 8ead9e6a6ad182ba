import numpy as np
import pytest

from mph_tasks.analysis.strata import MAX_STRATA, MIN_STRATUM_ITEMS, list_strata
from mph_tasks.core.measures import DEGREE, OUT_WEIGHT, SPEAKERS
from mph_tasks.questions.speaking_up import CASE


@pytest.mark.parametrize("seed", range(20))
def test_pooled_strata_partition_items(seed):
    rng = np.random.default_rng(seed)
    values = rng.geometric(rng.uniform(0.05, 0.6), rng.integers(1, 600)).astype(float)
    columns = {DEGREE.column: values}
    groups = [stratum.select_rows(columns)[DEGREE.column] for stratum in list_strata(columns, DEGREE)]
    assert np.concatenate(list(map(np.sort, groups))).tolist() == sorted(values)
    assert len(groups) <= MAX_STRATA
    assert len(groups) == 1 or min(map(len, groups)) >= MIN_STRATUM_ITEMS


@pytest.mark.parametrize(
    ("measure", "counts_by_value", "expected_labels"),
    [
        (DEGREE, {1: 30, 2: 30, 3: 19, 7: 1}, ["1", "2", "3–7"]),
        (OUT_WEIGHT, {1: 30, 4: 15, 9: 15}, ["1", "4+"]),
        (SPEAKERS, {3: 30, 8: 15, 10: 15}, ["3", "7–12"]),
        (CASE, {0: 1, 1: 1}, ["for you, and names you", "for you, unnamed"]),
    ],
)
def test_labels(measure, counts_by_value, expected_labels):
    values = np.repeat(np.array(list(counts_by_value), float), list(counts_by_value.values()))
    assert [stratum.label for stratum in list_strata({measure.column: values}, measure)] == expected_labels
