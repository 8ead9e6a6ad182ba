"""The fallback for lm-eval models of no known family, such as a user's own class."""

from collections.abc import Mapping
from typing import override

from mph_tasks.models.backends.arguments import get_arguments
from mph_tasks.models.backends.base import Backend
from mph_tasks.models.declarations import ModelDescription, TokenizerOptions


class GenericBackend(Backend):
    """The model's class is unknown, so this backend looks for attributes that may be absent."""

    @override
    def describe_model(self) -> ModelDescription:
        lm = self.lm
        model = getattr(lm, "model", None)
        engine_arguments = getattr(lm, "model_args", None)
        lora_request = getattr(lm, "lora_request", None)
        names = [getattr(lm, "pretrained", None)]
        if isinstance(engine_arguments, Mapping):
            names += [engine_arguments.get("model"), engine_arguments.get("model_path")]
        names.append(model)
        return ModelDescription(
            name=next((name for name in names if isinstance(name, str) and name), None),
            adapter_paths=(
                getattr(lm, "peft", None),
                getattr(lm, "delta", None),
                getattr(lora_request, "lora_path", None),
            ),
            config=getattr(lm, "_config", None),
            model=model,
            revision=getattr(lm, "revision", get_arguments(lm).get("revision")),
            base_url=getattr(lm, "base_url", None),
            engine_arguments=engine_arguments,
            lora_request=lora_request,
            mixed_precision_dtype=getattr(lm, "mixed_precision_dtype", None),
        )

    @override
    def get_tokenizer_options(self) -> TokenizerOptions:
        return TokenizerOptions(
            allows_bos=getattr(self.lm, "add_bos_token", None) is not False,
            chat_template=getattr(self.lm, "hf_chat_template", None),
            enable_thinking=getattr(self.lm, "enable_thinking", None),
            chat_template_args=getattr(self.lm, "chat_template_args", None) or {},
        )

    @property
    @override
    def is_data_parallel(self) -> bool:
        return getattr(self.lm, "data_parallel_size", 1) > 1
