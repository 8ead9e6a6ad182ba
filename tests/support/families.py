"""Tiny random models of many families, and the plain forward pass that is the scorer's reference."""

from typing import NamedTuple

import numpy as np
import torch
import transformers

from mph_tasks.models.scoring import scorer
from mph_tasks.models.scoring.requests import Request

VOCAB_SIZE = 96
BASE_CONFIG = {
    "vocab_size": VOCAB_SIZE,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GQA = {"num_key_value_heads": 2, "head_dim": 8}
SLIDING_WINDOW = {**GQA, "sliding_window": 16}
ALTERNATING_WINDOW = {**SLIDING_WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_experts_per_tok": 2, "num_local_experts": 4}
MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 8, "mamba_d_state": 4, "mamba_chunk_size": 16}
SEQ2SEQ = {"decoder_layers": 2, "decoder_attention_heads": 4, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}


def create_rope_config(rope_type, **parameters):
    return {**GQA, "rope_parameters": {"rope_type": rope_type, "rope_theta": 1e4, **parameters}}


LONGROPE = create_rope_config("longrope", short_factor=[1.0] * 4, long_factor=[4.0] * 4, factor=8.0)


class ModelFamily(NamedTuple):
    model_type: str
    config: dict  # overrides `BASE_CONFIG`
    expected_strategy: str


FAMILIES = {
    "llama": ModelFamily("llama", GQA, "packed"),
    "qwen2": ModelFamily("qwen2", GQA, "packed"),
    "qwen3": ModelFamily("qwen3", GQA, "packed"),
    "gpt2": ModelFamily("gpt2", {}, "packed"),
    "gpt_neox": ModelFamily("gpt_neox", {}, "packed"),
    "opt": ModelFamily("opt", {"ffn_dim": 48, "word_embed_proj_dim": 32}, "packed"),
    "phi": ModelFamily("phi", {}, "packed"),
    "olmo2": ModelFamily("olmo2", GQA, "packed"),
    "mistral, sliding": ModelFamily("mistral", SLIDING_WINDOW, "packed"),
    "starcoder2, sliding": ModelFamily("starcoder2", SLIDING_WINDOW, "packed"),
    "gemma2, alternating and soft-capped": ModelFamily(
        "gemma2",
        {**ALTERNATING_WINDOW, "attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0},
        "packed",
    ),
    "gemma3, alternating": ModelFamily("gemma3_text", ALTERNATING_WINDOW, "packed"),
    "gpt_oss, sinks": ModelFamily("gpt_oss", {**ALTERNATING_WINDOW, **EXPERTS}, "packed"),
    "cohere, logit scale": ModelFamily("cohere", {**GQA, "logit_scale": 0.5}, "packed"),
    "granite, multipliers": ModelFamily(
        "granite",
        {**GQA, "logits_scaling": 3.0, "attention_multiplier": 0.2},
        "packed",
    ),
    "mixtral, experts": ModelFamily("mixtral", {**GQA, **EXPERTS}, "packed"),
    "qwen3_moe, experts": ModelFamily("qwen3_moe", {**GQA, **EXPERTS, "moe_intermediate_size": 16}, "packed"),
    "llama4, chunked, with a temperature by position": ModelFamily(
        "llama4_text",
        {
            **GQA,
            **EXPERTS,
            "num_hidden_layers": 4,
            "intermediate_size_mlp": 32,
            "attention_chunk_size": 32,
            "floor_scale": 16,
        },
        "forked",
    ),
    "deepseek_v3, latent attention": ModelFamily(
        "deepseek_v3",
        {
            "num_key_value_heads": 4,
            "kv_lora_rank": 8,
            "q_lora_rank": 8,
            "qk_rope_head_dim": 4,
            "qk_nope_head_dim": 8,
            "v_head_dim": 8,
        },
        "packed",
    ),
    "linear rope": ModelFamily("llama", create_rope_config("linear", factor=4.0), "packed"),
    "yarn rope": ModelFamily(
        "llama", create_rope_config("yarn", factor=8.0, original_max_position_embeddings=64), "packed"
    ),
    "dynamic rope, within its length": ModelFamily(
        "llama", create_rope_config("dynamic", factor=4.0), "packed"
    ),
    "dynamic rope, past its length": ModelFamily(
        "llama",
        {**create_rope_config("dynamic", factor=4.0), "max_position_embeddings": 64},
        "plain",
    ),
    "phi3, long rope": ModelFamily("phi3", {**LONGROPE, "original_max_position_embeddings": 64}, "plain"),
    "gpt_neo, local": ModelFamily(
        "gpt_neo",
        {"attention_types": [[["global", "local"], 1]], "window_size": 16, "num_layers": 2},
        "forked",
    ),
    "gptj": ModelFamily("gptj", {"rotary_dim": 4}, "packed"),
    "bloom, alibi": ModelFamily("bloom", {}, "forked"),
    "mpt, alibi": ModelFamily("mpt", {"max_seq_len": 512}, "forked"),
    "falcon, alibi": ModelFamily("falcon", {"alibi": True}, "forked"),
    "lfm2, convolution": ModelFamily("lfm2", {**GQA, "layer_types": ["conv", "full_attention"]}, "forked"),
    "mamba": ModelFamily("mamba", {"state_size": 4}, "stepwise"),
    "mamba2": ModelFamily(
        "mamba2",
        {"state_size": 4, "num_heads": 8, "head_dim": 8, "n_groups": 1, "chunk_size": 16},
        "forked",
    ),
    "bamba, hybrid": ModelFamily("bamba", {**GQA, **MAMBA, "attn_layer_indices": [1]}, "forked"),
    "falcon_h1, parallel hybrid": ModelFamily("falcon_h1", {**GQA, **MAMBA, "mamba_d_ssm": 64}, "forked"),
    "rwkv": ModelFamily("rwkv", {}, "forked"),
    "t5": ModelFamily(
        "t5", {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 2, "decoder_start_token_id": 0}, "encoded"
    ),
    "blenderbot": ModelFamily("blenderbot", SEQ2SEQ, "encoded"),
}


def create_model(family, **overrides):
    model_type, family_config, _ = FAMILIES[family]
    config = transformers.AutoConfig.for_model(model_type, **BASE_CONFIG | family_config | overrides)
    model_class = (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )
    torch.manual_seed(0)
    model = model_class.from_config(config, attn_implementation="eager").eval()
    # The default weights are so small that attention is nearly uniform, which would hide a wrong mask.
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.dim() > 1 or "sinks" in name:
                weight.normal_(std=0.2)
    return model


def generate_requests(seed, length=150, count=5):
    """Return requests whose contexts, and whose continuations, share a whole, a partial or no prefix."""
    rng = np.random.default_rng(seed)

    def draw_tokens(min_length, max_length):
        return rng.integers(3, VOCAB_SIZE, rng.integers(min_length, max_length + 1)).tolist()

    contexts = [draw_tokens(length, length)]
    for _ in range(count - 1):
        parent = contexts[rng.integers(len(contexts))]
        prefix_length = rng.integers(1, len(parent) + 1)
        variants = [
            parent,
            parent[:prefix_length],
            parent[:prefix_length] + draw_tokens(1, 40),
            parent + draw_tokens(1, 9),
            draw_tokens(1, 30),
        ]
        contexts.append(variants[rng.choice(5, p=[0.15, 0.15, 0.4, 0.15, 0.15])])
    requests = []
    for context in contexts:
        continuation = draw_tokens(2, 7)
        variants = [
            continuation,
            continuation,
            continuation[:-1],
            continuation[:1] + draw_tokens(1, 4),
            draw_tokens(1, 1),
            draw_tokens(1, 30),
        ]
        indices = rng.permutation(6)[: rng.integers(1, 7)]
        requests.append(
            Request(np.array(context, np.int32), tuple(tuple(variants[index]) for index in indices))
        )
    return requests


@torch.no_grad()
def compute_reference_logprob(model, context, continuation):
    """Use a plain forward pass, and none of the scorer's code."""
    context = [int(token) for token in context]
    continuation = list(continuation)

    def create_batch(ids):
        return torch.tensor([ids], device=model.device)

    if model.config.is_encoder_decoder:
        logits = model(input_ids=create_batch(context), labels=create_batch(continuation)).logits[0]
    else:
        model(input_ids=create_batch(context[:1]))  # resets dynamic RoPE
        logits = model(input_ids=create_batch(context + continuation[:-1])).logits[0, -len(continuation) :]
    logprobs = logits.double().log_softmax(-1)
    return sum(logprobs[index, token].item() for index, token in enumerate(continuation))


def compute_reference_logprobs(model, requests):
    return [
        compute_reference_logprob(model, request.context, continuation)
        for request in requests
        for continuation in request.continuations
    ]


def score_requests(model, requests, strategy, max_tokens=None):
    """Return the scorer's log-probabilities, in the order of `compute_reference_logprobs`."""
    results = sorted(scorer.score_requests(model, requests, strategy, max_tokens))
    return [logprob for _, logprobs in results for logprob in logprobs]


def assert_exact(model, requests, strategy, max_tokens=None):
    logprobs = score_requests(model, requests, strategy, max_tokens)
    np.testing.assert_allclose(logprobs, compute_reference_logprobs(model, requests), rtol=0, atol=1e-3)


def record_pass_sizes(model):
    """Return a list to which each forward pass of `model` appends its number of tokens."""
    pass_sizes = []
    model.get_input_embeddings().register_forward_hook(lambda _, args, __: pass_sizes.append(args[0].numel()))
    return pass_sizes
