import numpy as np
import peft
import pytest
import torch
import transformers
from support.families import (
    FAMILIES,
    assert_exact,
    compute_reference_logprobs,
    create_model,
    generate_requests,
    record_pass_sizes,
    score_requests,
)

from mph_tasks.models.scoring import cpu, packed, pass_limits, tree_pass, verification
from mph_tasks.models.scoring.prefix_tree import PrefixTree
from mph_tasks.models.scoring.requests import Request, find_longest_request

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def select_strategy(model, requests):
    return verification.select_fastest_strategy(model, find_longest_request(requests)).strategy


@pytest.mark.parametrize("family", FAMILIES)
def test_family_is_exact_with_fastest_strategy(family):
    model, requests = create_model(family).to(DEVICE), generate_requests(seed=1)
    strategy = select_strategy(model, requests)
    assert_exact(model, requests, strategy)
    assert strategy == FAMILIES[family].expected_strategy


@pytest.mark.parametrize("family", FAMILIES)
def test_half_precision_selects_same_strategy(family):
    model = create_model(family).to(DEVICE, torch.bfloat16)
    assert select_strategy(model, generate_requests(seed=1)) == FAMILIES[family].expected_strategy
    assert model.dtype == torch.bfloat16


@pytest.mark.parametrize("strategy", ["packed", "forked", "stepwise"])
@pytest.mark.parametrize("seed", range(12))
def test_random_requests(seed, strategy):
    requests = generate_requests(seed, length=[3, 120, 128, 260][seed % 4], count=7)
    assert_exact(
        create_model("gemma3, alternating").to(DEVICE),
        requests,
        strategy,
        max_tokens=[None, 7, 100][seed % 3],
    )


@pytest.mark.parametrize(
    "family", ["llama", "gpt2", "mistral, sliding", "gemma2, alternating and soft-capped"]
)
def test_kernels_without_onednn(family, monkeypatch):
    monkeypatch.setattr(cpu, "HAS_ONEDNN", False)
    assert_exact(create_model(family), generate_requests(seed=2), "packed")


@pytest.mark.parametrize(
    ("family", "adapter", "strategy"),
    [
        ("llama", peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False), "packed"),
        ("t5", peft.LoraConfig(task_type="SEQ_2_SEQ_LM", init_lora_weights=False), "encoded"),
        ("llama", peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4), "plain"),
    ],
)
def test_adapters(family, adapter, strategy):
    model, requests = peft.get_peft_model(create_model(family), adapter).eval(), generate_requests(seed=3)
    assert select_strategy(model, requests) == strategy
    assert_exact(model, requests, strategy)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("offset", [1, 140])
def test_token_mixing_outside_attention_selects_plain(offset, dtype):
    class TokenMixingLlama(transformers.LlamaForCausalLM):
        def forward(self, input_ids, **kwargs):
            states = self.model.embed_tokens(input_ids)
            shifted_states = torch.nn.functional.pad(states, (0, 0, offset, 0))[:, : states.shape[1]]
            return super().forward(inputs_embeds=states + 0.1 * shifted_states, **kwargs)

    model, requests = create_model("llama"), generate_requests(seed=4)
    model.__class__ = TokenMixingLlama
    assert select_strategy(model.to(dtype), requests) == "plain"
    assert_exact(model.float(), requests, "plain")


def test_flash_attention_selects_packed():
    model = create_model("llama").bfloat16()
    model.config._attn_implementation = "flash_attention_2"
    assert select_strategy(model, generate_requests(seed=1)) == "packed"
    assert model.config._attn_implementation == "flash_attention_2"


def test_scaling_by_index_in_pass_prevents_packing():
    model, requests = create_model("llama"), generate_requests(seed=5, count=30)

    def scale_late_rows(_, __, queries):
        return queries * (1 + (torch.arange(queries.shape[1]) >= 600))[:, None]

    model.model.layers[0].self_attn.q_proj.register_forward_hook(scale_late_rows)
    assert select_strategy(model, requests) == "forked"
    assert verification.select_fastest_strategy(model, requests[0], max_tokens=500).strategy == "packed"


def generate_shared_prefix_requests(count, prefix_length=200):
    rng = np.random.default_rng(0)
    instructions = rng.integers(3, 90, prefix_length)
    contexts = [np.concatenate([instructions, rng.integers(3, 6, 60)]).astype(np.int32) for _ in range(count)]
    return [Request(context, ((7, 8, 9), (7, 8, 10), (7, 11, 12, 13))) for context in contexts]


@pytest.mark.parametrize(("strategy", "max_overhead"), [("packed", 1.0), ("forked", 1.05)])
def test_prefix_tree_tokens_are_computed_once(strategy, max_overhead):
    model, requests = create_model("llama"), generate_shared_prefix_requests(20)
    sequences = [(*request.context, *ids[:-1]) for request in requests for ids in request.continuations]
    tree = {sequence[:end] for sequence in sequences for end in range(1, len(sequence) + 1)}
    pass_sizes = record_pass_sizes(model)
    score_requests(model, requests, strategy)
    assert len(tree) <= sum(pass_sizes) <= max_overhead * len(tree)


