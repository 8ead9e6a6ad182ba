"""Renders an item as a system message and a user message, in which people have speaker tags."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from mph_tasks.core.conversation import OUTSIDER, Conversation
from mph_tasks.core.prompt import Prompt
from mph_tasks.core.question import Form, Item, Question
from mph_tasks.core.tags import get_speaker_tags
from mph_tasks.prompts.grid import MAIN_COMBINATION
from mph_tasks.prompts.schemes import get_schemes_directory
from mph_tasks.prompts.speaker_names import assign_tags
from mph_tasks.prompts.templating import EXAMPLE_CONVERSATION, PromptContext, TemplateConfig
from mph_tasks.utils.hashing import compute_digest


def render_tagged_prompt(
    question: Question,
    form: Form,
    item: Item,
    special_tokens: Iterable[str] = (),
    dropped_turns: int = 0,
    rotation: int = 0,
) -> Prompt:
    """Under any `rotation` of the tags, each person keeps their index among the continuations."""
    config = TemplateConfig.from_question(question, form, get_schemes_directory())
    return _render_prompt(config, assign_tags(item, rotation), special_tokens, dropped_turns)


def render_note_prompt(
    note_name: str,
    scheme: str,
    layout: int,
    conversation: Conversation,
    special_tokens: Iterable[str] = (),
    dropped_turns: int = 0,
) -> Prompt:
    """Return the prompt that generates a "summary" or a "description". Its last line starts the note."""
    config = TemplateConfig(
        f"{scheme}.jinja", note_name, Form(combination=MAIN_COMBINATION), note_layout=layout
    )
    item = assign_tags(Item(conversation, candidates=("",), gold=0))
    return replace(_render_prompt(config, item, special_tokens, dropped_turns), continuations=())


def hash_tagged_prompt(question: Question, form: Form) -> str:
    if question.is_hashed_by_example:
        (item,) = question.items(EXAMPLE_CONVERSATION)
        prompt = render_tagged_prompt(question, form, question.add_decoys(item) if form.has_decoys else item)
        return compute_digest(prompt.serialize())
    config = TemplateConfig.from_question(question, form, get_schemes_directory())
    return compute_digest(config.load_template().source)


def _render_prompt(
    config: TemplateConfig, item: Item, special_tokens: Iterable[str], dropped_turns: int
) -> Prompt:
    conversation = item.conversation
    speaker_tags = get_speaker_tags(len(conversation.people))
    context = PromptContext(config, item, conversation.turns[dropped_turns:], special_tokens, speaker_tags)
    note_scheme = config.form.note_scheme or ""
    notes = {
        name: context.escape_markup((notes_by_scheme or {}).get(note_scheme, ""))
        for name, notes_by_scheme in (
            ("summary", conversation.summary),
            ("description", conversation.description),
        )
    }
    return Prompt(
        system=_render_system_prompt(config, speaker_tags),
        user=context.render_part("user", **notes).strip("\n"),
        answer=context.render_part("answer", **notes).strip(),
        continuations=tuple(f" {text}" for text in context.list_scored_texts()),
    )


@cache
def _render_system_prompt(config: TemplateConfig, speaker_tags: tuple[str, ...]) -> str:
    """It gets no variable of an item, so that items share it as a prefix."""
    return re.sub(r"\n{3,}", "\n\n", config.render_part("system", speaker_tags, OUTSIDER, {})).strip()
