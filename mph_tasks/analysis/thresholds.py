"""Error rates of a yes-or-no task, and the threshold that limits a bot's interruptions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mph_tasks.analysis.estimates import get_cluster_ids, get_values
from mph_tasks.analysis.grouping import has_values
from mph_tasks.core.answer_columns import RULE_PREFIX
from mph_tasks.core.question import YES
from mph_tasks.stats.intervals import (
    MIN_STANDARD_ERROR,
    Estimate,
    compute_wilson_interval,
    estimate_mean_fraction,
    estimate_weighted_rate,
)
from mph_tasks.stats.ratios import compute_auroc_components, compute_ratio

FOLD_COUNT = 5
MIN_USEFUL_RECALL = 0.2
MENTION_RULE = "only when named"  # what most bots do, so a model is compared with it


class ErrorRates(NamedTuple):
    """The messages are weighted as in the corpus."""

    interruptions: Estimate  # false positives, as a fraction of all the messages
    misses: Estimate  # false negatives, likewise
    recall: Estimate | None  # the fraction of the positives that get a yes; None if there are none


class CalibratedThreshold(NamedTuple):
    threshold: float  # in log-odds, fitted on all the items
    predictions: np.ndarray  # for each item, by a threshold that was fitted on other sources


def select_binary_answers(answers: pd.DataFrame) -> pd.DataFrame:
    return answers[answers["is_yes"].notna()]


def get_model_predictions(rows: pd.DataFrame) -> np.ndarray:
    """Return true for each item that the model answered with yes."""
    return rows["pick"].to_numpy() == YES


def estimate_error_rates(rows: pd.DataFrame, predictions: np.ndarray) -> ErrorRates:
    weights = get_values(rows, "weight")
    is_yes = get_values(rows, "is_yes") == 1
    cluster_ids = get_cluster_ids(rows)
    recall = None
    if weights[is_yes].any():
        recall = estimate_weighted_rate(predictions[is_yes], weights[is_yes], cluster_ids[is_yes])
    return ErrorRates(
        interruptions=estimate_weighted_rate(predictions & ~is_yes, weights, cluster_ids),
        misses=estimate_weighted_rate(~predictions & is_yes, weights, cluster_ids),
        recall=recall,
    )


def estimate_rule_rates(rows: pd.DataFrame, rule_name: str) -> ErrorRates | None:
    """Return None if the question has no such rule."""
    if not has_values(rows, RULE_PREFIX + rule_name):
        return None
    return estimate_error_rates(rows, (rows[RULE_PREFIX + rule_name] == rows["is_yes"]).to_numpy())


def is_worth_using(rates: ErrorRates, rows: pd.DataFrame) -> bool:
    """Return false if a model with `rates` hardly ever answers, or MENTION_RULE is as good on both counts."""
    if not rates.recall or rates.recall.value < MIN_USEFUL_RECALL:
        return False
    rule = estimate_rule_rates(rows, MENTION_RULE)
    return (
        not rule
        or rates.interruptions.value < rule.interruptions.value
        or rates.misses.value < rule.misses.value
    )


def estimate_auroc(rows: pd.DataFrame) -> Estimate | None:
    """Return None for answers without scores, and for items of only one class."""
    is_yes = get_values(rows, "is_yes") == 1
    components = compute_auroc_components(get_values(rows, "log_odds"), is_yes)
    if not has_values(rows, "log_odds") or np.isnan(components).any():
        return None
    auroc, error = compute_ratio(components, np.ones(len(rows)), get_cluster_ids(rows))
    if error and error > MIN_STANDARD_ERROR:
        return estimate_mean_fraction(components, get_cluster_ids(rows))
    return compute_wilson_interval(
        auroc, min(is_yes.sum(), (~is_yes).sum())
    )  # perfect separation, or all ties


def calibrate_threshold(rows: pd.DataFrame, max_interruption_rate: float) -> CalibratedThreshold | None:
    """Return None for answers without scores, and for a single source, which cannot be cross-validated."""
    folds = np.unique(get_cluster_ids(rows), return_inverse=True)[1] % FOLD_COUNT
    if not has_values(rows, "log_odds") or not folds.any():
        return None
    log_odds = get_values(rows, "log_odds")
    weights = get_values(rows, "weight")
    is_no = get_values(rows, "is_no") == 1

    def fit_threshold(is_training: np.ndarray | slice) -> float:
        return _find_threshold(
            log_odds[is_training], weights[is_training], is_no[is_training], max_interruption_rate
        )

    fold_thresholds = np.array([fit_threshold(folds != fold) for fold in range(folds.max() + 1)])
    return CalibratedThreshold(fit_threshold(slice(None)), log_odds > fold_thresholds[folds])


def _find_threshold(log_odds: np.ndarray, weights: np.ndarray, is_no: np.ndarray, max_rate: float) -> float:
    """Return the lowest log-odds above which the false positives have at most `max_rate` of the weight."""
    negatives = np.flatnonzero(is_no)
    descending = negatives[np.argsort(-log_odds[negatives])]
    allowed_count = (weights[descending].cumsum() <= max_rate * weights.sum()).sum()
    return float(log_odds[descending[allowed_count]]) if allowed_count < len(descending) else -np.inf
