import numpy as np
import pytest
import torch
from lm_eval.models.huggingface import HFLM
from support.families import create_model
from support.tiny_models import save_model

from mph_tasks.models.scoring import verification
from mph_tasks.models.scoring.hidden_states import StateInput, extract_states
from mph_tasks.models.scoring.requests import find_longest_request
from mph_tasks.probing.hidden_states import HiddenStateExtractor
from mph_tasks.probing.tasks import ProbeExample, ProbeTask


def generate_inputs():
    """Return inputs of various lengths that share a prefix."""
    rng = np.random.default_rng(0)
    prefix = rng.integers(5, 90, 6)
    return [
        StateInput(np.concatenate([prefix, rng.integers(5, 90, length)]).astype(np.int32), target_index)
        for length, target_index in [(3, None), (40, None), (9, 8), (1, None), (25, 0), (25, 20)]
    ]


def compute_unbatched_states(model, token_ids, target_index):
    is_encoder_decoder = model.config.is_encoder_decoder
    network = model.get_encoder() if is_encoder_decoder else model
    with torch.no_grad():
        output = network(input_ids=torch.tensor(token_ids[None]).long(), output_hidden_states=True)
    layers = torch.cat(output.hidden_states).numpy()
    if target_index is not None:
        return layers[:, target_index]
    return layers.mean(1) if is_encoder_decoder else layers[:, -1]


@pytest.mark.parametrize(
    "family", ["llama", "gpt2", "gemma3, alternating", "bloom, alibi", "mamba", "t5", "blenderbot"]
)
@pytest.mark.parametrize("max_tokens", [None, 20])
def test_batched_states_match_unbatched(family, max_tokens):
    model = create_model(family)
    inputs = generate_inputs()
    strategy = verification.select_fastest_strategy(
        model, find_longest_request(map(StateInput.to_request, inputs)), max_tokens
    ).strategy
    states_by_index = dict(extract_states(model, inputs, strategy, max_tokens))
    for index, model_input in enumerate(inputs):
        expected = compute_unbatched_states(model, *model_input)
        np.testing.assert_allclose(states_by_index[index], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ["llama", "t5"])
def test_target_is_last_token_of_word(family, tmp_path):
    lm = HFLM(save_model(tmp_path, family), device="cpu", max_length=40)
    extractor = HiddenStateExtractor(lm, use_chat_template=None, batch_size=None)
    task = ProbeTask("t", "Is {word} right?", [])
    for text in ("the zebra <|end|> ran", "so " * 60 + "the zebra ran"):
        start = text.index("zebra")
        example = ProbeExample(text, "", "", word_span=(start, start + len("zebra")))
        token_ids, target_index = extractor.tokenize_example(task, example)
        assert lm.tokenizer.decode(token_ids[: target_index + 1]).endswith("the zebra")
        assert len(token_ids) <= 40
        assert lm.tokenizer.convert_tokens_to_ids("<|end|>") not in token_ids
    assert extractor.truncated_task_names == {"t"}
