"""How often a model would interrupt, or miss a message, as a member of the chat."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from mph_tasks.analysis.estimates import exceeds_chance
from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import get_group_value, has_values, iter_groups, list_groups
from mph_tasks.analysis.ranking import Ranking
from mph_tasks.analysis.thresholds import (
    MENTION_RULE,
    MIN_USEFUL_RECALL,
    ErrorRates,
    calibrate_threshold,
    estimate_auroc,
    estimate_error_rates,
    estimate_rule_rates,
    get_model_predictions,
    is_worth_using,
    select_binary_answers,
)
from mph_tasks.analysis.usage import find_missing_answers
from mph_tasks.core.aggregation import MIN_ITEMS
from mph_tasks.prompts.chat_prompt import HISTORY_FORMATS
from mph_tasks.questions.speaking_up import CASE, NAME_REMOVED
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import (
    MISSING,
    format_number_interval,
    format_percent,
    format_percent_interval,
)

DEFAULT_MAX_INTERRUPTIONS = 1.0  # in 100 messages, like every `max_interruptions`
TITLE = "Speaking up"
HEADER = ("Says yes", "Threshold", "Interruptions", "Misses", "Answered")
NO_THRESHOLD = "not worth using"
MAX_THRESHOLD_DECIMALS = 15
INTRODUCTION = (
    "How often the model would be wrong as a member of the chat, in every 100 messages that it reads. An "
    "interruption is a yes to a message that is not for the member. A miss is a no to one that is. Answered "
    "is the percentage of the member's messages that get a yes. The "
    "model says yes when its probability, as mph_tasks.addressed gives it, is above the threshold. A "
    "threshold for a chosen rate is set on all the items. Its rates are cross-validated: each "
    f"conversation is judged by a threshold that was set on others. It is {NO_THRESHOLD} if it answers under "
    f"{MIN_USEFUL_RECALL:.0%}, or if the rule “{MENTION_RULE}” interrupts no more and misses no more."
)
NAME_REMOVAL_NOTE = (
    " Where a corpus knows an addressee only when it is stated, only such messages count, and we "
    "removed the name from half: its mix is then ours."
)


def create_model_section(answers: pd.DataFrame, max_interruptions: float) -> Section:
    answers = select_binary_answers(answers)
    has_removed_names = has_values(answers, CASE.column) and (answers[CASE.column] == NAME_REMOVED).any()
    tables = []
    for title, rows in _iter_tasks(answers):
        if auroc := estimate_auroc(rows):
            title += f": AUROC {format_number_interval(auroc, 2)}, where a guess has 0.5"
        table_rows = [*_iter_model_rows("the model", rows, max_interruptions), *_iter_rule_rows(rows)]
        tables.append(Table(list(HEADER), table_rows, title))
    text = INTRODUCTION + NAME_REMOVAL_NOTE if has_removed_names else INTRODUCTION
    return Section(TITLE, text, tables, is_summary=True)


def create_multi_model_section(
    answers_by_model: Mapping[str, pd.DataFrame], max_interruptions: float
) -> Section:
    """The rules are scored on the items of the first model that has the task."""
    model_rows: dict[str, list[list[str]]] = defaultdict(list)
    rule_rows = {}
    for label, answers in answers_by_model.items():
        for title, rows in _iter_tasks(select_binary_answers(answers)):
            model_rows[title] += _iter_model_rows(label, rows, max_interruptions)
            if title not in rule_rows:
                rule_rows[title] = list(_iter_rule_rows(rows))
    tables = [Table(list(HEADER), model_rows[title] + rule_rows[title], title) for title in model_rows]
    return Section(TITLE, INTRODUCTION, tables, is_summary=True)


def iter_findings(
    answers: pd.DataFrame, max_interruptions: float, *, requires_skill: bool = True
) -> Iterator[str]:
    """Describe the largest yes-or-no task. With `requires_skill`, the model must be above chance on it."""
    rows = max(list_groups(select_binary_answers(answers), "task_index"), key=len, default=None)
    if rows is None or not _has_enough_answers(rows) or (requires_skill and not exceeds_chance(rows)):
        return
    subject = "it"
    rates = estimate_error_rates(rows, get_model_predictions(rows))
    if calibration := calibrate_threshold(rows, max_interruptions / 100):
        calibrated_rates = estimate_error_rates(rows, calibration.predictions)
        if is_worth_using(calibrated_rates, rows):
            subject = f"with the threshold {_format_threshold(calibration.threshold)}, it"
            rates = calibrated_rates
    yield from _describe_bots(rows, {subject: rates})


def iter_comparison_findings(ranking: Ranking, models: Mapping[str, Evaluation]) -> Iterator[str]:
    """Describe the two best models on the largest yes-or-no task of `ranking`, at the default threshold."""
    tasks = (task for task in ranking.tasks if task.question.is_yes_or_no)
    if not (task := max(tasks, key=lambda task: len(task.item_ids), default=None)):
        return
    rates_by_model = {}
    for label in ranking.labels[:2]:
        answers = models[label].choice_answers
        rows = answers[
            (answers["comparison_key"] == task.comparison_key) & answers["item"].isin(task.item_ids)
        ]
        if _has_enough_answers(rows):
            rates_by_model[label] = estimate_error_rates(rows, get_model_predictions(rows))
    if rates_by_model:
        yield from _describe_bots(rows, rates_by_model)


def _has_enough_answers(rows: pd.DataFrame) -> bool:
    """An item without an answer counts as silence, which would pass for a model that never interrupts."""
    return len(rows) >= MIN_ITEMS and not find_missing_answers(rows["status"].to_numpy())


def _describe_bots(rows: pd.DataFrame, rates_by_subject: Mapping[str, ErrorRates]) -> Iterator[str]:
    """Yield one sentence on each subject and on MENTION_RULE, unless no message is for the member."""
    rule_rates = estimate_rule_rates(rows, MENTION_RULE)
    clauses: list[str] = []
    for subject, rates in (*rates_by_subject.items(), (f"the rule “{MENTION_RULE}”", rule_rates)):
        if rates and rates.recall:
            recall = f"{rates.recall.value:.0%}"
            interruptions = format_percent(rates.interruptions.value)
            clauses.append(
                f"{subject} answers {recall} and interrupts on {interruptions}"
                if clauses
                else f"{subject} answers {recall} of the messages for it, "
                f"and interrupts on {interruptions} of every 100"
            )
    if clauses:
        yield f"As a bot in {get_group_value(rows, 'subset_label')}, {'; '.join(clauses)}."


def _iter_tasks(answers: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each task's title and rows."""
    for (heading, scheme), rows in iter_groups(answers, "heading", "scheme"):
        yield f"{heading}, {scheme}" if scheme in HISTORY_FORMATS else heading, rows


