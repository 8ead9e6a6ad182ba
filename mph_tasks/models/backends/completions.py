"""The backend of a completions server, which scores prompts over HTTP."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, override

from mph_tasks.errors import MphError
from mph_tasks.models.backends.api.credentials import redact_error
from mph_tasks.models.backends.base import BACKEND_ADVICE, NO_LOGPROBS_MESSAGE
from mph_tasks.models.backends.server import ServerBackend
from mph_tasks.models.backends.sglang import SGLangBackend
from mph_tasks.utils.overrides import override_attribute

CLIENT_LOGGER_NAME = "lm_eval.models.api_models"


class CompletionsBackend(ServerBackend):
    lm_class_names = ("TemplateAPI",)
    cli_names = ("local-completions",)
    # The server may be sglang's. lm-eval's client has already subtracted 1 from `max_length`.
    window_margin = SGLangBackend.window_margin - 1

    def __init__(self, lm: Any) -> None:
        super().__init__(lm)
        if not lm.tokenized_requests and self.tokenizer.encode_prompt("a") != self.tokenizer.encode_text("a"):
            raise MphError(
                "The server may add a second BOS token to a prompt that is sent as text, which would shift "
                "every score. Run without tokenized_requests=False."
            )

    @override
    @contextmanager
    def call_lm(self, error_prefix: str) -> Iterator[None]:
        """Many servers cannot score a prompt, and they report that in different ways."""
        client_logger = logging.getLogger(CLIENT_LOGGER_NAME)  # it logs URLs, which may hold a key
        with super().call_lm(error_prefix), override_attribute(client_logger, "disabled", True):
            try:
                yield
            except LookupError, TypeError:  # llama.cpp's and Ollama's responses lack the fields
                raise MphError(NO_LOGPROBS_MESSAGE) from None
            except Exception as error:  # requests and aiohttp have no common error class
                message = redact_error(str(error), self.lm)
                raise MphError(f"{error_prefix}: {message}\n{BACKEND_ADVICE}") from None
