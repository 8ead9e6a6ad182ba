import pytest
import torch

from mph_tasks.errors import MphError
from mph_tasks.harness.ranks import check_distinct_ranks


@pytest.fixture(autouse=True)
def four_processes(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")


def test_distinct_ranks_are_accepted(lm):
    lm.all_gather = lambda _: torch.tensor([0, 1, 2, 3])
    check_distinct_ranks(lm)


def test_duplicate_ranks_are_rejected(lm):
    """On two machines with two GPUs each, HFLM uses the local process index as the rank."""
    lm.all_gather = lambda _: torch.tensor([0, 1, 0, 1])
    with pytest.raises(MphError, match="mph run"):
        check_distinct_ranks(lm)