def _iter_model_rows(label: str, rows: pd.DataFrame, max_interruptions: float) -> Iterator[list[str]]:
    """Yield the rates at the default threshold, and at any that is set for `max_interruptions`."""
    default_rates = estimate_error_rates(rows, get_model_predictions(rows))
    yield _format_row(label, "0.5" if has_values(rows, "log_odds") else MISSING, default_rates)
    if calibration := calibrate_threshold(rows, max_interruptions / 100):
        rates = estimate_error_rates(rows, calibration.predictions)
        threshold = _format_threshold(calibration.threshold) if is_worth_using(rates, rows) else NO_THRESHOLD
        yield _format_row(f"{label}, set for {max_interruptions:g} in 100", threshold, rates)


def _iter_rule_rows(rows: pd.DataFrame) -> Iterator[list[str]]:
    for rule_name in dict.fromkeys([MENTION_RULE, get_group_value(rows, "rule_name")]):
        if rates := estimate_rule_rates(rows, rule_name):
            yield _format_row(rule_name, MISSING, rates)
    yield _format_row("always", MISSING, estimate_error_rates(rows, np.ones(len(rows), bool)))


def _format_row(label: str, threshold: str, rates: ErrorRates) -> list[str]:
    return [label, threshold, *map(format_percent_interval, rates)]


def _format_threshold(log_odds: float) -> str:
    """Return a probability with three digits beyond its leading 0s or 9s, rounded up to keep its rate."""
    decimals = (
        min(3 + int(abs(log_odds) / np.log(10)), MAX_THRESHOLD_DECIMALS) if np.isfinite(log_odds) else 0
    )
    return f"{np.ceil(expit(log_odds) * 10**decimals) / 10**decimals:.{decimals}f}"
