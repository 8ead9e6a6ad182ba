"""Gets one reply from a chat endpoint: with retries, and adapted to what the server accepts."""

import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import tenacity

from mph_tasks.core.prompt import ChatMessage
from mph_tasks.core.question import BEYOND_WINDOW
from mph_tasks.core.reply import FINISHED, REFUSED, Reply
from mph_tasks.models.backends.api.credentials import Provider, list_secrets, redact_secrets
from mph_tasks.models.backends.api.errors import ApiError
from mph_tasks.models.backends.api.formats import ChatApi
from mph_tasks.models.backends.arguments import get_setting
from mph_tasks.models.chat_template import join_consecutive_messages
from mph_tasks.models.generation.budget import Budget, bound_input_tokens
from mph_tasks.models.generation.options import GenerationSettings
from mph_tasks.models.generation.parameters import RequestParameters

BACKOFF = tenacity.wait_exponential_jitter(max=60)
# Distinguishes a server outage from a model's empty reply to one prompt.
CONTROL_CHAT = ({"role": "user", "content": "Reply with the word OK."},)
MAX_RETRY_DELAY = 300  # seconds, whatever a server asks for


class ChatClient:
    """It is thread-safe. Once `stop_event` is set, it sends no further request."""

    def __init__(
        self, lm: Any, api: ChatApi, provider: Provider, settings: GenerationSettings, budget: Budget | None
    ) -> None:
        self.concurrency = max(int(get_setting(lm, "num_concurrent")), 1)
        self.stop_event = threading.Event()
        self._model = lm.model
        self._budget = budget
        # Above this, an unexplained rejection is taken to be about a token limit that we raised.
        self._max_plausible_limit = 2 * settings.token_limits[0]
        self._max_attempts = int(get_setting(lm, "max_retries"))
        self._think_end_token = get_setting(lm, "think_end_token")
        self._secrets = list_secrets(lm)
        self._api = api
        self._transport = api.create_transport(lm, provider, self.concurrency)
        requires_limit = bool(budget or settings.max_new_tokens)
        self._parameters = RequestParameters(lm, api, settings, requires_limit=requires_limit)
        self._requires_alternation = False
        self._has_connected = False

    def request_reply(self, messages: list[ChatMessage], max_new_tokens: int) -> Reply:
        """Return the reply. A moderated request is REFUSED, and one that is too long is BEYOND_WINDOW."""
        joined_messages = join_consecutive_messages(messages)
        while True:
            is_joined = self._requires_alternation and joined_messages != messages
            parameters = self._parameters.build_parameters(max_new_tokens)
            send = partial(
                self._send_within_budget,
                joined_messages if is_joined else messages,
                parameters,
                max_new_tokens,
            )
            try:
                reply = self._create_retrier()(send)
            except ApiError as error:
                if error.requires_alternation and not is_joined and joined_messages != messages:
                    self._requires_alternation = True
                    continue
                if error.is_context_overflow:
                    return Reply("", BEYOND_WINDOW)
                if error.is_moderation:
                    return Reply("", REFUSED)
                if self._parameters.remove_rejected(error, parameters):
                    continue
                if error.is_invalid_request and max_new_tokens > self._max_plausible_limit:
                    return Reply("", BEYOND_WINDOW)  # the caller lowers the limit that it raised
                raise
            if _has_no_output(reply) and _has_no_output(
                self._send_within_budget(CONTROL_CHAT, parameters, max_new_tokens)
            ):
                raise ApiError("the server returns empty replies, whatever the prompt")
            return reply._replace(
                joined=is_joined,
                max_new_tokens=max_new_tokens,
                parameters=self._parameters.record_accepted(parameters),
            )

    def _create_retrier(self) -> tenacity.Retrying:
        def is_retryable(error: BaseException) -> bool:
            if not isinstance(error, ApiError):
                return False
            is_wrong_address = error.is_unreachable and not self._has_connected
            return error.is_transient and not is_wrong_address

        def compute_delay(state: Any) -> float:
            retry_after = state.outcome.exception().retry_after if state.outcome.failed else 0
            return min(retry_after or BACKOFF(state), MAX_RETRY_DELAY)

        def sleep_unless_stopped(seconds: float) -> None:
            self.stop_event.wait(seconds)

        def get_last_result(state: Any) -> Reply:
            """Return the last attempt's reply, or raise its error."""
            return state.outcome.result()

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_retryable) | tenacity.retry_if_result(_has_no_output),
            stop=tenacity.stop_after_attempt(self._max_attempts),
            wait=compute_delay,
            sleep=sleep_unless_stopped,
            retry_error_callback=get_last_result,
        )

    def _send_within_budget(
        self, messages: Sequence[ChatMessage], parameters: Mapping[str, Any], max_new_tokens: int
    ) -> Reply:
        payload = {"model": self._model, **self._api.serialize_messages(messages), **parameters}
        if not self._budget:
            return self._send_once(payload)
        send = partial(self._send_once, payload)
        return self._budget.charge_request(send, bound_input_tokens(messages), max_new_tokens, _may_be_billed)

    def _send_once(self, payload: Mapping[str, Any]) -> Reply:
        if self.stop_event.is_set():
            raise CancelledError
        start_time = time.monotonic()
        try:
            body = self._transport.send_request(payload)
        except ApiError as error:
            self._has_connected |= error.status_code is not None
            raise
        self._has_connected = True
        try:
            reply = self._api.parse_reply(body)
        except AttributeError, LookupError, TypeError:
            raise ApiError(f"the response is not a chat reply: {body}") from None
        text = reply.text.rpartition(self._think_end_token)[2] if self._think_end_token else reply.text
        return reply._replace(text=redact_secrets(text, self._secrets), seconds=time.monotonic() - start_time)


def _may_be_billed(error: Exception) -> bool:
    """Return whether the server may have processed the request, as before a timeout."""
    return isinstance(error, ApiError) and error.status_code is None and not error.is_unreachable


def _has_no_output(reply: Reply) -> bool:
    """Return whether the server finished without generating a token, which is a failure of the server."""
    return reply.finish_reason == FINISHED and not reply.text and not reply.tokens_out
