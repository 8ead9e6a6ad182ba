"""Introduces each question by its example."""

from collections.abc import Iterable

from mph_tasks.analysis.question_lookup import find_question
from mph_tasks.report.document import Quote, Section
from mph_tasks.report.formatting import describe_question


def create_section(question_names: Iterable[str]) -> Section:
    questions = sorted(
        map(find_question, dict.fromkeys(question_names)), key=lambda question: question.display_order
    )
    quotes = [
        Quote(
            f"{question.heading or question.title} [{question.name}]: {describe_question(question)}",
            question.example,
        )
        for question in questions
        if question.example
    ]
    text = (
        "Each is shown here by a made-up example, with the right answer after the arrow. A task is a "
        "question asked of one subset, which is a set of chats. Its name has the word in brackets."
    )
    return Section("The questions", text, quotes=quotes, has_short_quotes=True)
