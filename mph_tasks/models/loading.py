"""Loads a model as lm-eval does, so that --model-args means the same in every command."""

import logging
import os
from typing import Any

import torch
import transformers
from lm_eval.api.registry import get_model
from lm_eval.models.huggingface import HFLM
from lm_eval.utils import simple_parse_args_string

from mph_tasks.errors import wrap_errors
from mph_tasks.models.backends.api.credentials import restrict_api_key
from mph_tasks.models.backends.factory import get_backend_class, select_backend_class
from mph_tasks.utils.overrides import override_attribute, override_environment

ENDPOINT_DEFAULTS = {"num_concurrent": 32, "max_retries": 8}


def load_model(
    model_name: str,
    model_args: str = "",
    backend_name: str = "hf",
    batch_size: str = "auto",
    base_url: str | None = None,
    api_key_env: str | None = None,
) -> tuple[Any, dict[str, Any]]:
    """Return the lm-eval model and its constructor's arguments."""
    backend_class = get_backend_class(backend_name)
    arguments: dict[str, Any] = {"pretrained": model_name}
    if base_url:
        arguments["base_url"] = base_url
    arguments |= simple_parse_args_string(model_args)
    if backend_class.chat_api:
        arguments = {"model": arguments.pop("pretrained"), **ENDPOINT_DEFAULTS} | arguments
    for name, value in backend_class.get_default_arguments(arguments).items():
        arguments.setdefault(name, value)
    if batch_size != "auto" or backend_class.supports_auto_batch_size:
        arguments.setdefault("batch_size", batch_size)

    if not torch.accelerator.is_available():
        os.environ.setdefault("ACCELERATE_USE_CPU", "true")  # or torchrun's processes would form no group
    environment = {}
    if api_key_env and backend_class.requires_default_key:
        environment[backend_class.provider.key_variable] = "unused"
    with (
        wrap_errors(f"Cannot load {model_name} with the {backend_name} backend"),
        override_environment(environment),
    ):
        lm = get_model(backend_name)(**arguments)
    restrict_api_key(lm, select_backend_class(lm).provider, api_key_env)
    return lm, arguments


def load_model_for_tuning(model_name: str, model_args: str, default_dtype: str, device: torch.device) -> Any:
    """Load the model with transformers, because lm-eval would distribute it among processes itself."""
    arguments = simple_parse_args_string(model_args)
    max_length = arguments.pop("max_length", None)
    dtype = arguments.pop("dtype", default_dtype)
    with wrap_errors(f"Cannot load {model_name}"):
        is_seq2seq = transformers.AutoConfig.from_pretrained(model_name, **arguments).is_encoder_decoder
        model_class = transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
        model = model_class.from_pretrained(model_name, dtype=dtype, **arguments).to(device)
        tokenizer = transformers.AutoTokenizer.from_pretrained(model_name, **arguments)
    # HFLM's warnings about model objects apply only to evaluation.
    with override_attribute(logging.getLogger(HFLM.__module__), "disabled", True):
        return HFLM(model, "seq2seq" if is_seq2seq else "causal", tokenizer=tokenizer, max_length=max_length)
