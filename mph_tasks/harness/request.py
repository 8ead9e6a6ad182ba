"""The lm-eval request type through which our tasks reach the model.

A task has no reference to the model, but lm-eval calls the model's method that is named by a request's type.
"""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM

from mph_tasks.core.question import TUNED_ON
from mph_tasks.harness.run_description import describe_item_requests
from mph_tasks.models.backends import arguments
from mph_tasks.protocols import Entry, ItemRequest, Protocol, Response, load_protocols
from mph_tasks.utils.overrides import override_attribute

if TYPE_CHECKING:
    from mph_tasks.models.backends.base import Backend

REQUEST_TYPE = "mph_choose"


class RequestResult(NamedTuple):
    backend: Backend
    protocol: Protocol
    response: Response


@dataclass(kw_only=True)
class RequestInstance(Instance):
    """An `ItemRequest` as an lm-eval request."""

    request: ItemRequest
    result: RequestResult | None = None

    @property
    def arguments(self) -> tuple[str, list[str]]:
        """The context and the continuations. They are model-independent until `result` is set.

        They are rendered on each access, because the prompts of a whole run would exhaust memory.
        """
        if self.result:
            backend, protocol, response = self.result
            return protocol.format_logged_prompt(backend, self.request, response)
        prompt = self.request.prompt()
        return prompt.text, list(prompt.continuations)

    @arguments.setter
    def arguments(self, _: object) -> None:
        """Ignore the assignment in the dataclass's `__init__`."""


def patch_lm_class() -> None:
    """Make lm-eval's models handle REQUEST_TYPE, and record their arguments. This is idempotent."""
    if not hasattr(LM, REQUEST_TYPE):
        setattr(LM, REQUEST_TYPE, _serve_with_new_backend)
        arguments.install_recorder()


def use_backend(backend: Backend) -> AbstractContextManager[None]:
    """Make `backend.lm` serve requests with `backend`, which saves hashing its weights for a new one."""
    return override_attribute(backend.lm, REQUEST_TYPE, partial(_serve_instances, backend))


def _serve_with_new_backend(lm: Any, padded_instances: Sequence[RequestInstance]) -> list[list[Entry]]:
    """A backend is not reused, because the caller may change the weights of `lm` between evaluations."""
    from mph_tasks.models.backends.factory import create_backend  # listing tasks does not need the backends

    return _serve_instances(create_backend(lm), padded_instances)


def _serve_instances(backend: Backend, padded_instances: Sequence[RequestInstance]) -> list[list[Entry]]:
    """lm-eval pads `padded_instances` to the same length on all ranks, by repeating the last one."""
    from mph_tasks.harness.ranks import check_distinct_ranks  # imports torch

    check_distinct_ranks(backend.lm)
    instances = list({id(instance): instance for instance in padded_instances}.values())
    if backend.gives_scores or backend.lm.cache_hook.dbdict is not None:
        _run_protocols(backend, instances)
    else:  # an endpoint's replies cost money, so plain lm_eval resumes even without --use_cache
        cache_table = backend.open_run_cache(
            describe_item_requests(instance.request for instance in instances)
        )
        with override_attribute(backend.lm.cache_hook, "dbdict", cache_table):
            _run_protocols(backend, instances)
        cache_table.mark_finished()
    return [instance.result.response.entries for instance in padded_instances if instance.result]


def _run_protocols(backend: Backend, instances: Sequence[RequestInstance]) -> None:
    """Set the `result` of each instance. An item that the model was tuned on is skipped."""
    fingerprints = backend.identity.training_fingerprints
    for name, protocol in load_protocols().items():
        protocol_instances = [instance for instance in instances if instance.request.task.protocol == name]
        for instance in protocol_instances:
            if fingerprints and fingerprints.contains(instance.request.item.conversation):
                instance.result = RequestResult(backend, protocol, Response.from_skip_reason(TUNED_ON))
        if pending_instances := [instance for instance in protocol_instances if not instance.result]:
            responses = protocol.ask(backend, [instance.request for instance in pending_instances])
            for instance, response in zip(pending_instances, responses, strict=True):
                instance.result = RequestResult(backend, protocol, response)
    _print_cache_usage(backend)


def _print_cache_usage(backend: Backend) -> None:
    cache = backend.cache
    if cache.reused_count and not backend.lm.rank:
        print(
            f"Reused {cache.reused_count:,} of {cache.result_count:,} results from the cache.",
            file=sys.stderr,
        )
