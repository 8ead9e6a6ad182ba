"""One module per question, each of which defines `QUESTION`, and their base classes."""

from mph_tasks.core.measures import COMMON_MEASURES, Measure
from mph_tasks.core.plugins import discover_definitions
from mph_tasks.core.question import Question
from mph_tasks.errors import MphError


def load_questions(with_plugins: bool = True) -> dict[str, Question]:
    return discover_definitions("QUESTION", Question, __name__, with_plugins)


def get_question(name: str) -> Question:
    questions = load_questions()
    if name not in questions:
        raise MphError(f"There is no question {name!r}. If it is your own, name its file in MPH_PLUGINS.")
    return questions[name]


def get_measure(name: str) -> Measure:
    """Return the measure called `name`, as any question declares it, or else with default labels."""
    declared_measures = (
        measure for question in load_questions().values() for measure in question.strata.values()
    )
    return next(
        (measure for measure in (*COMMON_MEASURES, *declared_measures) if measure.name == name),
        Measure.from_name(name),
    )
