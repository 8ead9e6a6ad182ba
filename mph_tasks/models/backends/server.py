"""The base class of the backends of lm-eval's API clients."""

from typing import Any, override

from mph_tasks.models.backends.arguments import get_arguments, reject_unknown_arguments
from mph_tasks.models.backends.base import Backend
from mph_tasks.models.declarations import ModelDescription


class ServerBackend(Backend):
    """It ignores `add_bos_token`: lm-eval defaults that to False here, so False need not be the user's."""

    supports_auto_batch_size = False

    def __init__(self, lm: Any) -> None:
        reject_unknown_arguments(lm)
        super().__init__(lm)

    @override
    def describe_model(self) -> ModelDescription:
        return ModelDescription(
            name=self.lm.model,
            model=self.lm.model,
            revision=get_arguments(self.lm).get("revision"),  # the client discards it
            base_url=self.lm.base_url,
        )
