"""The frozen text forms that select a tuning's held-out split and identify its inputs.

Changing their output changes the split, and prevents unfinished tunings from resuming.
"""

from collections.abc import Iterable

from mph_tasks.core.conversation import Turn
from mph_tasks.core.stretch import Label, ScriptedQuestion, Stretch
from mph_tasks.ingest.export import Post
from mph_tasks.utils.text import quote_text


def serialize_post(post: Post) -> str:
    return (
        f"Post(speaker={quote_text(post.speaker)}, addressee={quote_text(post.addressee)}, "
        f"text={quote_text(post.text)})"
    )


def serialize_stretch(stretch: Stretch) -> str:
    return (
        f"Stretch(id={quote_text(stretch.id)}, source={quote_text(stretch.source)}, "
        f"turns={_format_tuple(map(_serialize_turn, stretch.turns))}, "
        f"labels={_format_tuple(map(_serialize_label, stretch.labels))}, "
        f"asked=range({stretch.asked.start}, {stretch.asked.stop}), "
        f"member={_quote_optional(stretch.member)}, "
        f"posed={_format_tuple(map(_serialize_scripted_question, stretch.scripted_questions))}, "
        f"quiet={stretch.quiet_weight})"
    )


def _serialize_turn(turn: Turn) -> str:
    return (
        f"Turn(speaker={quote_text(turn.speaker)}, addressee={quote_text(turn.addressee)}, "
        f"inferred={turn.inferred}, text={quote_text(turn.text)}, reply_to={turn.reply_to})"
    )


def _serialize_label(label: Label) -> str:
    return (
        f"Label(addressee={_quote_optional(label.addressee)}, answers={label.reply_to}, "
        f"thread={label.thread}, by_link={label.is_from_link})"
    )


def _serialize_scripted_question(scripted: ScriptedQuestion) -> str:
    return (
        f"Posed(question={quote_text(scripted.question)}, about={quote_text(scripted.subject)}, "
        f"answer={quote_text(scripted.answer)})"
    )


def _quote_optional(text: str | None) -> str:
    return "None" if text is None else quote_text(text)


def _format_tuple(elements: Iterable[str]) -> str:
    texts = list(elements)
    return f"({texts[0]},)" if len(texts) == 1 else f"({', '.join(texts)})"
