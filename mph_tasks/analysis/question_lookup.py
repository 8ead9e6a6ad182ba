"""Finds the question of a stored result. A run file also opens without the plugin that defined it."""

from collections.abc import Iterable
from typing import override

from mph_tasks.core.conversation import Conversation
from mph_tasks.core.metrics import Metric
from mph_tasks.core.question import Item, Question
from mph_tasks.questions import load_questions
from mph_tasks.results.schema import TaskRecord


class UnregisteredQuestion(Question):
    """Replaces a question whose plugin is not loaded. It has the default declarations."""

    def __init__(self, name: str, title: str) -> None:
        self.name = name
        self.title = title

    @override
    def items(self, conversation: Conversation) -> Iterable[Item]:
        return ()


def find_question(name: str, stored_title: str = "") -> Question:
    return load_questions().get(name) or UnregisteredQuestion(name, stored_title or name)


def get_primary_metric(record: TaskRecord) -> Metric:
    return find_question(record.kind).select_primary_metric(record.totals)
