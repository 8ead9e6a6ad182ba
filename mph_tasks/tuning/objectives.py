"""Training objectives: the values of `mph tune --on`. An objective is a question, or one of its views."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mph_tasks.core.corpus import Subset
from mph_tasks.core.question import Form, Question
from mph_tasks.questions import load_questions
from mph_tasks.task import Task


class Objective(NamedTuple):
    question: Question
    view: Form | None = None  # None for the whole question, which includes all of its views


def load_objectives() -> dict[str, Objective]:
    """Return every objective by name: the questions, and then their views.

    A view whose name is already in use is named `QUESTION.VIEW`.
    """
    questions = load_questions()
    objectives = {name: Objective(question) for name, question in questions.items()}
    for question in questions.values():
        for view_name, view in question.views.items():
            name = f"{question.name}.{view_name}" if view_name in objectives else view_name
            objectives[name] = Objective(question, view)
    return objectives


def list_default_objectives() -> list[str]:
    """Return the names of the questions that declare a `tuning_order`, in that order."""
    orders = {
        name: question.tuning_order
        for name, question in load_questions().items()
        if question.tuning_order is not None
    }
    return sorted(orders, key=orders.__getitem__)


def create_tasks(objective_names: Sequence[str], subset: Subset, sample_index: int) -> dict[str, Task]:
    """Return the tasks of one training sample, by objective name.

    A question without views is trained in its default form. Each view needs a forward pass of its own, so
    the selected views of a question alternate with `sample_index`.
    """
    objectives = load_objectives()
    forms: dict[str, Form] = {}
    for name in objective_names:
        question = objectives[name].question
        if not question.views:
            forms.update((name, form) for form in question.forms(subset, ()) if not form.suffix)

    views_by_question: dict[str, list[tuple[str, Form]]] = {}
    for name, (question, view) in objectives.items():
        if view is not None and (name in objective_names or question.name in objective_names):
            views_by_question.setdefault(question.name, []).append((name, view))
    forms.update(views[sample_index % len(views)] for views in views_by_question.values())
    return {
        name: Task(objectives[name].question, subset, replace(form, has_prior=False))
        for name, form in forms.items()
    }
