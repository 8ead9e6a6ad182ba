"""The generator for chat endpoints: it sends requests concurrently, and caches every reply that arrives."""

import textwrap
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from typing import Any, override

from tqdm import tqdm

from mph_tasks.core.prompt import ChatMessage, ChatPrompt
from mph_tasks.core.question import BEYOND_WINDOW
from mph_tasks.core.reply import CUT_OFF, Reply
from mph_tasks.errors import MphError
from mph_tasks.models.backends.api.credentials import WITHHELD_KEY_ADVICE, is_key_withheld, redact_error
from mph_tasks.models.backends.api.errors import ApiError
from mph_tasks.models.backends.arguments import get_setting
from mph_tasks.models.backends.base import Backend
from mph_tasks.models.generation.base import TextGenerator
from mph_tasks.models.generation.budget import BudgetExceededError
from mph_tasks.models.generation.client import ChatClient
from mph_tasks.models.generation.options import GenerationSettings
from mph_tasks.models.generation.truncation_check import TruncationCheck, measure_prompt

MAX_ERROR_LENGTH = 500  # characters
RESUME_HINT = "Any answers so far are cached, and the same command resumes."


class HostedGenerator(TextGenerator):
    def __init__(self, backend: Backend, settings: GenerationSettings, client: ChatClient) -> None:
        super().__init__(backend, settings)
        self._client = client
        self._truncation_check = TruncationCheck(client)
        self._token_limit = settings.token_limits[0]  # raised once the model has needed more
        self._parameter_counts = Counter[tuple[str, ...]]()

    @override
    def generate_replies(self, prompts: Sequence[ChatPrompt], progress: tqdm) -> list[Reply]:
        replies = super().generate_replies(prompts, progress)
        self._parameter_counts.update(reply.parameters for reply in replies if reply.parameters)
        return replies

    @override
    def get_applied_settings(self) -> Sequence[str]:
        """Return the parameters that most requests had, whether their replies were cached or not."""
        return max(self._parameter_counts, key=self._parameter_counts.__getitem__, default=())

    @override
    def _get_key_fields(self, prompt: ChatPrompt) -> list[Any]:
        lm = self.backend.lm
        optional_fields = (get_setting(lm, "eos_string"), get_setting(lm, "think_end_token"))
        return [prompt.chat_messages, get_setting(lm, "seed"), *filter(None, optional_fields)]

    @override
    def _generate_uncached(self, prompts: Sequence[ChatPrompt]) -> Generator[tuple[int, Reply]]:
        """The longest prompt goes first and alone, so that a wrong key or name costs one request."""
        chats = {index: prompt.chat_messages for index, prompt in enumerate(prompts)}
        longest_index = max(chats, key=lambda index: measure_prompt(chats[index]))
        try:
            yield longest_index, self._generate_reply(chats.pop(longest_index))
            yield from self._generate_concurrently(chats)
        except ApiError as error:
            raise MphError(f"{self._describe_error(error)}\n{RESUME_HINT}") from None
        except BudgetExceededError as error:
            raise MphError(f"{error}\n{RESUME_HINT}") from None

    def _generate_concurrently(self, chats: Mapping[int, list[ChatMessage]]) -> Generator[tuple[int, Reply]]:
        """After an error or Ctrl-C, send nothing more, but yield the replies that are in flight."""
        with ThreadPoolExecutor(self._client.concurrency) as pool:
            pending = {pool.submit(self._generate_or_stop, chat): index for index, chat in chats.items()}
            try:
                yield from _yield_completed(pending, ignored_errors=CancelledError)
            except ApiError, BudgetExceededError, KeyboardInterrupt:
                self._client.stop_event.set()
                yield from _yield_completed(pending, ignored_errors=Exception)
                raise
            except BaseException:
                self._client.stop_event.set()
                raise

    def _generate_or_stop(self, messages: list[ChatMessage]) -> Reply:
        try:
            return self._generate_reply(messages)
        except Exception:
            self._client.stop_event.set()
            raise

    def _generate_reply(self, messages: list[ChatMessage]) -> Reply:
        initial_limit = self.settings.token_limits[0]
        highest_limit = self.settings.token_limits[-1]
        token_limit = self._token_limit
        reply = self._request_within_window(messages, token_limit, initial_limit)
        if self._truncation_check.is_truncated(messages, reply):
            return Reply("", BEYOND_WINDOW)
        if not reply.needs_more_tokens or token_limit >= highest_limit:
            return reply
        longer_reply = self._request_within_window(messages, highest_limit, 2 * token_limit)
        if longer_reply.finish_reason == BEYOND_WINDOW:
            return reply
        if longer_reply.finish_reason != CUT_OFF:
            self._token_limit = highest_limit
        return longer_reply.add_usage(reply)

    def _request_within_window(self, messages: list[ChatMessage], token_limit: int, min_limit: int) -> Reply:
        """Halve `token_limit` down to `min_limit`, for as long as the server rejects it as too high."""
        while True:
            reply = self._client.request_reply(messages, token_limit)
            if reply.finish_reason != BEYOND_WINDOW or token_limit <= min_limit:
                return reply
            token_limit = max(token_limit // 2, min_limit)

    def _describe_error(self, error: ApiError) -> str:
        lm = self.backend.lm
        status = f"HTTP {error.status_code}, " if error.status_code else ""
        message = textwrap.shorten(redact_error(error.message, lm), MAX_ERROR_LENGTH)
        advice = ""
        if error.status_code in (401, 403):
            advice = WITHHELD_KEY_ADVICE if is_key_withheld(lm) else "Check the key."
        elif error.status_code == 404:
            advice = "Check the model's name and the URL."
        return f"{self.backend.identity.name} gave no answer: {status}{message} {advice}".rstrip()


def _yield_completed(
    pending: dict[Future[Reply], int], ignored_errors: type[BaseException]
) -> Generator[tuple[int, Reply]]:
    for future in as_completed(list(pending)):
        index = pending.pop(future)
        if not isinstance(future.exception(), ignored_errors):
            yield index, future.result()
