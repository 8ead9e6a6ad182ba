"""Serializes the items of tasks for the viewer, with the names that the model saw."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mph_tasks.core.conversation import Turn
from mph_tasks.core.question import Item
from mph_tasks.prompts.chat_prompt import render_question
from mph_tasks.prompts.speaker_names import assign_names, assign_tags
from mph_tasks.questions import get_measure
from mph_tasks.task import Task


class TurnTable:
    """The distinct turns of all items. The items of a stretch share most of theirs."""

    def __init__(self) -> None:
        self._indices: dict[tuple[str, str, bool, str], int] = {}

    def add_turns(self, turns: Iterable[Turn]) -> list[list[int]]:
        """Return the indices of `turns`, as ranges of [start, stop)."""
        ranges: list[list[int]] = []
        for turn in turns:
            key = (turn.speaker, turn.addressee, turn.inferred, turn.text)
            index = self._indices.setdefault(key, len(self._indices))
            if ranges and ranges[-1][1] == index:
                ranges[-1][1] += 1
            else:
                ranges.append([index, index + 1])
        return ranges

    def list_turns(self) -> list[tuple[str, str, bool, str]]:
        return list(self._indices)


def uses_speaker_tags(task: Task) -> bool:
    return not task.form.is_log and not task.is_generative


def serialize_items(task: Task, items: Sequence[Item], turn_table: TurnTable) -> dict[str, Any]:
    """Return what is the same for every model, and for every task that has these items with these names."""
    question = task.question
    rules = question.get_rules(task.subset)
    rule = rules.by_name[rules.strongest] if rules.strongest else None
    serialized_items = []
    for item in items:
        named_item = assign_tags(item) if uses_speaker_tags(task) else assign_names(item, task.form.language)
        conversation = named_item.conversation
        serialized_items.append(
            {
                "id": item.id,
                "turns": turn_table.add_turns(conversation.turns),
                "people": conversation.people,
                "question": render_question(question, task.form, named_item),
                "candidates": named_item.candidates,
                "gold": item.gold,
                "rulePick": rule(item) if rule else None,
            }
        )
    return {
        "items": serialized_items,
        "rule": rules.strongest,
        "nextSpeakerRole": question.next_speaker_role,
        "measures": _serialize_measures(task, items),
    }


def _serialize_measures(task: Task, items: Sequence[Item]) -> list[dict[str, Any]]:
    """Return each item's level of each measure, and the label of each level."""
    item_measures = [task.question.measures(item) for item in items]
    serialized_measures = []
    for measure in map(get_measure, item_measures[0]):
        if measure not in task.question.omitted_measures:
            levels = measure.compute_levels(
                np.array([values[measure.name] for values in item_measures], float)
            )
            serialized_measures.append(
                {
                    "name": measure.name,
                    "title": measure.title,
                    "levels": levels.tolist(),
                    "labels": [[level, measure.format_label(level)] for level in np.unique(levels).tolist()],
                }
            )
    return serialized_measures
