import math
import random

import pytest

from mph_tasks.ingest.masking import occurrences

WORDS = ["red", "Blue", "k9", "tiger", "42", "密码", "door", "lamp"]


@pytest.mark.parametrize("seed", range(20))
def test_find_texts_equals_brute_force(seed, monkeypatch):
    monkeypatch.setattr(occurrences, "BATCH_SIZE", 7)
    rng = random.Random(seed)
    texts = [" ".join(rng.choices(WORDS, k=rng.randint(1, 4))) for _ in range(60)]
    max_counts = {
        " ".join(rng.choices(WORDS, k=rng.randint(1, 3))).lower(): rng.choice([1, 5, 15, math.inf])
        for _ in range(12)
    }
    matches = {value: [text for text in texts if value in text.lower()] for value in max_counts}
    expected = {value: texts for value, texts in matches.items() if 0 < len(texts) <= max_counts[value]}
    assert occurrences.find_texts(max_counts, texts) == expected
