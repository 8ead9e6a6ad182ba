import numpy as np
import pytest
import torch
from support.families import FAMILIES, create_model

from mph_tasks.models.scoring import generation, verification

RNG = np.random.default_rng(0)
SHARED_PREFIX = RNG.integers(5, 90, 20)
CONTEXTS = [
    np.concatenate([SHARED_PREFIX, RNG.integers(5, 90, length)]).astype(np.int32)
    for length in (3, 17, 9, 1, 12)
]


def is_finished(tokens):
    return tokens[-1] % 7 == 0 or tokens[-1] < 3


def generate_tokens(model):
    strategy = verification.select_fastest_strategy(
        model, generation.create_longest_request(CONTEXTS, 10)
    ).strategy
    return dict(generation.generate_completions(model, CONTEXTS, strategy, 10, is_finished, batch_size=3))


def generate_reference_tokens(model, context):
    ids = torch.tensor(context[None], dtype=torch.long)
    output = model.generate(
        input_ids=ids, attention_mask=torch.ones_like(ids), max_new_tokens=10, do_sample=False
    )
    tokens = output[0, 1 if model.config.is_encoder_decoder else len(context) :].tolist()
    return next((tokens[:end] for end in range(1, len(tokens)) if is_finished(tokens[:end])), tokens)


@pytest.mark.parametrize("family", FAMILIES)
def test_tokens_match_transformers(family):
    model = create_model(family)
    tokens = generate_tokens(model)
    assert tokens == {
        index: generate_reference_tokens(model, context) for index, context in enumerate(CONTEXTS)
    }


def test_repetition_penalty_applies():
    model = create_model("llama")
    default_tokens = generate_tokens(model)
    model.generation_config.repetition_penalty = 3.0
    tokens = generate_tokens(model)
    assert (
        default_tokens
        != tokens
        == {index: generate_reference_tokens(model, context) for index, context in enumerate(CONTEXTS)}
    )


@pytest.mark.parametrize("setting", [{"sequence_bias": [[[8], 9.0]]}, {"forced_eos_token_id": 2}])
def test_setting_unsupported_by_batching_applies(setting):
    model = create_model("llama")
    default_tokens = generate_tokens(model)
    model.generation_config.update(**setting)
    assert (
        default_tokens
        != generate_tokens(model)
        == {index: generate_reference_tokens(model, context) for index, context in enumerate(CONTEXTS)}
    )
