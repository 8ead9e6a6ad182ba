"""Decides which API key goes to which host, and keeps keys out of messages and files."""

import ipaddress
import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus, urlsplit

from urllib3.util import parse_url

from mph_tasks.errors import MphError
from mph_tasks.models.backends.arguments import get_setting

MIN_KEY_LENGTH = 8  # a shorter value is a placeholder, such as EMPTY
MIN_PATH_TOKEN_LENGTH = 16  # a shorter segment of a URL is a word, such as "completions"
REDACTED = "[KEY]"
WITHHELD_KEY_ADVICE = (
    "No key was sent: the default key goes only to its provider or to loopback. Name this host's key with "
    "--api-key-env."
)


@dataclass(frozen=True)
class Provider:
    key_variable: str
    domains: tuple[str, ...]  # including their subdomains
    header_name: str
    header_prefix: str = ""

    def build_headers(self, key: str) -> dict[str, str]:
        return {self.header_name: self.header_prefix + key} if key else {}

    def may_receive_key(self, url: str) -> bool:
        """Return whether `url` is on loopback, or is this provider's own over HTTPS."""
        parts = parse_url(url)  # the parser that selects the connection's host
        host = (parts.host or "").strip("[]").lower()
        is_own_domain = any(f".{host}".endswith(f".{domain}") for domain in self.domains)
        return _is_loopback(host) or (is_own_domain and parts.scheme == "https")


OPENAI = Provider("OPENAI_API_KEY", ("api.openai.com",), "Authorization", "Bearer ")
ANTHROPIC = Provider("ANTHROPIC_API_KEY", ("api.anthropic.com",), "x-api-key")
AZURE = Provider(
    "AZURE_OPENAI_API_KEY",
    ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
    "api-key",
)


def read_api_key(variable: str) -> str:
    if not (key := os.environ.get(variable, "").strip()):
        # The value is not printed, since a user may have passed the key instead of its variable's name.
        raise MphError("--api-key-env takes the name of an environment variable, and this one is not set.")
    return key


def restrict_api_key(lm: Any, provider: Provider, api_key_env: str | None) -> None:
    """Give an API client the key in `api_key_env`, or else remove its default key if the host is foreign."""
    if not getattr(lm, "base_url", None):
        if api_key_env:
            raise MphError("--api-key-env needs a backend with a URL. litellm reads its own variables.")
        return
    if api_key_env:
        key = read_api_key(api_key_env)
    elif provider.may_receive_key(lm.base_url):
        return
    else:
        key = get_setting(lm, "auth_token") or ""
    # `api_key` is a cached property in some clients, and a plain one in others.
    vars(lm)["api_key"] = key
    lm.header = provider.build_headers(key) | _get_custom_headers(lm)


def is_key_withheld(lm: Any) -> bool:
    return vars(lm).get("api_key") == ""


def build_auth_headers(lm: Any, provider: Provider) -> dict[str, str]:
    """Return the credentials and the user's own headers for a chat request."""
    key = vars(lm).get("api_key")
    if key is None:
        key = get_setting(lm, "auth_token") or ""
        if not key and not _get_custom_headers(lm):
            key = lm.api_key
    return provider.build_headers(str(key).strip()) | _get_custom_headers(lm)


def list_secrets(lm: Any) -> list[str]:
    """Return every key in the environment, the client's headers and its URL, in each encoding."""
    url = urlsplit(lm.base_url or "")
    secrets = {value.strip() for name, value in os.environ.items() if name.endswith("API_KEY")}
    secrets |= {
        vars(lm).get("api_key") or "",
        get_setting(lm, "auth_token") or "",
        url.username or "",
        url.password or "",
    }
    secrets |= {value.split()[-1] for value in _get_custom_headers(lm).values() if value.strip()}
    secrets |= {pair.partition("=")[2] for pair in url.query.split("&") if not pair.startswith("api-version")}
    secrets |= {segment for segment in url.path.split("/") if len(segment) >= MIN_PATH_TOKEN_LENGTH}
    secrets |= {decode(str(secret)) for secret in secrets for decode in (unquote, unquote_plus)}
    secrets |= {encode(str(secret), safe="") for secret in secrets for encode in (quote, quote_plus)}
    keys = [secret for secret in map(str, secrets) if len(secret) >= MIN_KEY_LENGTH]
    return sorted(keys, key=len, reverse=True)  # one key may contain another


def redact_secrets(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, REDACTED)
    return text


def redact_error(message: str, lm: Any) -> str:
    """Also removes every query value of a URL, since HTTP libraries re-encode those in many ways."""
    return re.sub(r"(?<=[?&])([\w.-]+=)[^\s&]+", rf"\1{REDACTED}", redact_secrets(message, list_secrets(lm)))


def _get_custom_headers(lm: Any) -> dict[str, str]:
    return get_setting(lm, "header") or {}


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
