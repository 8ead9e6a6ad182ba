"""Sends one chat request, and returns the response body or raises `ApiError`."""

from collections.abc import Mapping
from typing import Any, Protocol

import requests
from requests.adapters import HTTPAdapter

from mph_tasks.errors import MphError, wrap_errors
from mph_tasks.models.backends.api.credentials import Provider, build_auth_headers
from mph_tasks.models.backends.api.errors import ApiError, import_litellm
from mph_tasks.models.backends.arguments import get_setting


class Transport(Protocol):
    def send_request(self, payload: Mapping[str, Any]) -> Mapping[str, Any]: ...


class HttpTransport:
    """Replaces lm-eval's `model_call`, which overrides parameters by the model's name and logs keys."""

    def __init__(self, lm: Any, provider: Provider, api_headers: Mapping[str, str], concurrency: int) -> None:
        self._url = lm.base_url
        if not self._url:
            raise MphError("This backend needs a URL: --base-url (lm_eval: base_url= in --model_args).")
        self._timeout = get_setting(lm, "timeout")
        with wrap_errors("Cannot authenticate"):
            self._headers = {**api_headers, **build_auth_headers(lm, provider)}
        self._session = requests.Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=concurrency))
        verify = get_setting(lm, "verify_certificate")
        if verify:
            verify = get_setting(lm, "ca_cert_path") or True
        self._send_options = self._session.merge_environment_settings(self._url, {}, None, verify, None)

    def build_request(self, payload: Mapping[str, Any]) -> requests.PreparedRequest:
        return requests.Request("POST", self._url, self._headers, json=payload).prepare()

    def send_request(self, payload: Mapping[str, Any]) -> Mapping[str, Any]:
        try:
            # A redirect could carry the key to another host.
            response = self._session.send(
                self.build_request(payload),
                timeout=self._timeout,
                allow_redirects=False,
                **self._send_options,
            )
        except requests.RequestException as error:
            is_unreachable = isinstance(error, requests.ConnectionError) and "aborted" not in str(error)
            raise ApiError(
                str(error), is_unreachable=is_unreachable or isinstance(error, ValueError)
            ) from None
        if response.status_code >= 300:
            raise ApiError(response.text, response.status_code, response.headers)
        try:
            return response.json()
        except ValueError:
            raise ApiError(f"the response is not JSON: {response.text}") from None


class LiteLlmTransport:
    def __init__(self, lm: Any) -> None:
        self._timeout = get_setting(lm, "timeout")
        self._litellm = import_litellm()
        # lm-eval sets this, which makes litellm silently drop the user's parameters.
        self._litellm.drop_params = False

    def send_request(self, payload: Mapping[str, Any]) -> Mapping[str, Any]:
        try:
            return self._litellm.completion(**payload, timeout=self._timeout, max_retries=0).model_dump()
        except Exception as error:  # litellm's errors have no common base class of their own
            headers = getattr(error, "litellm_response_headers", None)
            raise ApiError(str(error), getattr(error, "status_code", None), headers) from None
