import pytest

from mph_tasks.utils.words import count_words, extract_words


@pytest.mark.parametrize(
    ("text", "middle_words"), [("one,  two three four", "two three"), ("朝ごはんは食べた", "はんは食")]
)
def test_words_with_and_without_spaces(text, middle_words):
    assert count_words(text) == 4
    assert extract_words(text, 1, 2) == middle_words
