"""The ladder's heat map, and how large a group the model follows."""

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.ladder import (
    MIN_PASSING_ACCURACY,
    ChatSize,
    LadderScores,
    compute_ladder_scores,
    find_largest_followed_size,
)
from mph_tasks.analysis.usage import find_missing_answers
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import HeatMapCell, format_percent

TOO_LONG = "too long"
MAX_FINDINGS = 2


def create_section(evaluation: Evaluation) -> Section:
    return Section(
        "The ladder",
        "Accuracy on generated chats, by their numbers of people and of turns. A guess gets one in as many "
        f"as there are candidates. A model follows a group (✓) if it gets {MIN_PASSING_ACCURACY:.0%} right, "
        "significantly more than a guess. The sentence names the largest such that it follows every smaller "
        f'one. "{TOO_LONG}" is beyond its window, and was not asked.',
        [
            _create_heat_map(name, scores, evaluation)
            for name, scores in compute_ladder_scores(evaluation).items()
        ],
    )


def list_findings(evaluation: Evaluation) -> list[str]:
    """There are none if the ladder was run as a part of a suite."""
    if evaluation.complete_suites:
        return []
    findings = [
        f"On {name}, {_describe_limit(name, scores, evaluation)}"
        for name, scores in compute_ladder_scores(evaluation).items()
    ]
    return findings[:MAX_FINDINGS]


def _describe_limit(task_name: str, scores: LadderScores, evaluation: Evaluation) -> str:
    if size := find_largest_followed_size(scores):
        return f"this model follows {size.people} people over {size.turns} turns."
    answers = evaluation.choice_answers
    if missing := find_missing_answers(answers.loc[answers["task_name"] == task_name, "status"].to_numpy()):
        return f"{missing.fraction:.0%} of the items got no answer, so the model's limit is unknown."
    size = min(scores)
    group = f"{size.people} people over {size.turns} turns"
    if (score := scores[size]) and score.accuracy.high < MIN_PASSING_ACCURACY:
        return f"this model does not even follow {group}."
    return f"these items cannot tell whether this model follows {group}."


def _create_heat_map(task_name: str, scores: LadderScores, evaluation: Evaluation) -> Table:
    turn_counts = sorted({size.turns for size in scores})
    rows = [
        [str(people), *(_format_cell(scores, ChatSize(people, turns)) for turns in turn_counts)]
        for people in sorted({size.people for size in scores})
    ]
    header = ["People", *(f"{turns} turns" for turns in turn_counts)]
    return Table(header, rows, f"{task_name}: {_describe_limit(task_name, scores, evaluation)}")


def _format_cell(scores: LadderScores, size: ChatSize) -> str:
    if size not in scores:
        return ""
    if not (score := scores[size]):
        return TOO_LONG
    text = format_percent(score.accuracy.value)
    intensity = (score.accuracy.value - score.chance) / (1 - score.chance)
    return HeatMapCell(f"{text} ✓" if score.is_passing else text, intensity)
