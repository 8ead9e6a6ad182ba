"""A stretch as it is stored, published and logged. No value is null, so that every batch has one schema."""

from collections.abc import Mapping
from typing import Any

from mph_tasks.core.conversation import Turn
from mph_tasks.core.stretch import Label, ScriptedQuestion, Stretch, UserLabels

UNKNOWN = -2  # stored for an integer label that is None


def serialize_stretch_row(stretch: Stretch) -> dict[str, Any]:
    row: dict[str, Any] = {
        "id": stretch.id,
        "source": stretch.source,
        "turns": list(map(_serialize_turn, stretch.turns, stretch.labels, strict=True)),
        "first_asked": stretch.asked.start,
        "end_asked": stretch.asked.stop,
        "member": stretch.member or "",
    }
    if stretch.member:
        row["quiet"] = float(stretch.quiet_weight)
    if stretch.user_labels:
        row["user_labels"] = [
            UNKNOWN if label is None else int(label) for label in stretch.user_labels.by_turn
        ]
        row["majority"] = stretch.user_labels.majority_fraction
    if stretch.scripted_questions:
        row["posed"] = [
            {"question": scripted.question, "about": scripted.subject, "answer": scripted.answer}
            for scripted in stretch.scripted_questions
        ]
    return row


def _serialize_turn(turn: Turn, label: Label) -> dict[str, Any]:
    return {
        "speaker": turn.speaker,
        "addressee": turn.addressee,
        "inferred": turn.inferred,
        "text": turn.text,
        "meant_for": label.addressee or "",
        "answers": UNKNOWN if label.reply_to is None else label.reply_to,
        "thread": UNKNOWN if label.thread is None else label.thread,
        "by_link": label.is_from_link,
    }


def deserialize_stretch(row: Mapping[str, Any]) -> Stretch:
    return Stretch(
        id=row["id"],
        source=row["source"],
        turns=tuple(
            Turn(turn["speaker"], turn["addressee"], turn["inferred"], turn["text"]) for turn in row["turns"]
        ),
        labels=tuple(map(_deserialize_label, row["turns"])),
        asked=range(row["first_asked"], row["end_asked"]),
        member=row["member"] or None,
        scripted_questions=tuple(
            ScriptedQuestion(scripted["question"], scripted["about"], scripted["answer"])
            for scripted in row.get("posed", ())
        ),
        quiet_weight=row.get("quiet", 0),
        user_labels=_deserialize_user_labels(row) if "user_labels" in row else None,
    )


def _deserialize_user_labels(row: Mapping[str, Any]) -> UserLabels:
    by_turn = tuple(None if label == UNKNOWN else bool(label) for label in row["user_labels"])
    return UserLabels(by_turn, row["majority"])


def _deserialize_label(turn: Mapping[str, Any]) -> Label:
    reply_to = None if turn["answers"] == UNKNOWN else turn["answers"]
    thread = None if turn["thread"] == UNKNOWN else turn["thread"]
    return Label(turn["meant_for"] or None, reply_to, thread, turn["by_link"])
