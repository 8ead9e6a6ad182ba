"""The backends of chat endpoints, which generate text but return no log-probabilities."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, override

from mph_tasks.errors import MphError
from mph_tasks.models.backends.api.credentials import ANTHROPIC, AZURE
from mph_tasks.models.backends.api.formats import AnthropicApi, ChatApi, LiteLlmApi, OpenAiApi
from mph_tasks.models.backends.arguments import get_arguments, reject_arguments
from mph_tasks.models.backends.base import BACKEND_ADVICE, ScoringRequest
from mph_tasks.models.backends.server import ServerBackend
from mph_tasks.models.cache import get_table_path

TRUNCATION_ARGUMENTS = ("max_length", "truncate")
CONNECTION_ARGUMENTS = ("base_url", "auth_token", "header", "verify_certificate", "ca_cert_path")


class ChatBackend(ServerBackend):
    """Any server that is compatible with OpenAI's chat completions."""

    lm_class_names = ("LocalChatCompletion",)
    cli_names: ClassVar[tuple[str, ...]] = ("local-chat-completions",)
    gives_scores = False
    chat_api = ChatApi()
    url_suffix = "/chat/completions"

    def __init__(self, lm: Any) -> None:
        super().__init__(lm)
        enabled_names = [name for name in TRUNCATION_ARGUMENTS if get_arguments(lm).get(name)]
        reject_arguments(lm, enabled_names, "A chat endpoint's context window is set on its server.")

    @override
    def encode_request(self, context: str, continuations: Sequence[str]) -> ScoringRequest:
        raise MphError(f"{type(self.lm).__name__} gives no log-probabilities. {BACKEND_ADVICE}")

    @override
    def _get_run_cache_path(self) -> Path:
        return get_table_path("answers", self.lm.model, self.lm.rank)


class OpenAiBackend(ChatBackend):
    lm_class_names = ("OpenAIChatCompletion",)
    cli_names = ("openai-chat-completions",)
    chat_api = OpenAiApi()


class AzureBackend(OpenAiBackend):
    lm_class_names = ("AzureOpenaiChatCompletionsLM",)
    cli_names = ("azure-openai-chat-completions",)
    provider = AZURE
    requires_default_key = True

    @classmethod
    @override
    def _complete_url(cls, base_url: str) -> str:
        return base_url.rstrip("/")  # lm-eval appends the deployment's path


class AnthropicBackend(ChatBackend):
    lm_class_names = ("AnthropicChat",)
    cli_names = ("anthropic-chat", "anthropic-chat-completions")
    chat_api = AnthropicApi()
    url_suffix = "/messages"
    provider = ANTHROPIC


class LiteLlmBackend(ChatBackend):
    lm_class_names = ("LiteLLMChatCompletion",)
    cli_names = ("litellm", "litellm-chat", "litellm-chat-completions")
    chat_api = LiteLlmApi()

    def __init__(self, lm: Any) -> None:
        remedy = "litellm reads the provider's own variables, such as OPENAI_API_BASE."
        reject_arguments(lm, CONNECTION_ARGUMENTS, remedy)
        super().__init__(lm)
        # For the model's identity and for redaction. lm-eval never reads it.
        lm.base_url = _get_litellm_base_url(lm.model)


def _get_litellm_base_url(model_name: str) -> str | None:
    """Return the URL that the environment sets for the provider of `model_name`, if any."""
    provider = model_name.partition("/")[0].upper() if "/" in model_name else "OPENAI"
    return os.environ.get(f"{provider}_BASE_URL") or os.environ.get(f"{provider}_API_BASE")
