"""The parameters of chat requests. The user's are always sent; a default that is rejected is dropped."""

import logging
import threading
from collections.abc import Mapping
from typing import Any

from mph_tasks.models.backends.api.errors import ApiError
from mph_tasks.models.backends.api.formats import ChatApi
from mph_tasks.models.backends.arguments import get_arguments, get_setting
from mph_tasks.models.generation.options import GenerationSettings
from mph_tasks.models.settings import format_settings

logger = logging.getLogger(__name__)


class RequestParameters:
    def __init__(self, lm: Any, api: ChatApi, settings: GenerationSettings, *, requires_limit: bool) -> None:
        """If `requires_limit` is true, the token limit may be renamed but not dropped."""
        self._lock = threading.Lock()
        self._settings = settings
        self._all_limit_names = api.token_limit_names
        self._limit_names = list(api.token_limit_names)  # those that the server has not rejected
        self._requires_limit = requires_limit or len(api.token_limit_names) == 1
        self._accepted_names: set[str] = set()
        self._defaults: dict[str, Any] = {}
        if not settings.parameters.get("do_sample"):
            self._defaults["temperature"] = 0
        if api.has_seed:
            self._defaults["seed"] = get_setting(lm, "seed") + settings.repeat_index
        self._user_parameters = _translate_parameters(settings, get_arguments(lm), api)

    def build_parameters(self, max_new_tokens: int) -> dict[str, Any]:
        """Return the parameters to send. The user's None omits one."""
        with self._lock:
            parameters = (
                dict.fromkeys(self._limit_names[:1], max_new_tokens) | self._defaults | self._user_parameters
            )
        return {name: value for name, value in parameters.items() if value is not None}

    def record_accepted(self, parameters: Mapping[str, Any]) -> tuple[str, ...]:
        """Return `parameters` as a run records them: with the initial token limit, not a raised one."""
        with self._lock:
            self._accepted_names.update(parameters)
        initial_limit = self._settings.token_limits[0]
        return format_settings(
            {
                name: initial_limit if name in self._all_limit_names else value
                for name, value in parameters.items()
            }
        )

    def remove_rejected(self, error: ApiError, parameters: Mapping[str, Any]) -> bool:
        """Drop or rename the default that `error` rejects. Return whether to send the request again."""
        name = error.find_rejected_parameter(parameters)
        if name is None or name in self._user_parameters:
            return False
        with self._lock:
            if name in self._defaults:
                del self._defaults[name]
                logger.warning("The server rejects %s=%s, so it is not sent.", name, parameters[name])
            elif name in self._limit_names:
                if name in self._accepted_names or (self._requires_limit and len(self._limit_names) == 1):
                    return False
                self._limit_names.remove(name)
        return True  # also if another thread has removed it already


def _translate_parameters(
    settings: GenerationSettings, model_arguments: Mapping[str, Any], api: ChatApi
) -> dict[str, Any]:
    """Return the user's parameters, with lm-eval's names replaced by the API's."""
    parameters = {"seed": model_arguments["seed"]} if "seed" in model_arguments else {}
    parameters |= settings.parameters
    parameters.pop("do_sample", None)
    until = parameters.pop("until", None) or []
    stop_sequences = [until] if isinstance(until, str) else list(until)
    if eos_string := model_arguments.get("eos_string"):
        stop_sequences.append(eos_string)
    return ({api.stop_name: stop_sequences} if stop_sequences else {}) | parameters
