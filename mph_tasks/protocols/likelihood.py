"""The likelihood protocol: the model scores each candidate as the continuation of the prompt."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, islice, pairwise
from typing import TYPE_CHECKING, override

from mph_tasks.core.question import BEYOND_WINDOW, Item
from mph_tasks.core.scores import Score, pool_scores
from mph_tasks.errors import MphError
from mph_tasks.prompts import schemes
from mph_tasks.protocols import Entry, ItemRequest, Protocol, Response
from mph_tasks.protocols.plan_queue import PlanQueue
from mph_tasks.protocols.scoring_plan import ScoringPlan, create_scoring_plan
from mph_tasks.task import LIKELIHOOD, Task, iter_likelihood_tasks, list_generative_variants

if TYPE_CHECKING:
    from mph_tasks.models.backends.base import Backend, ScoringResult


class LikelihoodProtocol(Protocol):
    name = LIKELIHOOD
    gives_scores = True

    @override
    def supports_task(self, task: Task) -> bool:
        return True

    @override
    def ask(self, backend: Backend, requests: Sequence[ItemRequest]) -> list[Response]:
        """Tokenize all prompts before scoring any, so that too small a context window fails at once."""
        if not backend.gives_scores:
            raise _create_no_logprobs_error(backend, requests)
        responses = [Response.from_skip_reason(BEYOND_WINDOW) for _ in requests]
        with PlanQueue() as queue:
            _enqueue_plans(backend, requests, queue)
            with backend.create_progress_bar("Scoring", queue.prompt_count) as progress:
                for plans in queue.pop_chunks():
                    prompts = [prompt for plan in plans.values() for prompt in plan.requests]
                    results = iter(backend.score_requests(prompts, progress, queue.longest_request))
                    for index, plan in plans.items():
                        plan_results = islice(results, len(plan.requests))
                        responses[index] = create_response(requests[index].item, plan, *plan_results)
        return responses


def create_response(item: Item, plan: ScoringPlan, *results: ScoringResult) -> Response:
    """`results` has one element for each of `plan.requests`."""
    texts = plan.requests[0].continuations
    scores = results[0].scores
    prior_scores = None
    if plan.candidate_prefixes:
        texts = plan.candidate_prefixes
        scores = [pool_scores(result.scores) for result in results]
    elif item.scored_texts:
        texts, scores = _pool_by_candidate(item, texts, scores)
    elif len(results) > 1:
        prior_scores = results[1].scores
    entries = [
        Entry(candidate=sys.intern(text), logprob=score.logprob, tokens=score.tokens, cppl=score.cppl)
        for text, score in zip(texts, scores, strict=True)
    ]
    for index, entry in enumerate(entries):
        if prior_scores is not None:
            entry["prior"] = prior_scores[index].logprob
        if plan.max_text_characters:
            entry["shortened"] = True
    return Response(entries, plan.dropped_turns, results[0].strategy, plan.max_text_characters)


def group_by_log(requests: Sequence[ItemRequest]) -> Iterable[list[int]]:
    """Return the indices of `requests`, with those that show the same chat log in one group.

    Each other request is its own group. They keep their order, in which a task's prompts share its
    instructions as a prefix.
    """
    indices_by_prefix: dict[object, list[int]] = {}
    for index, request in enumerate(requests):
        conversation = request.item.conversation
        log_key = (request.task.subset.name, (conversation.full_conversation or conversation).id)
        indices_by_prefix.setdefault(log_key if request.task.form.is_log else index, []).append(index)
    return indices_by_prefix.values()


def _enqueue_plans(backend: Backend, requests: Sequence[ItemRequest], queue: PlanQueue) -> None:
    """Omit a request that does not fit the context window, if its subset does not allow truncation."""
    with backend.create_progress_bar("Tokenizing", len(requests), delay=2) as progress:
        for indices in group_by_log(requests):
            plans = {index: create_scoring_plan(backend, requests[index]) for index in indices}
            for index, plan in plans.items():
                if not plan.fits and requests[index].task.subset.allows_truncation:
                    raise _create_context_overflow_error(backend, requests[index], plan, requests)
            queue.add_group({index: plan for index, plan in plans.items() if plan.fits})
            progress.update(len(indices))


def _pool_by_candidate(
    item: Item, texts: Sequence[str], scores: Sequence[Score]
) -> tuple[tuple[str, ...], list[Score]]:
    """Give each candidate the mean probability of its `scored_texts`, counted as one token."""
    spans = [slice(*bounds) for bounds in pairwise([0, *accumulate(map(len, item.scored_texts))])]
    return tuple(" |".join(texts[span]) for span in spans), [pool_scores(scores[span]) for span in spans]


def _create_no_logprobs_error(backend: Backend, requests: Sequence[ItemRequest]) -> MphError:
    tasks = list(dict.fromkeys(request.task for request in requests))
    variant_names = [variants[0].name for task in tasks if (variants := list_generative_variants(task))]
    selection = ",".join(variant_names) or "mph_standard_generative"
    return MphError(
        f"{type(backend.lm).__name__} gives no log-probabilities, which {tasks[0].name} requires. Use the "
        f"generative protocol, with --tasks {selection}; or load the model with --model hf."
    )


def _create_context_overflow_error(
    backend: Backend, failed_request: ItemRequest, plan: ScoringPlan, all_requests: Sequence[ItemRequest]
) -> MphError:
    task = failed_request.task
    if task.shots:
        remedy = "Try a lower --num_fewshot."
    else:
        # `failed_request` is first, because it rules out most tasks at once.
        task_requests = [failed_request, *(request for request in all_requests if request.task == task)]
        task_names = _list_fitting_task_names(backend, task, task_requests)
        remedy = (
            f"These tasks would fit: {', '.join(task_names)}." if task_names else "No similar task would fit."
        )
    remaining_turns = len(failed_request.item.conversation.turns) - plan.dropped_turns
    token_count = max(map(backend.count_tokens, plan.requests))
    return MphError(
        f"{task.name} does not fit the model's window of {backend.context_window} tokens: with only its last "
        f"{remaining_turns} turns, {failed_request.item.id} has {token_count} tokens. {remedy} "
        "If the model supports more tokens, set max_length= in --model_args."
    )


def _list_fitting_task_names(backend: Backend, task: Task, requests: Sequence[ItemRequest]) -> list[str]:
    """Return the tasks with the question and subset of `task` under which all of `requests` fit."""
    return [
        variant.name
        for variant in iter_likelihood_tasks([task.question], [task.subset], schemes.list_scheme_names())
        if not variant.form.rotates_names
        and all(create_scoring_plan(backend, replace(request, task=variant)).fits for request in requests)
    ]


PROTOCOL = LikelihoodProtocol()
