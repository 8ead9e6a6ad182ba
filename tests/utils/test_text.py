import random

from mph_tasks.utils.text import count_common_prefix, quote_text


def test_quote_text_matches_repr_for_assigned_characters():
    rng = random.Random(0)
    pieces = ["a", "'", '"', "\\", "\n", "\x00", "\xa0", "é", "\u200d", "\ue000", "\ud800", "😀", "u0378"]
    for _ in range(500):
        text = "".join(rng.choices(pieces, k=rng.randrange(8)))
        assert quote_text(text) == repr(text)


def test_quote_text_ignores_the_unicode_version():
    """U+1FAEA is new in Unicode 17, which Python 3.14 lacks. U+0378 is unassigned."""
    assert quote_text("\U0001faea\u0378") == "'\U0001faea\u0378'"


def test_count_common_prefix_returns_the_first_difference():
    rng = random.Random(0)
    for _ in range(500):
        first, second = ("".join(rng.choices("aab", k=rng.randrange(9))) for _ in range(2))
        length = count_common_prefix(first, second)
        assert first[:length] == second[:length]
        assert length == min(len(first), len(second)) or first[length] != second[length]
