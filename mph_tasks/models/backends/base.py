"""The base class of backends. By default, it scores through the lm-eval model's own `loglikelihood`."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

from tqdm import tqdm

from mph_tasks.core.prompt import Prompt
from mph_tasks.core.scores import Score
from mph_tasks.errors import MphError, wrap_errors
from mph_tasks.models.backends.api.credentials import OPENAI, Provider
from mph_tasks.models.backends.arguments import get_arguments
from mph_tasks.models.cache import ResultCache, RunCacheTable, compute_key, get_table_path
from mph_tasks.models.chat_template import apply_chat_template
from mph_tasks.models.declarations import GENERAL_STRATEGY, ModelDescription, TokenizerOptions
from mph_tasks.models.scoring.requests import Request, find_longest_request
from mph_tasks.models.settings import format_settings
from mph_tasks.utils.hashing import compute_digest
from mph_tasks.utils.overrides import override_attribute

if TYPE_CHECKING:
    from mph_tasks.models.backends.api.formats import ChatApi
    from mph_tasks.models.identity import ModelIdentity
    from mph_tasks.models.tokenizer import Tokenizer

TARGET_CALL_SECONDS = 20  # of a `loglikelihood` call, whose scores can be cached only when it returns
INITIAL_CHUNK_SIZE = 2  # requests in the first call
MAX_CHUNK_GROWTH = 8  # from one call to the next
# Model arguments that change a model's answers, but not its name or the hash of its weights.
RECORDED_ARGUMENTS = ("chat_template_args", "enable_thinking", "quantization", "think_end_token")
BACKEND_ADVICE = (
    "Use --model hf (a GGUF file loads with gguf_file=), vllm or sglang, or local-completions with a "
    "tokenizer and a server that supports `echo` with `logprobs`, such as vLLM's."
)
NO_LOGPROBS_MESSAGE = f"The backend does not return the prompt's log-probabilities. {BACKEND_ADVICE}"


@dataclass(frozen=True)
class ScoringRequest:
    """A context and its continuations, as text and as tokens."""

    context: str
    continuations: tuple[str, ...]
    token_ids: Request


class ScoringResult(NamedTuple):
    scores: list[Score]  # by continuation
    strategy: str  # that computed the scores


def create_scoring_result(request: ScoringRequest, logprobs: Sequence[float], strategy: str) -> ScoringResult:
    token_counts = map(len, request.token_ids.continuations)
    return ScoringResult(list(map(Score, logprobs, token_counts, strict=True)), strategy)


class Backend(ABC):
    """Adapts one family of lm-eval models. A subclass declares the family, and describes its model."""

    lm_class_names: ClassVar[tuple[str, ...]] = ()  # lm-eval's classes; their subclasses match too
    cli_names: ClassVar[tuple[str, ...]] = ()  # values of --backend

    gives_scores: ClassVar[bool] = True
    runs_in_process: ClassVar[bool] = False  # so the model's name is a Hub name or a directory
    has_own_scorer: ClassVar[bool] = False  # we call the torch model, to score and to decode greedily
    supports_auto_batch_size: ClassVar[bool] = True
    window_margin: ClassVar[int] = 1  # tokens of `max_length` that a request must leave free

    chat_api: ClassVar[ChatApi | None] = None  # set for chat endpoints only
    url_suffix: ClassVar[str] = "/completions"
    provider: ClassVar[Provider] = OPENAI
    requires_default_key: ClassVar[bool] = False  # the constructor fails without `provider.key_variable`

    def __init__(self, lm: Any) -> None:
        self.lm = lm
        self.generation_settings: Sequence[str] = ()  # `name=value`, as the generative protocol applied them

    @classmethod
    def supports_model(cls, lm: Any) -> bool:
        """Return whether to serve `lm`, which is an instance of one of `lm_class_names`."""
        return True

    @classmethod
    def get_default_arguments(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return our defaults for the lm-eval model's constructor. They may depend on its `arguments`."""
        return {}

    @classmethod
    def resolve_base_url(cls, base_url: str) -> str:
        """Return lm-eval's `base_url` for --base-url."""
        url = urlsplit(base_url)
        if url.scheme not in ("http", "https") or not url.netloc:
            raise MphError("--base-url must start with http:// or https://, as in http://localhost:8080/v1.")
        if cls.runs_in_process:
            raise MphError(f"The {cls.cli_names[0]} backend runs in this process, so it takes no --base-url.")
        return cls._complete_url(base_url)

    @classmethod
    def _complete_url(cls, base_url: str) -> str:
        """lm-eval takes the endpoint's full URL, whereas OpenAI's clients take one that ends in /v1."""
        url = urlsplit(base_url)
        path = url.path.rstrip("/") or "/v1"
        return url._replace(path=path.removesuffix(cls.url_suffix) + cls.url_suffix).geturl()

    @abstractmethod
    def describe_model(self) -> ModelDescription: ...

    def get_tokenizer_options(self) -> TokenizerOptions:
        return TokenizerOptions()

    @property
    def is_data_parallel(self) -> bool:
        """Whether the model has replicas, which vllm loads again for every call."""
        return False

    @cached_property
    def identity(self) -> ModelIdentity:
        from mph_tasks.models.identity import ModelIdentity

        return ModelIdentity(self.lm, self.describe_model(), is_scored=self.gives_scores)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        from mph_tasks.models.tokenizer import create_tokenizer

        return create_tokenizer(self.lm, self.get_tokenizer_options(), self.describe_model().config)

    @cached_property
    def cache(self) -> ResultCache:
        return ResultCache(self.identity, self.lm.cache_hook.dbdict)

    @cached_property
    def context_window(self) -> int:
        if not isinstance(self.lm.max_length, int):
            raise MphError(f"max_length must be an integer number of tokens, not {self.lm.max_length!r}.")
        return self.lm.max_length - self.window_margin

    @property
    def special_tokens(self) -> tuple[str, ...]:
        return self.tokenizer.special_tokens

    def list_settings(self) -> list[str]:
        """Return `name=value` for each setting that a run records, besides the dtype and the revision."""
        arguments = get_arguments(self.lm)
        model_settings = {name: arguments[name] for name in RECORDED_ARGUMENTS if name in arguments}
        return [*format_settings(model_settings), *self.generation_settings]

    def open_run_cache(self, run_description: object, *, reuse_all: bool = False) -> RunCacheTable:
        """Open our own cache for one run. If the weights can be hashed, every cached result is reusable."""
        run_id = compute_digest([self.identity.cache_key.hex(), run_description])
        reuse_all = reuse_all or self.identity.weights_hash is not None
        return RunCacheTable(self._get_run_cache_path(), run_id, reuse_all=reuse_all)

    def _get_run_cache_path(self) -> Path:
        return get_table_path("scores", self.identity.name, self.lm.rank)

    @contextmanager
    def call_lm(self, error_prefix: str) -> Iterator[None]:
        """Wrap a call of the lm-eval model's own methods."""
        # lm-eval's cache keys do not identify the model.
        with override_attribute(self.lm.cache_hook, "dbdict", None), wrap_errors(error_prefix):
            yield

    def create_progress_bar(self, title: str, total: int, unit: str = "prompt", delay: float = 0) -> tqdm:
        options: dict[str, Any] = {"disable": True} if self.lm.rank else {}  # on rank 0, TQDM_DISABLE decides
        return tqdm(desc=title, total=total, unit=unit, smoothing=0.02, delay=delay, **options)

    def format_context(self, prompt: Prompt, use_chat_template: bool) -> str:
        return apply_chat_template(self.tokenizer, prompt) if use_chat_template else prompt.text

    def encode_request(self, context: str, continuations: Sequence[str]) -> ScoringRequest:
        if isinstance(continuations, str) or not continuations:
            raise MphError(f"continuations must be a non-empty list of strings, not {continuations!r}.")
        token_ids = self.tokenizer.encode_request(context, continuations)
        return ScoringRequest(context, tuple(continuations), token_ids)

    def count_tokens(self, request: ScoringRequest) -> int:
        """Return how many tokens of the context window `request` occupies."""
        if self.lm.backend == "seq2seq":
            return max(len(request.token_ids.context), *map(len, request.token_ids.continuations))
        return request.token_ids.length

    def select_strategy(self, longest_request: Request) -> str:
        return GENERAL_STRATEGY

    def score_requests(
        self, requests: Sequence[ScoringRequest], progress: tqdm, longest_request: Request | None = None
    ) -> list[ScoringResult]:
        """Score `requests`, caching each result as it arrives. `longest_request` is of the whole run."""

        def compute_entries(indices: list[int]) -> Generator[tuple[int, tuple[list[float], str]]]:
            verified_request = longest_request or find_longest_request(
                request.token_ids for request in requests
            )
            strategy = self.select_strategy(verified_request)
            progress.set_description(f"Scoring ({strategy})")
            missing_requests = [requests[index] for index in indices]
            with closing(self._compute_logprobs(missing_requests, strategy, verified_request)) as results:
                for position, logprobs in results:
                    _check_finite(logprobs)
                    yield position, (logprobs, strategy)

        keys = [
            compute_key(request.token_ids.context, request.token_ids.continuations) for request in requests
        ]
        entries = self.cache.get_or_compute(keys, compute_entries, progress)
        return [
            create_scoring_result(request, logprobs, strategy)
            for request, (logprobs, strategy) in zip(requests, entries, strict=True)
        ]

    def _compute_logprobs(
        self, requests: Sequence[ScoringRequest], strategy: str, longest_request: Request
    ) -> Generator[tuple[int, list[float]]]:
        """Yield each request's index and log-probabilities. A call takes about `TARGET_CALL_SECONDS`."""
        start = 0
        chunk_size = len(requests) if self.is_data_parallel else INITIAL_CHUNK_SIZE
        while chunk := requests[start : start + chunk_size]:
            start_time = time.monotonic()
            logprobs = self._call_loglikelihood(chunk)
            if not any(logprobs):
                raise MphError(NO_LOGPROBS_MESSAGE)
            remaining_logprobs = iter(logprobs)
            for index, request in enumerate(chunk, start):
                yield index, [next(remaining_logprobs) for _ in request.continuations]
            start += chunk_size
            target_size = int(chunk_size * TARGET_CALL_SECONDS / (time.monotonic() - start_time + 1e-3))
            chunk_size = max(1, min(MAX_CHUNK_GROWTH * chunk_size, target_size))

    def _call_loglikelihood(self, requests: Sequence[ScoringRequest]) -> list[float]:
        """Return every continuation's log-probability. The lm-eval model gets our tokens, not its own."""
        from lm_eval.api.instance import Instance

        token_ids_by_pair = {
            (request.context, text): (request.token_ids.context.tolist(), list(token_ids))
            for request in requests
            for text, token_ids in zip(request.continuations, request.token_ids.continuations, strict=True)
        }
        instances = [
            Instance("loglikelihood", {}, (request.context, text), 0)
            for request in requests
            for text in request.continuations
        ]
        with (
            override_attribute(self.lm, "_encode_pair", lambda *pair: token_ids_by_pair[pair]),
            self.call_lm("The model did not score the prompts"),
        ):
            results = self.lm.loglikelihood(instances)
        return [float(logprob) for logprob, _ in results]


def _check_finite(logprobs: list[float]) -> None:
    if not all(map(math.isfinite, logprobs)):
        raise MphError(
            f"The model returned log-probabilities that are not finite: {logprobs}. "
            "If it runs in float16, try dtype=bfloat16 or dtype=float32."
        )
