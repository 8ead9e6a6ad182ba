"""Classifies a chat endpoint's errors: by status and error code, and by litellm's knowledge of wordings."""

import json
import os
import re
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from typing import Any, Self

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

INVALID_REQUEST_STATUSES = (400, 413, 422)
# A gateway relays any provider's error, so each of these providers' wordings is tried.
LITELLM_PROVIDERS = ("openai", "anthropic", "azure", "bedrock", "replicate")
# What litellm 1.117 does not recognize: vLLM's and OpenRouter's wordings, and some error codes.
CONTEXT_OVERFLOW = re.compile(r"context[ _]?(?:length|size|window)|max_model_len", re.I)
MODERATION_CODE = re.compile(
    r'"code\\?": ?\\?"(?:invalid_prompt|content_filter|\w+_policy(?:_violation)?)\\?"'
    r'|"flagged_input"|ContentPolicyViolation'
)
# Jinja chat templates raise this, and servers pass it on with any status.
ROLE_ALTERNATION = re.compile("must alternate|should alternate")
PARAMETER_ERROR_CODE = re.compile(r'"unsupported_(?:parameter|value)"')

_import_lock = threading.Lock()


class ApiError(Exception):
    """A request that returned no reply. `status_code` is None if there was no valid response."""

    def __init__(
        self,
        message: str,
        status_code: int | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        is_unreachable: bool = False,
        is_embedded: bool = False,
    ) -> None:
        super().__init__(message)
        self.message = message  # litellm reads `message` and `status_code`
        self.status_code = status_code
        self.retry_after = _parse_retry_after(headers or {})
        self.is_unreachable = is_unreachable
        self._is_embedded = is_embedded

    @classmethod
    def from_embedded_error(cls, error: Any) -> Self:
        """For the `error` of a response with HTTP 200. Its `code` may be the provider's HTTP status."""
        code = str(error.get("code")) if isinstance(error, dict) else ""
        status_code = int(code) if re.fullmatch(r"[45]\d\d", code) else None
        return cls(json.dumps(error, ensure_ascii=False), status_code, is_embedded=True)

    @property
    def is_transient(self) -> bool:
        """Whether the same request may succeed later."""
        if self.requires_alternation or "insufficient_quota" in self.message:
            return False
        if self.status_code is None:
            return not (self.is_context_overflow or self.is_moderation)
        return self.status_code in (408, 409, 429) or self.status_code >= 500

    @property
    def is_invalid_request(self) -> bool:
        return self.status_code in INVALID_REQUEST_STATUSES

    @property
    def requires_alternation(self) -> bool:
        return bool(ROLE_ALTERNATION.search(self.message))

    @property
    def is_context_overflow(self) -> bool:
        if self.status_code not in (None, *INVALID_REQUEST_STATUSES):
            return False
        is_known_wording = bool(CONTEXT_OVERFLOW.search(self.message))
        return is_known_wording or "ContextWindowExceededError" in self._litellm_error_names

    @property
    def is_moderation(self) -> bool:
        if self.status_code not in (None, 403, *INVALID_REQUEST_STATUSES):
            return False
        is_known_code = bool(MODERATION_CODE.search(self.message))
        return is_known_code or "ContentPolicyViolationError" in self._litellm_error_names

    def find_rejected_parameter(self, names: Iterable[str]) -> str | None:
        """Return the element of `names` that an invalid-request error mentions first."""
        pattern = "|".join(map(re.escape, names))
        if not pattern or not self.is_invalid_request:
            return None
        match = re.search(rf"\b(?:{pattern})\b", self.message)
        return match[0] if match else None

    @cached_property
    def _litellm_error_names(self) -> set[str]:
        if not (self.is_invalid_request or self._is_embedded) or PARAMETER_ERROR_CODE.search(self.message):
            return set()
        litellm = import_litellm()
        names = set()
        for provider in LITELLM_PROVIDERS:
            try:
                litellm.exception_type("model", ApiError(self.message, 400), provider)
            except Exception as mapped_error:
                names.add(type(mapped_error).__name__)
        return names


def import_litellm() -> Any:
    """Import it on first use, because that takes seconds."""
    with _import_lock:
        return _import_litellm_offline()


@cache
def _import_litellm_offline() -> Any:
    # By default, the import downloads a price list and loads any .env file into the environment.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    litellm: Any = import_module("litellm")
    litellm.suppress_debug_info = True
    return litellm


def _parse_retry_after(headers: Mapping[str, str]) -> float:
    """Return the seconds that the server asks to wait, or 0. `Retry-After` holds seconds or a date."""
    for name, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * seconds_per_unit
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(headers.get("retry-after", ""))
    return 0
