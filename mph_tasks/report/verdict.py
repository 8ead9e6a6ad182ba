"""The sentences that a report opens with."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.ranking import Ranking, ScoreColumn
from mph_tasks.analysis.usage import find_missing_answers
from mph_tasks.core.aggregation import AggregateScore
from mph_tasks.core.pricing import Prices
from mph_tasks.report.formatting import (
    AT_CHANCE,
    describe_question,
    describe_sign,
    format_percent,
    format_sentence_interval,
    join_words,
)
from mph_tasks.report.sections import (
    degree_slopes,
    history_formats,
    ladder,
    repeats,
    speaking_up,
    summary,
    text_prediction,
    totals_only,
    usage,
)
from mph_tasks.stats.clustering import ALPHA
from mph_tasks.stats.significance import MIN_DETECTABLE_DIFFERENCE, ChanceRelation, estimate_required_items

MISSING_ANSWER_CAUSES = {  # by status
    "unparsed": "the reply gave no single decision",
    "refused": "the model refused",
    "cut_off": "the reply reached the token limit",
    "empty": "the reply was empty",
    "tie": "two candidates had the same score",
}
MAX_LISTED_MODELS = 6
MAX_LISTED_QUESTIONS = 3


def create_model_verdict(
    evaluation: Evaluation,
    ranking: Ranking | None,
    headline_answers: pd.DataFrame,
    max_interruptions: float,
    prices: Prices | None,
) -> list[str]:
    """`ranking` is computed from `headline_answers`. A model at chance gets no further findings."""
    text_findings = text_prediction.list_model_findings(evaluation)
    if not ranking:
        return text_findings or totals_only.list_findings(evaluation)
    aggregate = ranking.mean_column.scores[0]
    paragraphs = [_describe_score("It", aggregate, ranking.suite_name), summary.describe_mean(ranking)]
    if aggregate.exceeds_chance:
        sentences = [*_describe_questions(ranking), *degree_slopes.iter_findings(headline_answers)]
        paragraphs.append(" ".join(sentences))
        paragraphs += speaking_up.iter_findings(headline_answers, max_interruptions)
        paragraphs += ladder.list_findings(evaluation)
        paragraphs += history_formats.list_findings(evaluation.choice_answers)
    elif len(ranking.tasks) == 1:  # a bot's rates matter even if its accuracy is not above a guess's
        paragraphs += speaking_up.iter_findings(headline_answers, max_interruptions, requires_skill=False)
    paragraphs += repeats.list_findings(evaluation.choice_answers)
    paragraphs += usage.list_findings(evaluation.choice_answers, prices)
    return [*filter(None, paragraphs), *text_findings]


def create_comparison_verdict(models: Mapping[str, Evaluation], ranking: Ranking | None) -> list[str]:
    paragraphs = describe_ranking(ranking) if ranking else []
    if ranking and (len(ranking.labels) == 2 or not ranking.suite_name):
        paragraphs += speaking_up.iter_comparison_findings(ranking, models)
    for label in ranking.labels[:2] if ranking else ():
        paragraphs += repeats.list_findings(models[label].choice_answers, f"{label}'s")
    return [*paragraphs, *text_prediction.list_comparison_findings(models)] or [totals_only.ADVICE]


def describe_ranking(ranking: Ranking) -> list[str]:
    """Return the paragraphs on the best model, and on those that are not clearly above chance."""
    scores = dict(zip(ranking.labels, ranking.mean_column.scores, strict=True))
    best_label, *other_labels = ranking.labels
    best = scores[best_label]
    paragraphs = []
    if not other_labels or any(aggregate.exceeds_chance for aggregate in scores.values()):
        sentences = [_describe_score(best_label, scores.pop(best_label), ranking.suite_name)]
        if best.exceeds_chance:
            sentences += _describe_questions(ranking)
        paragraphs = [_describe_lead(ranking) if other_labels else "", " ".join(sentences)]
    elif ranking.mean_column.win_matrix[0, 1]:
        paragraphs = [_describe_lead(ranking)]
    paragraphs += [" ".join(_describe_weak_models(scores)), summary.describe_mean(ranking)]
    return list(filter(None, paragraphs))


def _describe_weak_models(scores: Mapping[str, AggregateScore]) -> Iterator[str]:
    """Yield sentences on the models that gave many non-answers, or are not clearly above chance."""
    labels_by_relation = defaultdict(list)
    for label, aggregate in scores.items():
        if missing_answers := describe_missing_answers(aggregate.statuses):
            yield f"For {label}, {missing_answers}."
        else:
            labels_by_relation[aggregate.chance_relation].append(label)
    if labels := labels_by_relation[ChanceRelation.NOT_ABOVE]:
        yield f"{_name_models(labels)} {AT_CHANCE}."
    if labels := labels_by_relation[ChanceRelation.UNCLEAR]:
        item_count = scores[labels[0]].item_count
        yield f"These {item_count:,} items cannot tell whether {_name_models(labels)} better than chance."


def _name_models(labels: Sequence[str]) -> str:
    """Return a subject with its verb."""
    if len(labels) > MAX_LISTED_MODELS:
        return f"{labels[0]} and {len(labels) - 1} more are"
    return f"{join_words(labels)} {'are' if len(labels) > 1 else 'is'}"


def _describe_score(subject: str, aggregate: AggregateScore, suite_name: str) -> str:
    items = f"{aggregate.item_count:,} items"
    unit = "" if aggregate.is_rescaled else "%"
    score = format_sentence_interval(aggregate.score, unit)
    if aggregate.is_rescaled:
        scope = f"on {suite_name}" if suite_name else f"as the mean of {len(aggregate.tasks)} tasks"
        opening = f"{subject} scores {score} {scope}, where chance is 0 and perfect is 100."
    else:
        chance = format_percent(aggregate.chance)
        opening = f"{subject} gets {score} of {items} right, where a guess gets {chance}%."
    missing_answers = describe_missing_answers(aggregate.statuses)
    if aggregate.exceeds_chance:
        relation = describe_sign(
            aggregate.lift,
            positive="and better than",
            negative="but worse than",
            unclear="and not clearly apart from",
        )
        rule_score = format_percent(aggregate.rule_score.value)
        conclusion = (
            f"That is better than chance, {relation} the best simple rule that needs no model "
            f"({rule_score}{unit})."
        )
        if missing_answers:
            conclusion += f" It may understate the model: {missing_answers}."
    elif missing_answers:
        conclusion = f"That does not show how well it follows a chat: {missing_answers}."
    elif aggregate.chance_relation is ChanceRelation.NOT_ABOVE:
        conclusion = f"That is {AT_CHANCE}."
    else:
        conclusion = f"These {items} cannot tell whether that is better than chance."
    return f"{opening} {conclusion}"


def describe_missing_answers(statuses: np.ndarray) -> str:
    """Return a clause, or an empty string if nearly every item got an answer."""
    if not (missing := find_missing_answers(statuses)):
        return ""
    cause = MISSING_ANSWER_CAUSES.get(missing.main_status, f"the status was {missing.main_status}")
    percentage = format_percent(missing.fraction)
    return f"{percentage}% of the items got no answer and count as wrong, mostly because {cause}"


def _describe_questions(ranking: Ranking) -> Iterator[str]:
    """Yield a sentence on the questions where the best model wins and fails, if there are several."""
    columns = [column for column in ranking.question_columns if column.scores[0].tasks[0].counts_in_mean]
    if len(columns) < 2:
        return
    wins = [column for column in columns if column.scores[0].exceeds_chance and column.scores[0].lift.low > 0]
    at_chance = [column for column in columns if not column.scores[0].exceeds_chance]
    worst = min(columns, key=lambda column: column.scores[0].lift.value)
    clauses = []
    if wins:
        clauses.append(
            f"beats the rule on {'every question' if len(wins) == len(columns) else _quote_questions(wins)}"
        )
    if at_chance:
        questions = (
            _quote_questions(at_chance) if len(at_chance) <= MAX_LISTED_QUESTIONS else "most questions"
        )
        clauses.append(f"is not clearly above chance on {questions}")
    elif worst.scores[0].lift.high < 0:
        clauses.append(f"falls furthest behind the rule on {_quote_questions([worst])}")
    if clauses:
        yield f"It {' and '.join(clauses)}{'' if clauses[-1].endswith('?”') else '.'}"


def _quote_questions(columns: Sequence[ScoreColumn]) -> str:
    return join_words([f"“{describe_question(column.question)}”" for column in columns])


def _describe_lead(ranking: Ranking) -> str:
    """Compare the best model with the second."""
    best_label, second_label, *other_labels = ranking.labels
    best, second, *_ = ranking.mean_column.scores
    difference = best.estimate_difference(second)
    margin = format_sentence_interval(difference, " points")
    wins = ranking.mean_column.win_matrix[0]
    if other_labels and wins[1:].all():
        return f"{best_label} beats every other model, and the next, {second_label}, by {margin}."
    if wins[1]:
        return f"{best_label} beats {second_label} by {margin}."
    sentences = [
        f"{best_label} leads {second_label} by {margin}, but these {best.item_count:,} items cannot tell "
        "which is better."
    ]
    if best.has_enough_items:
        required_count = estimate_required_items(difference, best.item_count)
        effect = format_percent(max(difference.value, MIN_DETECTABLE_DIFFERENCE))
        sentences.append(f"About {required_count:,} would show a true gap of {effect}.")
        if (information := best.compare_information(second)) and information.p_value < ALPHA:
            label = best_label if information.value > 0 else second_label
            sentences.append(f"{label} does put clearly more probability on the right answers.")
    return " ".join(sentences)
