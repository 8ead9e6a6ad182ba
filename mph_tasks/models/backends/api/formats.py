"""The request and response formats of chat APIs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, override

from mph_tasks.core.prompt import ChatMessage
from mph_tasks.core.reply import CUT_OFF, FINISHED, REFUSED, Reply
from mph_tasks.models.backends.api.credentials import Provider
from mph_tasks.models.backends.api.errors import ApiError

if TYPE_CHECKING:  # `requests` is slow to import
    from mph_tasks.models.backends.api.transport import Transport

FINISH_REASONS = {
    **dict.fromkeys(("length", "max_tokens", "model_context_window_exceeded"), CUT_OFF),
    **dict.fromkeys(("content_filter", "refusal"), REFUSED),
}


class ChatApi:
    """OpenAI's chat completions, as compatible servers implement them."""

    token_limit_names: tuple[str, ...] = ("max_tokens", "max_completion_tokens")  # in the order to try
    stop_name = "stop"
    has_seed = True
    headers: Mapping[str, str] = {}

    def create_transport(self, lm: Any, provider: Provider, concurrency: int) -> Transport:
        from mph_tasks.models.backends.api.transport import HttpTransport

        return HttpTransport(lm, provider, self.headers, concurrency)

    def serialize_messages(self, messages: Sequence[ChatMessage]) -> dict[str, Any]:
        return {"messages": messages}

    def parse_reply(self, body: Mapping[str, Any]) -> Reply:
        """Raise `ApiError` if `body` reports an error or holds no reply, as a gateway's can with HTTP 200."""
        choice = (body.get("choices") or [{}])[0]
        if error := body.get("error") or choice.get("error"):
            raise ApiError.from_embedded_error(error)
        message = choice.get("message") or {}
        text = _join_text_blocks(message.get("content"))
        finish_reason = "refusal" if message.get("refusal") else choice.get("finish_reason")
        if finish_reason == "error" or not (text or finish_reason):
            raise ApiError(f"the response holds no finished reply: {body}")
        usage = body.get("usage") or {}
        tokens_in = usage.get("prompt_tokens") or None
        tokens_out = usage.get("completion_tokens")
        if tokens_in and usage.get("total_tokens"):  # some servers count reasoning tokens only there
            tokens_out = max(tokens_out or 0, usage["total_tokens"] - tokens_in)
        return Reply(text, FINISH_REASONS.get(finish_reason or "", FINISHED), tokens_in, tokens_out)


class OpenAiApi(ChatApi):
    token_limit_names = ("max_completion_tokens", "max_tokens")


class LiteLlmApi(ChatApi):
    """litellm translates OpenAI's format for each provider."""

    @override
    def create_transport(self, lm: Any, provider: Provider, concurrency: int) -> Transport:
        from mph_tasks.models.backends.api.transport import LiteLlmTransport

        return LiteLlmTransport(lm)


class AnthropicApi(ChatApi):
    """Anthropic's Messages API. It has no `name` field and no `seed`."""

    token_limit_names = ("max_tokens",)
    stop_name = "stop_sequences"
    has_seed = False
    headers = {"anthropic-version": "2023-06-01"}

    @override
    def serialize_messages(self, messages: Sequence[ChatMessage]) -> dict[str, Any]:
        turns = [{"role": message["role"], "content": message["content"]} for message in messages]
        if turns[0]["role"] == "system":
            return {"system": turns[0]["content"], "messages": turns[1:]}
        return {"messages": turns}

    @override
    def parse_reply(self, body: Mapping[str, Any]) -> Reply:
        if error := body.get("error"):
            raise ApiError.from_embedded_error(error)
        if not body.get("stop_reason"):
            raise ApiError(f"the response holds no finished reply: {body}")
        usage = body.get("usage") or {}
        input_counts = [
            usage.get(f"{prefix}input_tokens") or 0 for prefix in ("", "cache_creation_", "cache_read_")
        ]
        finish_reason = FINISH_REASONS.get(body["stop_reason"], FINISHED)
        text = _join_text_blocks(body.get("content"))
        return Reply(text, finish_reason, sum(input_counts) or None, usage.get("output_tokens"))


def _join_text_blocks(content: str | list[dict[str, Any]] | None) -> str:
    if isinstance(content, list):
        return "".join(block["text"] for block in content if block.get("type") == "text")
    return content or ""
