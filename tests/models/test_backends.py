from types import SimpleNamespace

import pytest
import tokenizers
import torch
from lm_eval.models.huggingface import HFLM
from support.families import compute_reference_logprob
from support.tiny_models import SMOL_MODEL_NAME, evaluate_tasks, list_logprobs, list_samples, save_model

import mph_tasks
from mph_tasks.errors import MphError


def assert_matches_reference(lm, results):
    for sample in list_samples(results):
        context, continuations = sample["arguments"][0]
        for text, entry in zip(continuations, sample["filtered_resps"][0], strict=True):
            context_ids, token_ids = lm._encode_pair(context, text)
            assert entry["tokens"] == len(token_ids)
            assert entry["logprob"] == pytest.approx(
                compute_reference_logprob(lm.model, context_ids, token_ids), abs=1e-3
            )


@pytest.mark.parametrize("chat", [False, True])
def test_real_model_matches_reference(chat, release):
    lm = HFLM(SMOL_MODEL_NAME, device="cpu", dtype="float32")
    tasks = "mph_ar_ubuntu3_struct_concise,mph_rs_ubuntu5_conv_concise"
    results = evaluate_tasks(lm, tasks, limit=1, apply_chat_template=chat)
    assert {config["metadata"]["scorer"] for config in results["configs"].values()} == {"packed"}
    assert_matches_reference(lm, results)


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.parametrize(
    ("family", "strategy"), [("llama", "packed"), ("bloom, alibi", "forked"), ("t5", "encoded")]
)
def test_model_family_matches_reference(family, strategy, chat, tmp_path):
    lm = HFLM(save_model(tmp_path, family), device="cpu")
    results = evaluate_tasks(lm, "mph_ar_synth3,mph_rs_synth3", limit=2, apply_chat_template=chat)
    assert results["configs"]["mph_rs_synth3"]["metadata"]["scorer"] == strategy
    assert_matches_reference(lm, results)


def test_trailing_space_moves_to_continuation(lm):
    (moved,), (expected,) = mph_tasks.score(
        lm, [("is the wifi ", ["card on"]), ("is the wifi", [" card on"])]
    )
    assert moved == expected
    assert expected.tokens == len(lm.tokenizer.tokenize(" card on"))


def test_token_spanning_boundary_is_scored(lm):
    assert lm._encode_pair("is th", "e")[1] == []
    [[score]] = mph_tasks.score(lm, [("is th", ["e"])])
    assert score.tokens == 1
    assert score.logprob < 0


def test_appended_eos_is_removed_from_context(lm):
    expected = mph_tasks.score(lm, [("is the wifi", [" card on"])])
    eos_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    lm.tokenizer.backend_tokenizer.post_processor = eos_processor
    assert lm.tok_encode("is")[-1] == 2
    assert mph_tasks.score(lm, [("is the wifi", [" card on"])]) == expected


def test_empty_context_and_empty_pairs(lm):
    [[score]] = mph_tasks.score(lm, [("", [" wifi"])])
    assert score.logprob == pytest.approx(
        compute_reference_logprob(lm.model, [1], lm.tok_encode(" wifi")[1:]), abs=1e-3
    )
    assert mph_tasks.score(lm, []) == []


@pytest.mark.parametrize(
    ("pair", "message"),
    [(("a", [""]), "no token"), (("a", "bc"), "'bc'"), (("a " * 5000, [" b"]), "4096")],
)
def test_invalid_pair_is_rejected(pair, message, lm):
    with pytest.raises(MphError, match=message):
        mph_tasks.score(lm, [pair])


def test_non_finite_scores_are_rejected(lm):
    lm.model.lm_head.weight.data[5] = torch.nan
    with pytest.raises(MphError, match="not finite"):
        evaluate_tasks(lm)


def test_hflm_subclass_uses_own_scoring_in_float32(tiny_model):
    class CustomLM(HFLM):
        pass

    lm = CustomLM(tiny_model, device="cpu", dtype="bfloat16")
    results = evaluate_tasks(lm, "mph_rs_synth3")
    logprobs = torch.tensor(list_logprobs(results))
    assert results["configs"]["mph_rs_synth3"]["metadata"]["scorer"] == "general"
    assert (logprobs != logprobs.bfloat16().float()).all()
    assert lm.softmax_dtype is None
    assert "_encode_pair" not in vars(lm)


def test_slow_backend_gets_small_chunks(tiny_model, monkeypatch):
    chunk_sizes = []

    class SlowLM(HFLM):
        def loglikelihood(self, requests):
            chunk_sizes.append(len(requests))
            return [(-1.0, False)] * len(requests)

    monkeypatch.setattr(
        "mph_tasks.models.backends.base.time", SimpleNamespace(monotonic=lambda: 4.0 * sum(chunk_sizes))
    )
    mph_tasks.score(SlowLM(tiny_model, device="cpu"), [("a", [" b"])] * 14)
    assert chunk_sizes == [2, 4, 4, 4]


def test_data_parallel_model_gets_one_call(tiny_model, monkeypatch):
    chunk_sizes = []

    class DataParallelLM(HFLM):
        data_parallel_size = 4

        def loglikelihood(self, requests):
            chunk_sizes.append(len(requests))
            return [(-1.0, False)] * len(requests)

    monkeypatch.setattr(
        "mph_tasks.models.backends.base.time", SimpleNamespace(monotonic=lambda: 60.0 * len(chunk_sizes))
    )
    evaluate_tasks(DataParallelLM(tiny_model, device="cpu"), "mph_rs_synth3", limit=50)
    assert chunk_sizes == [200]


def test_training_model_is_scored_without_dropout(tmp_path):
    lm = HFLM(save_model(tmp_path, "gpt2"), device="cpu")
    pairs = [("is the wifi", [" card on"])]
    expected = mph_tasks.score(lm, pairs)
    lm = HFLM(lm.model, tokenizer=lm.tokenizer)
    lm.model.train()
    assert mph_tasks.score(lm, pairs) == expected
    assert all(layer.training for layer in lm.model.modules())


def test_all_zero_scores_are_rejected(tiny_model):
    class ZeroScoreLM(HFLM):
        def loglikelihood(self, requests):
            return [(0.0, False)] * len(requests)

    with pytest.raises(MphError, match=r"prompt's log-prob.*--model hf"):
        mph_tasks.score(ZeroScoreLM(tiny_model, device="cpu"), [("a context", [" one", " two"])])
