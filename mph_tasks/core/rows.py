"""A conversation as it is stored, published and logged: a row of plain values.

The hash of the rows identifies a run's data, so an optional column is omitted if it has its default value.
Without the column `people`, the people are the paper's tags, and [ALEX] is the next speaker.
"""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from mph_tasks.core.conversation import Conversation, Turn
from mph_tasks.core.graph import compute_graph_measures
from mph_tasks.core.stretch import Stretch
from mph_tasks.core.stretch_rows import deserialize_stretch, serialize_stretch_row
from mph_tasks.core.tags import SPEAKER_TAGS

Row = dict[str, Any]
NOTE_COLUMNS = ("summary", "description")
NO_LINK = -1  # stored for a `Turn.reply_to` that is None


def serialize_row(conversation: Conversation | Stretch) -> Row:
    if isinstance(conversation, Stretch):
        return serialize_stretch_row(conversation)
    row = {
        "id": conversation.id,
        "turns": [
            {
                "speaker": turn.speaker,
                "addressee": turn.addressee,
                "inferred": turn.inferred,
                "text": turn.text,
            }
            for turn in conversation.turns
        ],
        "addressee": conversation.addressee,
        "responses": list(conversation.responses),
        "response": conversation.response,
        "summary": conversation.summary,
        "description": conversation.description,
        **compute_graph_measures(conversation),
    }
    optional_columns = _serialize_optional_columns(conversation)
    if conversation.source or any(turn.reply_to is not None for turn in conversation.turns):
        row |= {"source": optional_columns["source"], "reply_to": optional_columns["reply_to"]}
    if conversation.people != _list_default_people(conversation.turns):
        row["people"] = optional_columns["people"]
    return row


def unify_columns(rows: list[Row]) -> list[Row]:
    """Give all rows the same columns, because a table infers its schema from the first row."""
    column_names = set().union(*rows)

    def fill_row(row: Row) -> Row:
        optional_columns = _serialize_optional_columns(deserialize_conversation(row))
        required_columns = {name: value for name, value in row.items() if name not in optional_columns}
        return required_columns | {
            name: value for name, value in optional_columns.items() if name in column_names
        }

    return [row if row.keys() == column_names else fill_row(row) for row in rows]


def _serialize_optional_columns(conversation: Conversation) -> Row:
    return {
        "source": conversation.source,
        "reply_to": [NO_LINK if turn.reply_to is None else turn.reply_to for turn in conversation.turns],
        "people": list(conversation.people),
    }


def deserialize_row(row: Mapping[str, Any]) -> Conversation | Stretch:
    return deserialize_stretch(row) if is_stretch_row(row) else deserialize_conversation(row)


def is_stretch_row(row: Mapping[str, Any]) -> bool:
    return "first_asked" in row


def deserialize_conversation(row: Mapping[str, Any]) -> Conversation:
    links = [None if link == NO_LINK else link for link in row.get("reply_to", ())]
    turns = tuple(
        Turn(turn["speaker"], turn["addressee"], turn["inferred"], turn.get("text", ""), link)
        for turn, link in zip_longest(row["turns"], links)
    )
    people = tuple(row.get("people") or _list_default_people(turns))
    return Conversation(
        id=row["id"],
        turns=turns,
        next_speaker=people[0],
        addressee=row["addressee"],
        responses=tuple(row.get("responses", ())),
        response=row.get("response", 0),
        source=row.get("source", ""),
        summary=row.get("summary"),
        description=row.get("description"),
        people=people,
    )


def _list_default_people(turns: tuple[Turn, ...]) -> tuple[str, ...]:
    speakers = {SPEAKER_TAGS[0], *(turn.speaker for turn in turns)}
    return tuple(tag for tag in SPEAKER_TAGS if tag in speakers)
