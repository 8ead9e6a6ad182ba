import pytest

from mph_tasks.models.backends.factory import create_backend
from mph_tasks.models.generation.greedy import GreedyDecoder


@pytest.mark.parametrize(
    ("text", "expected_text", "is_finished"),
    [("\n yes", "yes", False), ("\nyes \n", "yes ", True), ("yes</s>", "yes", True)],
)
def test_stop_string_and_end_token(text, expected_text, is_finished, lm):
    decoder = GreedyDecoder(create_backend(lm), "\n")
    token_ids = lm.tok_encode(text, add_special_tokens=False)
    assert decoder.decode_text(token_ids) == expected_text
    assert decoder.is_finished(token_ids) == is_finished


@pytest.mark.parametrize(("keep_reasoning_tags", "expected_text"), [(True, "<think>yes"), (False, "yes")])
def test_special_tokens_are_skipped(keep_reasoning_tags, expected_text, lm):
    lm.tokenizer.add_special_tokens({"extra_special_tokens": ["<think>"]})
    decoder = GreedyDecoder(create_backend(lm), None, keep_reasoning_tags=keep_reasoning_tags)
    assert decoder.decode_text(lm.tok_encode("<pad><think>yes", add_special_tokens=False)) == expected_text
