import pytest

from mph_tasks.utils.hashing import compute_digest
from mph_tasks.utils.rng import StableRandom


def draw_values(rng):
    values = list(range(30))
    rng.shuffle(values)
    sample_sizes = ((21, 5), (22, 5), (85, 6), (86, 6), (500, 100))  # on both sides of each threshold
    return [
        values,
        rng.random(),
        rng.uniform(-1, 2),
        rng.randrange(10),
        rng.randint(3, 9),
        rng.choice("abcde"),
        rng.choices("abcde", k=4),
        *(rng.sample(range(size), k) for size, k in sample_sizes),
    ]


def test_output_is_frozen():
    """The digest is that of Python 3.11's `random.Random`."""
    assert compute_digest([draw_values(StableRandom(seed)) for seed in (0, 7, "seed")]) == "120ed1de0b755b1d"


def test_empty_population_raises():
    with pytest.raises(ValueError, match="stop must be at least 1"):
        StableRandom(0).choice([])
    with pytest.raises(ValueError, match="k=1 is out of range"):
        StableRandom(0).sample([], 1)
