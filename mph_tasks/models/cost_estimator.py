"""Estimates a local model's run time, from its configuration and a short matmul benchmark."""

import torch
import transformers
from lm_eval.utils import simple_parse_args_string

from mph_tasks.errors import wrap_errors
from mph_tasks.models.scoring.matmul import measure_matmul_rate
from mph_tasks.models.word_cache import WordCache

FLOPS_PER_PARAMETER = 2  # for each token
ATTENTION_FLOPS = 4  # for each layer, hidden dimension, and pair of a token and one that it attends to
# The fraction of the matmul rate that the layers' FLOPs reach, attention included; see docs/speed.md.
CPU_MATMUL_EFFICIENCY = 0.8
GPU_MATMUL_EFFICIENCY = 0.55  # an assumption: the current scorer has not been measured on a GPU
OUTPUT_TOKEN_COST = 8  # the time to generate a token, relative to an input token


class CostEstimator:
    def __init__(self, model_name: str, model_args: str) -> None:
        arguments = simple_parse_args_string(model_args)
        options = {name: arguments[name] for name in ("revision", "trust_remote_code") if name in arguments}
        with wrap_errors(f"Cannot load the tokenizer and the configuration of {model_name}"):
            tokenizer_name = arguments.get("tokenizer", model_name)
            tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name, **options)
            self._word_cache = WordCache(tokenizer)
            config = transformers.AutoConfig.from_pretrained(model_name, **options)
            with torch.device("meta"):
                model = transformers.AutoModel.from_config(config)
            self._parameter_count = model.num_parameters(exclude_embeddings=True)
            self._attention_width = _get_attention_width(config.get_text_config())
            dtype_name = arguments.get("dtype", "auto")
            default_dtype = config.dtype or torch.float32
            self._dtype = default_dtype if dtype_name == "auto" else getattr(torch, dtype_name)

    def count_tokens(self, texts: list[str]) -> list[int]:
        return [len(self._word_cache.encode_text(text, add_special_tokens=False)) for text in texts]

    def estimate_seconds(self, tokens_in: float, tokens_out: float, mean_position: float) -> float:
        """`mean_position` is the mean number of tokens that precede a token in its prompt."""
        flops_per_token = (
            FLOPS_PER_PARAMETER * self._parameter_count
            + ATTENTION_FLOPS * self._attention_width * mean_position
        )
        flops = flops_per_token * (tokens_in + OUTPUT_TOKEN_COST * tokens_out)
        has_gpu = torch.accelerator.current_accelerator(check_available=True) is not None
        efficiency = GPU_MATMUL_EFFICIENCY if has_gpu else CPU_MATMUL_EFFICIENCY
        return flops / (efficiency * measure_matmul_rate(self._dtype))


def _get_attention_width(config: transformers.PreTrainedConfig) -> int:
    """Return the number of layers times the hidden size, or 0 for a model without attention."""
    if not getattr(config, "num_attention_heads", None):
        return 0
    return getattr(config, "num_hidden_layers", 0) * getattr(config, "hidden_size", 0)
