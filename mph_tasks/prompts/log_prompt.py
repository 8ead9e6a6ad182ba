"""Renders an item as a plain chat log, in which people have ordinary names."""

from collections.abc import Iterable
from dataclasses import replace

from mph_tasks.core.conversation import OUTSIDER, Turn
from mph_tasks.core.prompt import LogPrompt
from mph_tasks.core.question import Form, Item, Question
from mph_tasks.prompts.few_shot import MAX_EXAMPLE_CHARACTERS, PRIOR_CONTEXT_TURNS, FewShotContext
from mph_tasks.prompts.speaker_names import NAME_POOLS, assign_names
from mph_tasks.prompts.templating import EXAMPLE_CONVERSATION, PromptContext, TemplateConfig
from mph_tasks.utils.hashing import compute_digest

# Run files store hashes of the prompts for these examples, so they must never change.
_SPEAKER, _PARTNER = EXAMPLE_CONVERSATION.people[:2]
_EXAMPLE_TURNS = (
    Turn(_SPEAKER, OUTSIDER, False, f"text on {_PARTNER}"),
    Turn(_PARTNER, _SPEAKER, True, "text"),
)
_EXAMPLE_FEW_SHOT = FewShotContext(examples=(_EXAMPLE_TURNS,), prior_context=_EXAMPLE_TURNS)
EXAMPLE_LOG = replace(EXAMPLE_CONVERSATION, turns=_EXAMPLE_TURNS)


def render_log_prompt(
    question: Question,
    form: Form,
    item: Item,
    special_tokens: Iterable[str] = (),
    dropped_turns: int = 0,
    rotation: int = 0,
    *,
    few_shot: FewShotContext,
    is_prior: bool,
) -> LogPrompt:
    """If `is_prior` is true, the log shows `few_shot.prior_context` instead of the turns of `item`."""
    item = assign_names(item, form.language, rotation)
    turns = few_shot.prior_context if is_prior else item.conversation.turns
    context = PromptContext(
        TemplateConfig.from_question(question, form), item, turns[dropped_turns:], special_tokens
    )
    examples = list(map(context.escape_turns, few_shot.examples))

    def render_part(part: str, **variables: str) -> str:
        return context.render_part(part, examples=examples, **variables).strip()

    scored_texts = context.list_scored_texts()
    candidate_prefixes: tuple[str, ...] = ()
    if form.has_candidate_prefixes:
        candidate_prefixes = tuple(render_part("candidate_prefix", candidate=text) for text in scored_texts)
        scored_texts = [render_part("continuation")]
    return LogPrompt(
        system="",
        user=render_part("user"),
        answer=render_part("answer"),
        continuations=tuple(f" {text}" for text in scored_texts),
        request=render_part("request"),
        # In a stretch, a new message would make a model restart the log.
        is_prefilled=item.conversation.full_conversation is not None,
        candidate_prefixes=candidate_prefixes,
    )


def hash_log_prompt(question: Question, form: Form) -> str:
    prior_flags = (False, True) if form.has_prior else (False,)
    prompts = [
        render_log_prompt(question, form, item, few_shot=_EXAMPLE_FEW_SHOT, is_prior=is_prior).serialize()
        for item in question.create_example_items(EXAMPLE_LOG)
        for is_prior in prior_flags
    ]
    name_pool = NAME_POOLS[form.language].serialize()
    return compute_digest([prompts, name_pool, PRIOR_CONTEXT_TURNS, MAX_EXAMPLE_CHARACTERS])
