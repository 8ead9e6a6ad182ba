"""The backend of lm-eval's in-process vllm engine."""

from collections.abc import Mapping
from typing import Any, override

from mph_tasks.models.backends.arguments import get_arguments
from mph_tasks.models.backends.base import Backend
from mph_tasks.models.declarations import ModelDescription, TokenizerOptions


class VllmBackend(Backend):
    lm_class_names = ("VLLM",)
    cli_names = ("vllm",)
    runs_in_process = True
    window_margin = 1  # vllm reserves one position for a generated token

    @classmethod
    @override
    def get_default_arguments(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        if "revision" in arguments and "tokenizer" not in arguments:
            return {"tokenizer_revision": arguments["revision"]}  # it defaults to `main`
        return {}

    @override
    def describe_model(self) -> ModelDescription:
        lm = self.lm
        return ModelDescription(
            name=lm.model_args["model"],
            adapter_paths=(lm.lora_request.lora_path,) if lm.lora_request else (),
            config=lm._config,
            revision=get_arguments(lm).get("revision"),
            engine_arguments=lm.model_args,
            lora_request=lm.lora_request,
        )

    @override
    def get_tokenizer_options(self) -> TokenizerOptions:
        return TokenizerOptions(
            allows_bos=self.lm.add_bos_token is not False,
            chat_template=self.lm.hf_chat_template,
            enable_thinking=self.lm.enable_thinking,
            chat_template_args=self.lm.chat_template_args,
        )

    @property
    @override
    def is_data_parallel(self) -> bool:
        return self.lm.data_parallel_size > 1
