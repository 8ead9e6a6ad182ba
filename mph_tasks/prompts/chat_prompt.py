"""Renders an item as a generative prompt: chat messages that state the question and its shuffled options."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from string import ascii_uppercase
from typing import Any, NamedTuple

import jinja2

from mph_tasks.core.conversation import Turn
from mph_tasks.core.prompt import ChatMessage, ChatPrompt
from mph_tasks.core.question import Form, Item, Question
from mph_tasks.prompts.log_prompt import EXAMPLE_LOG
from mph_tasks.prompts.speaker_names import NAME_POOLS, assign_names
from mph_tasks.prompts.templating import PROMPTS_DIRECTORY, PromptContext, TemplateConfig
from mph_tasks.utils.hashing import compute_digest, shuffle_by_hash

# A history format determines how the turns become messages.
TRANSCRIPT = "transcript"  # the default: all turns are in the last message
PREFIX = "prefix"
NAME = "name"
XML = "xml"
HISTORY_FORMATS = (TRANSCRIPT, PREFIX, NAME, XML)

_TURN_TEXT_MARKER = "\0"


class _QuestionTexts(NamedTuple):
    """The parts of a generative prompt that come from the question's own template."""

    system: str
    body: str  # precedes the question in the last message
    question: str
    answer_prefix: str  # if `question` is empty, the model is asked to complete this


def render_chat_prompt(
    question: Question,
    form: Form,
    history_format: str,
    item: Item,
    special_tokens: Iterable[str] = (),
    dropped_turns: int = 0,
) -> ChatPrompt:
    context = _create_context(question, form, item, special_tokens, dropped_turns)
    return _build_prompt(question, context, history_format, _render_question_texts(context, history_format))


def render_question(question: Question, form: Form, named_item: Item) -> str:
    """Return the question of `named_item` in words, whatever its `form`. Its people must have their names."""
    config = TemplateConfig(question.template, question.name, form)
    context = PromptContext(config, named_item, turns=(), special_tokens=())  # no model reads it: no escaping
    text = context.render_part("question", turns=named_item.conversation.turns)
    return text.strip() or question.description or question.title


def list_option_labels(question: Question, item: Item) -> list[str]:
    """Return the letter of each candidate, or an empty list if the candidates are their own answers."""
    if question.is_yes_or_no or question.picks_people:
        return []
    order = _shuffle_candidate_indices(item)
    return [_format_option_letter(order.index(index)) for index in range(len(order))]


def render_follow_up(prompt: ChatPrompt, item: Item, language: str, reply_text: str) -> ChatPrompt:
    """Return `prompt`, continued by the model's reply and a request for the option alone."""
    options = [{"answer": prompt.answers[index]} for index in _shuffle_candidate_indices(item)]
    return replace(
        prompt,
        history=(
            *prompt.history,
            {"role": "user", "content": prompt.user},
            {"role": "assistant", "content": reply_text},
        ),
        user=_render_shared_part("follow_up", language, options=options),
    )


def hash_chat_prompt(question: Question, form: Form, history_format: str) -> str:
    name_pool = NAME_POOLS[form.language].serialize()
    if form.is_log:
        items = question.create_example_items(EXAMPLE_LOG)
        prompts = [render_chat_prompt(question, form, history_format, item).serialize() for item in items]
        return compute_digest([prompts, name_pool])
    # A plugin's question may have no item in the example. So its template is hashed by its source, and only
    # the shared wording by an example.
    context = _create_context(question, form, Item(EXAMPLE_LOG, EXAMPLE_LOG.responses, gold=0))
    prompt = _build_prompt(question, context, history_format, _QuestionTexts("", "", "", "answer"))
    return compute_digest([context.config.load_template().source, prompt.serialize(), name_pool])


def _create_context(
    question: Question, form: Form, item: Item, special_tokens: Iterable[str] = (), dropped_turns: int = 0
) -> PromptContext:
    item = assign_names(item, form.language)
    turns = item.conversation.turns[dropped_turns:]
    return PromptContext(TemplateConfig.from_question(question, form), item, turns, special_tokens)


