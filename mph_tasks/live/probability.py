"""Scores the last message of a live chat, reusing the KV cache of the messages before it."""

import math
import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from scipy.special import expit

from mph_tasks.core.corpus import Language, Subset
from mph_tasks.core.question import YES
from mph_tasks.errors import MphError
from mph_tasks.live.chat import ChatTurn, create_item
from mph_tasks.models.backends.base import Backend, ScoringRequest, ScoringResult, create_scoring_result
from mph_tasks.models.backends.factory import create_backend
from mph_tasks.models.chat_template import should_use_chat_template
from mph_tasks.models.loading import load_model
from mph_tasks.models.scoring import packed
from mph_tasks.models.scoring.requests import Request, count_shared_tokens
from mph_tasks.models.scoring.tree_pass import KVCache
from mph_tasks.prompts.speaker_names import NAME_POOLS
from mph_tasks.protocols import ItemRequest
from mph_tasks.protocols.likelihood import create_response
from mph_tasks.protocols.scoring_plan import create_scoring_plan
from mph_tasks.questions import speaking_up
from mph_tasks.task import Task

MAX_CACHED_MODELS = 2
MAX_CACHED_CHATS = 8  # KV caches for each model
# Verified lengths are multiples of this, which is about the task's longest prompt.
LENGTH_MULTIPLE = 1024
PROGRESS_DELAY = 60  # seconds before a progress bar appears

_scoring_lock = threading.Lock()


def addressed(
    model: Any, turns: Sequence[ChatTurn], member: str, *, chat: bool | None = None, language: Language = "en"
) -> float:
    """Return the probability that the last of `turns` is addressed to `member`, as the task `speak` does.

    `model` is a Hugging Face model's name or directory, or an lm-eval model. A turn is `(speaker, text)` or
    `(speaker, text, addressee)`. As in the task, the prior is 0.5, so compare the result with the threshold
    that `mph report` gives.
    """
    if language not in NAME_POOLS:
        raise MphError(f"language must be {' or '.join(NAME_POOLS)}, not {language!r}.")
    item = create_item(turns, member)
    if item.conversation.turns[-1].speaker == item.details["member"]:
        return 0.0
    subset = Subset("live", "live", has_stretches=True, language=language)
    (form,) = speaking_up.QUESTION.forms(subset, ())
    task = Task(speaking_up.QUESTION, subset, form)
    with _scoring_lock:
        incremental_scorer = _get_incremental_scorer(
            os.fspath(model) if isinstance(model, os.PathLike) else model
        )
        backend = incremental_scorer.backend
        use_chat_template = should_use_chat_template(backend.tokenizer, chat)
        plan = create_scoring_plan(backend, ItemRequest(task, item, use_chat_template=use_chat_template))
        if not plan.fits:
            raise MphError(
                f"Even the last few turns do not fit the context window of {backend.context_window} tokens."
            )
        entries = create_response(item, plan, incremental_scorer.score_request(*plan.requests)).entries
    return float(expit(entries[YES]["logprob"] - entries[1 - YES]["logprob"]))


class IncrementalScorer:
    """Holds a model, and the KV caches of its most recent chats."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.kv_caches: list[KVCache] = []  # the least recently used first

    def score_request(self, request: ScoringRequest) -> ScoringResult:
        if self._select_strategy(request.token_ids) != packed.NAME:
            with self.backend.create_progress_bar("Scoring", 1, delay=PROGRESS_DELAY) as progress:
                return self.backend.score_requests([request], progress)[0]
        kv_cache = self._pop_kv_cache(request.token_ids)
        ((_, logprobs),) = packed.score_requests(
            self.backend.lm.model, [request.token_ids], kv_cache=kv_cache
        )
        self.kv_caches.append(kv_cache)
        return create_scoring_result(request, logprobs, packed.NAME)

    def _select_strategy(self, request: Request) -> str:
        """Verify a padded request, or a growing chat would need a new verification for every message."""
        padded_length = min(_round_up_length(request.length), self.backend.context_window)
        return self.backend.select_strategy(request.pad_context(padded_length - request.length))

    def _pop_kv_cache(self, request: Request) -> KVCache:
        """Remove and return the KV cache of the chat that `request` continues, or else create one."""
        for kv_cache in reversed(self.kv_caches):
            if 2 * count_shared_tokens(kv_cache.token_ids, request.context) > len(kv_cache.token_ids):
                self.kv_caches.remove(kv_cache)
                return kv_cache
        if len(self.kv_caches) >= MAX_CACHED_CHATS:
            del self.kv_caches[0]
        return KVCache()


def _round_up_length(token_count: int) -> int:
    return math.ceil(token_count / LENGTH_MULTIPLE) * LENGTH_MULTIPLE


@lru_cache(maxsize=MAX_CACHED_MODELS)
def _get_incremental_scorer(model: Any) -> IncrementalScorer:
    lm = load_model(model)[0] if isinstance(model, str) else model
    return IncrementalScorer(create_backend(lm))
