"""Converts an `ItemRequest` to scoring requests that fit the model's context window."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from mph_tasks.core.question import Item
from mph_tasks.models.truncation import TruncatedPrompt, truncate_prompt
from mph_tasks.prompts.few_shot import PRIOR_CONTEXT_TURNS
from mph_tasks.protocols import ItemRequest

if TYPE_CHECKING:
    from mph_tasks.models.backends.base import Backend, ScoringRequest

TEXT_CHARACTER_LIMITS = (2000, 500, 250)  # tried in order, until the item fits


class ScoringPlan(NamedTuple):
    # One for each candidate prefix. Without prefixes, one for the prompt, then one for any prior.
    requests: list[ScoringRequest]
    dropped_turns: int  # the number of oldest turns that are omitted
    fits: bool
    candidate_prefixes: tuple[str, ...] = ()
    max_text_characters: int | None = None


def create_scoring_plan(backend: Backend, request: ItemRequest) -> ScoringPlan:
    """Drop the oldest turns until the prompt fits. Truncate long texts only if that is not enough."""
    plan = _fit_by_dropping_turns(backend, request)
    if not request.task.subset.allows_truncation:
        return plan
    for max_characters in TEXT_CHARACTER_LIMITS:
        if plan.fits:
            break
        if _has_longer_text(request.item, max_characters):
            plan = _fit_by_dropping_turns(backend, request.truncate_texts(max_characters))
            plan = plan._replace(max_text_characters=max_characters)
    return plan


def _has_longer_text(item: Item, max_characters: int) -> bool:
    texts = [*item.candidates, *(turn.text for turn in item.conversation.turns)]
    return any(len(text) > max_characters for text in texts)


def _fit_by_dropping_turns(backend: Backend, request: ItemRequest) -> ScoringPlan:
    task = request.task
    max_dropped_turns = task.count_droppable_turns(request.item)
    render_prompt = partial(request.prompt, backend.special_tokens)
    if task.form.has_candidate_prefixes:
        return _fit_with_candidate_prefixes(
            backend, cache(render_prompt), request.use_chat_template, max_dropped_turns
        )

    prompt = truncate_prompt(
        backend,
        render_prompt,
        use_chat_template=request.use_chat_template,
        max_dropped_turns=max_dropped_turns,
        min_dropped_turns=_count_paired_dropped_turns(backend, request),
    )
    if not task.has_prior:
        return ScoringPlan([prompt.request], prompt.dropped_turns, prompt.fits)
    prior = truncate_prompt(
        backend,
        partial(render_prompt, prior=True),
        use_chat_template=request.use_chat_template,
        max_dropped_turns=PRIOR_CONTEXT_TURNS,
    )
    return ScoringPlan([prompt.request, prior.request], prompt.dropped_turns, prompt.fits and prior.fits)


def _count_paired_dropped_turns(backend: Backend, request: ItemRequest) -> int:
    """Return the number of turns that the paired form drops, or 0. `request` drops at least as many."""
    form = request.task.form
    if not form.paired_combination:
        return 0
    paired_form = replace(form, combination=form.paired_combination, paired_combination=None)
    paired_plan = _fit_by_dropping_turns(
        backend, replace(request, task=replace(request.task, form=paired_form))
    )
    return paired_plan.dropped_turns if paired_plan.fits else 0


def _fit_with_candidate_prefixes(
    backend: Backend, render_prompt: Callable[[int], Any], use_chat_template: bool, max_dropped_turns: int
) -> ScoringPlan:
    """Drop the same turns for every candidate, so that their prompts differ only in the prefix."""
    render_variants = cache(lambda dropped_turns: render_prompt(dropped_turns).variants)
    prefixes = render_prompt(0).candidate_prefixes

    def truncate_variant(index: int, min_dropped_turns: int) -> TruncatedPrompt:
        return truncate_prompt(
            backend,
            lambda dropped_turns: render_variants(dropped_turns)[index],
            use_chat_template=use_chat_template,
            max_dropped_turns=max_dropped_turns,
            min_dropped_turns=min_dropped_turns,
        )

    prompts = [truncate_variant(index, 0) for index in range(len(prefixes))]
    if dropped_turns := max(prompt.dropped_turns for prompt in prompts):
        prompts = [truncate_variant(index, dropped_turns) for index in range(len(prefixes))]
    fits = all(prompt.fits for prompt in prompts)
    return ScoringPlan([prompt.request for prompt in prompts], dropped_turns, fits, prefixes)
