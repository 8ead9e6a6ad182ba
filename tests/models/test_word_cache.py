"""The word cache must return exactly the tokens of the tokenizer that it wraps."""

import random

import pytest
import tokenizers
import transformers
from tokenizers import AddedToken, normalizers, pre_tokenizers

from mph_tasks.models import word_cache
from mph_tasks.models.word_cache import WordCache

FRAGMENTS = [
    *(
        "the ",
        "of the ",
        "is it ",
        "Ann",
        " to ",
        "a",
        "I'm",
        "don't",
        "1234",
        "3.5",
        "É",
        "e\u0301",
        "こんにちは",
        "🙂",
    ),
    *(" ", " ", " ", "  ", "\n", "\n\n", "\n- ", "\t", "\u00a0", "\u200b", "▁", "Ġ", ": ", "...", "> <", "-"),
    *("<s>", "</s>", "[INST]", "<|end|>", "<mask>"),
]
LLAMA_3_PATTERN = (
    r"(?i:'s|'t|'m)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
RAW_BYTES = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
# A normalizer and a pre-tokenizer
PIPELINES = {
    "gpt2": (None, pre_tokenizers.ByteLevel(add_prefix_space=False)),
    "prefix space": (normalizers.Lowercase(), pre_tokenizers.ByteLevel(add_prefix_space=True)),
    "llama3": (
        normalizers.NFC(),
        pre_tokenizers.Sequence(
            [pre_tokenizers.Split(tokenizers.Regex(LLAMA_3_PATTERN), "isolated"), RAW_BYTES]
        ),
    ),
    "llama2": (normalizers.Prepend("▁"), pre_tokenizers.Metaspace(prepend_scheme="never")),
    "mistral": (None, pre_tokenizers.Metaspace(prepend_scheme="first")),
    "merges across spaces": (None, RAW_BYTES),
}


def generate_texts(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices(FRAGMENTS, k=rng.randrange(30))) for _ in range(count)]


def train_tokenizer(normalizer, pre_tokenizer):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    backend.normalizer = normalizer
    backend.pre_tokenizer = pre_tokenizer
    special_tokens = [
        "<s>",
        "</s>",
        "[INST]",
        AddedToken("<|end|>", rstrip=True),
        AddedToken("<mask>", lstrip=True),
    ]
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=200, special_tokens=special_tokens)
    backend.train_from_iterator(generate_texts(seed=0, count=200), trainer)
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend)


@pytest.fixture(autouse=True)
def no_warm_up(monkeypatch):
    monkeypatch.setattr(word_cache, "WARM_UP_TEXT_COUNT", 0)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_tokens_match_tokenizer(pipeline, monkeypatch):
    tokenizer = train_tokenizer(*PIPELINES[pipeline])
    arguments = [(text, index % 2 == 0) for index, text in enumerate(generate_texts(seed=1, count=500))]
    expected = [tokenizer.encode(text, add_special_tokens=has_special) for text, has_special in arguments]
    cache = WordCache(tokenizer)
    encode_whole = cache._encode_whole
    whole_texts = []
    monkeypatch.setattr(cache, "_encode_whole", lambda *args: whole_texts.append(args) or encode_whole(*args))
    assert [
        list(cache.encode_text(text, add_special_tokens=has_special)) for text, has_special in arguments
    ] == expected
    assert len(whole_texts) == 9  # only the comparisons, at each power of two


def test_long_word_is_not_cached():
    tokenizer = train_tokenizer(*PIPELINES["gpt2"])
    cache = WordCache(tokenizer)
    text = "the " + "こんにちは" * word_cache.MAX_WORD_LENGTH
    for _ in range(3):
        assert list(cache.encode_text(text, add_special_tokens=True)) == tokenizer.encode(text)
    assert cache._get_word_ids.cache_info().currsize == 0


def test_normalizer_across_words_disables_cache():
    tokenizer = train_tokenizer(normalizers.Replace("is it", "it"), pre_tokenizers.Metaspace())
    cache = WordCache(tokenizer)
    for text in ("is it the", "the is it", "Ann is it"):
        assert list(cache.encode_text(text, add_special_tokens=True)) == tokenizer.encode(text)


@pytest.mark.parametrize(
    "options",
    [{"split_special_tokens": True}, {"truncation": True, "max_length": 3}],
    ids=["split", "truncate"],
)
def test_options_of_other_callers_are_ignored(options):
    tokenizer = train_tokenizer(*PIPELINES["gpt2"])
    cache = WordCache(tokenizer)
    for _ in range(2):  # the next call is not compared with the tokenizer's
        cache.encode_text("the", add_special_tokens=False)
    text = "the [INST]1234...1234...I'm"
    expected = tokenizer.encode(text, add_special_tokens=False)
    tokenizer("the", **options)
    assert list(cache.encode_text(text, add_special_tokens=False)) == expected
