"""The backend of lm-eval's in-process sglang engine."""

from typing import override

from mph_tasks.models.backends.arguments import get_arguments
from mph_tasks.models.backends.base import Backend
from mph_tasks.models.declarations import ModelDescription


class SGLangBackend(Backend):
    """It ignores `add_bos_token`: lm-eval defaults that to False here, so False need not be the user's."""

    lm_class_names = ("SGLangLM",)
    cli_names = ("sglang",)
    runs_in_process = True
    window_margin = 7  # sglang rejects an input whose length is within 6 tokens of its context length

    @override
    def describe_model(self) -> ModelDescription:
        return ModelDescription(
            name=self.lm.model_args["model_path"],
            revision=get_arguments(self.lm).get("revision"),
            engine_arguments=self.lm.model_args,
        )

    @property
    @override
    def is_data_parallel(self) -> bool:
        return self.lm.data_parallel_size > 1