def _render_question_texts(context: PromptContext, history_format: str) -> _QuestionTexts:
    if context.config.form.is_log:
        system = ""
        body = context.render_part("transcript") if history_format == TRANSCRIPT else ""
    else:
        system = context.render_part("system")
        body = context.render_part("user") if history_format == TRANSCRIPT else _render_without_turns(context)
    question_text = context.render_part("question").strip()
    answer_prefix = "" if question_text else context.render_part("answer").strip()
    return _QuestionTexts(system.strip(), body.strip(), question_text, answer_prefix)


def _render_without_turns(context: PromptContext) -> str:
    """Return the lines of the block `user` that have no turn's text, such as those with details."""
    marked_turns = [replace(turn, text=_TURN_TEXT_MARKER) for turn in context.turns]
    lines = context.render_part("user", turns=marked_turns).splitlines()
    return "\n".join(line for line in lines if _TURN_TEXT_MARKER not in line)


def _build_prompt(
    question: Question, context: PromptContext, history_format: str, texts: _QuestionTexts
) -> ChatPrompt:
    form = context.config.form
    order = _shuffle_candidate_indices(context.item)
    answers, option_texts = _list_answers(question, context)
    options = [
        {"answer": answers[index], "text": option_texts[index] if option_texts else ""} for index in order
    ]
    question_text = texts.question or _render_shared_part(
        "completion", form.language, answer_prefix=texts.answer_prefix
    )
    request = f"{question_text}\n{_render_shared_part('options', form.language, options=options)}"
    opening = _render_shared_part(
        "opening", form.language, shows_log=form.is_log and history_format == TRANSCRIPT
    )
    history: list[ChatMessage] = []
    if history_format == TRANSCRIPT:
        paragraphs = [opening, texts.body, request]
    else:
        history.append({"role": "user", "content": opening})
        history += (_render_turn_message(context, turn, history_format) for turn in context.turns)
        paragraphs = [texts.body, request] if texts.body else [request]
    return ChatPrompt(
        system=texts.system,
        user="\n\n".join(paragraphs),
        answer=_render_shared_part("answer", form.language),
        continuations=tuple(f" {answer}" for answer in answers),
        history=tuple(history),
        option_texts=tuple(option_texts),
    )


def _list_answers(question: Question, context: PromptContext) -> tuple[list[str], list[str]]:
    """Return the reply that picks each candidate; and the candidates' texts, if those replies are letters."""
    if question.is_yes_or_no:
        return [_render_shared_part(part, context.config.form.language) for part in ("yes", "no")], []
    candidates = list(map(context.escape_line, context.item.candidates))
    letters = list_option_labels(question, context.item)
    return (letters, candidates) if letters else (candidates, [])


def _format_option_letter(position: int) -> str:
    """Return A to Z, then AA, AB and so on."""
    quotient, remainder = divmod(position, len(ascii_uppercase))
    prefix = _format_option_letter(quotient - 1) if quotient else ""
    return prefix + ascii_uppercase[remainder]


def _render_turn_message(context: PromptContext, turn: Turn, history_format: str) -> ChatMessage:
    is_assistant = history_format in (PREFIX, NAME) and turn.speaker == context.details.get("member")
    content = _render_shared_part(
        "turn",
        context.config.form.language,
        history_format=history_format,
        turn=turn,
        is_assistant=is_assistant,
    )
    message = {"role": "assistant" if is_assistant else "user", "content": content}
    if history_format == NAME:
        message["name"] = turn.speaker
    return message


def _shuffle_candidate_indices(item: Item) -> list[int]:
    """Return the candidates' indices in display order."""
    return shuffle_by_hash(range(len(item.candidates)), lambda index: f"{item.id} option {index}")


def _render_shared_part(part: str, language: str, **variables: Any) -> str:
    """Render a part of chat_prompt.jinja, the wording that all questions share."""
    return _load_shared_template().render(variables, part=part, language=language).strip()


@cache
def _load_shared_template() -> jinja2.Template:
    source = (PROMPTS_DIRECTORY / "chat_prompt.jinja").read_text(encoding="utf-8")
    return jinja2.Template(source, undefined=jinja2.StrictUndefined, trim_blocks=True)