@pytest.mark.parametrize("strategy", ["packed", "forked", "plain"])
def test_logits_only_for_continuations(strategy):
    model, row_counts = create_model("llama"), []
    model.lm_head.register_forward_hook(lambda _, args, __: row_counts.append(args[0].shape[1]))
    score_requests(model, generate_shared_prefix_requests(1), strategy)
    assert sum(row_counts) <= 10


@pytest.mark.parametrize("max_tokens", [1, 150, None])
def test_max_tokens_limits_pass(max_tokens):
    model = create_model("llama")
    requests = generate_shared_prefix_requests(2)
    pass_sizes = record_pass_sizes(model)
    score_requests(model, requests, "packed", max_tokens)
    assert set(pass_sizes[:-1]) <= {max_tokens}
    assert sum(pass_sizes) == len(PrefixTree.from_requests(requests))


@pytest.mark.parametrize("failing_step", ["first layer", "last layer", "after forward"])
def test_out_of_memory_shrinks_pass(failing_step, monkeypatch):
    model = create_model("llama")
    requests = generate_shared_prefix_requests(12)
    expected = score_requests(model, requests, "packed")
    pass_sizes = record_pass_sizes(model)

    def check_memory(*_):
        if len(pass_sizes) > 2 and pass_sizes[-1] > max_pass_size:  # the KV cache is in use by then
            raise torch.OutOfMemoryError

    if failing_step == "after forward":
        logsumexp = torch.Tensor.logsumexp
        monkeypatch.setattr(torch.Tensor, "logsumexp", lambda *args: check_memory() or logsumexp(*args))
    else:
        model.model.layers[0 if failing_step == "first layer" else -1].mlp.register_forward_hook(check_memory)
    max_pass_size = 100
    assert score_requests(model, requests, "packed", 300) == pytest.approx(expected, abs=1e-4)
    assert pass_sizes[:5] == [300, 300, 300, 150, 75]
    max_pass_size = 300  # enough for verification's plain passes
    assert select_strategy(model, requests) == "packed"
    max_pass_size = 10
    with pytest.raises(torch.OutOfMemoryError):
        score_requests(model, requests, "packed")
    assert model.config._attn_implementation == "eager"


def test_large_vocabulary_limits_logits(monkeypatch):
    memory_budget = 4 << 20
    monkeypatch.setattr(pass_limits, "DEFAULT_MEMORY_BUDGET", memory_budget)
    monkeypatch.setattr(tree_pass, "CPU_LOGITS_PER_CHUNK", 100_000)
    model = create_model("llama", vocab_size=30_000)
    requests = generate_requests(seed=1, count=8)
    logit_bytes = []
    model.lm_head.register_forward_hook(lambda _, __, logits: logit_bytes.append(logits.nbytes))
    score_requests(model, requests, "packed")
    assert max(logit_bytes) <= memory_budget / 2 < sum(logit_bytes) / 3
    assert_exact(model, requests, "packed")


@pytest.mark.parametrize("family", ["llama", "gemma3, alternating"])
def test_deep_tree_takes_several_passes(family):
    model = create_model(family, max_position_embeddings=8192)
    model.set_attn_implementation("sdpa")
    context = np.random.default_rng(0).integers(3, 90, 5000).astype(np.int32)
    requests = [Request(context[:length], ((7, 8, 9),)) for length in (100, 2047, 2048, 5000)]
    pass_sizes = record_pass_sizes(model)
    score_requests(model, requests, "packed")
    assert pass_sizes == [2048, 2048, 912]
    assert_exact(model, requests, "packed")


def test_kv_cache_is_reused_for_any_shared_prefix():
    model = create_model("gemma3, alternating")
    pass_sizes = record_pass_sizes(model)
    kv_cache = tree_pass.KVCache()
    context = np.random.default_rng(0).integers(3, 90, 120).astype(np.int32)
    contexts = [context[:100], context, context, context[:50], np.concatenate([context[:30], context[:5]])]
    computed_counts = []
    for request in (Request(context, ((1, 8), (9,))) for context in contexts):
        ((_, logprobs),) = packed.score_requests(model, [request], kv_cache=kv_cache)
        computed_counts.append(pass_sizes[-1])
        assert logprobs == pytest.approx(compute_reference_logprobs(model, [request]), abs=1e-3)
    assert computed_counts == [101, 21, 2, 2, 6]


def test_half_precision_sums_in_float32():
    request = Request(np.array([5, 6], np.int32), tuple((7,) * 39 + (last,) for last in range(3, 60)))
    logprobs = score_requests(create_model("llama").bfloat16(), [request], "packed")
    assert max(logprobs) < -128  # in this range, bfloat16 represents only integers
    assert len(set(logprobs)) > 50
