"""Decides whether a candidate is worse than a baseline, on the items that both answered."""

import math
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mph_tasks.analysis.estimates import get_cluster_ids, get_values
from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import PAIR_SUFFIX, get_group_value, has_values, list_groups, pair_rows
from mph_tasks.core.question import YES
from mph_tasks.errors import MphError
from mph_tasks.stats.clustering import ALPHA
from mph_tasks.stats.regression import PairedFalls

BITS_PER_BYTE = "bits per byte"
ALL_TASKS = "all tasks"


class Check(NamedTuple):
    """One metric of one task."""

    task_name: str
    metric_name: str
    baseline: float
    candidate: float
    item_count: int
    falls: PairedFalls
    max_fall: float  # that the baseline leaves possible; NaN if the metric is not a fraction

    @property
    def is_fraction(self) -> bool:
        return not math.isnan(self.max_fall)


class CheckResult(NamedTuple):
    check: Check
    p_value: float  # one-sided, and multiplied by the number of checks
    is_clustered: bool  # if false, the chats were too few, and the result holds only for these items
    exceeds_max_drop: bool
    detectable_fall: float | None  # infinite if no possible fall is; None if the metric is not a fraction

    @property
    def is_significant(self) -> bool:
        return self.p_value <= ALPHA

    @property
    def is_worse(self) -> bool:
        return self.is_significant or self.exceeds_max_drop


@dataclass(frozen=True)
class Regression:
    results: list[CheckResult]
    pair_count: int
    changed_item_ids: dict[str, set[str]]  # by comparison key: the items whose outcome differs

    @property
    def is_worse(self) -> bool:
        return any(result.is_worse for result in self.results)


def check_regression(baseline: Evaluation, candidate: Evaluation, max_drop: float | None) -> Regression:
    """`max_drop` is a fraction. Raise `MphError` if the two cannot be compared."""
    _check_same_versions(baseline, candidate)
    choice_pairs = _pair_answers(baseline.choice_answers, candidate.choice_answers, baseline.user_subsets)
    text_pairs = _pair_answers(baseline.text_answers, candidate.text_answers, baseline.user_subsets)
    checks = [
        check for pairs in list_groups(choice_pairs, "comparison_key") for check in _iter_choice_checks(pairs)
    ]
    counted_pairs = choice_pairs[choice_pairs["counts_in_mean"]]
    if counted_pairs["comparison_key"].nunique() > 1:
        checks.insert(0, _create_mean_check(counted_pairs))
    checks += map(_create_text_check, list_groups(text_pairs, "comparison_key"))
    if not checks:
        raise MphError(
            "The runs share no item of any task. Give both the same --tasks. To be compared with a chat "
            "endpoint, a local model needs the _generative tasks."
        )
    changed_pairs = choice_pairs[
        (choice_pairs["correct"] != choice_pairs[f"correct{PAIR_SUFFIX}"])
        | (choice_pairs["is_yes"].notna() & (choice_pairs["pick"] != choice_pairs[f"pick{PAIR_SUFFIX}"]))
    ]
    return Regression(
        [_run_check(check, len(checks), max_drop) for check in checks],
        len(choice_pairs) + len(text_pairs),
        {
            get_group_value(pairs, "comparison_key"): set(pairs["item"])
            for pairs in list_groups(changed_pairs, "comparison_key")
        },
    )


def _check_same_versions(baseline: Evaluation, candidate: Evaluation) -> None:
    """A task that both ran must not drop out of the comparison, which would let its fall pass."""
    records_by_spec = {record.spec: record for _, record, _ in baseline.results}
    keys = {record.comparison_key for _, record, _ in baseline.results}
    for name, record, _ in candidate.results:
        if not (other := records_by_spec.get(record.spec)):
            continue
        if record.comparison_key not in keys:
            changed = "data" if record.data_hash != other.data_hash else "task"
            raise MphError(
                f"The runs are of different versions of the {changed} of {name}. Run the baseline again."
            )
        if not (record.scores and other.scores):
            raise MphError(
                f"One run has only the totals of {name}. Run lm_eval with --log_samples, or use mph run."
            )


def _pair_answers(first: pd.DataFrame, second: pd.DataFrame, user_subsets: Set[str]) -> pd.DataFrame:
    """A user's channels are all that matters to them, not a sample. So their clusters are stretches."""
    pairs = pair_rows(first, second, "comparison_key")
    if pairs.empty:
        return pairs
    stretch_ids = pairs["cluster"].max() + 1 + pairs["stretch"].cat.codes.astype(int)
    return pairs.assign(cluster=pairs["cluster"].mask(pairs["subset"].isin(user_subsets), stretch_ids))


def _run_check(check: Check, check_count: int, max_drop: float | None) -> CheckResult:
    """Bonferroni's correction keeps the chance that any check fails by luck within ALPHA."""
    alpha = ALPHA / check_count
    has_enough_clusters = check.falls.has_enough_clusters(alpha)
    falls = check.falls if has_enough_clusters else check.falls.remove_clusters()
    is_clustered = has_enough_clusters or len(np.unique(check.falls.cluster_ids)) == check.item_count
    p_value = min(check_count * falls.compute_p_value(), 1.0)
    if not check.is_fraction:
        return CheckResult(check, p_value, is_clustered, exceeds_max_drop=False, detectable_fall=None)
    detectable_fall = falls.estimate_detectable_fall(alpha)
    if p_value > ALPHA:
        detectable_fall = max(detectable_fall, falls.mean)
    return CheckResult(
        check,
        p_value,
        is_clustered,
        exceeds_max_drop=max_drop is not None and round(falls.mean - max_drop, 9) > 0,
        detectable_fall=detectable_fall if detectable_fall <= check.max_fall else math.inf,
    )


def _iter_choice_checks(pairs: pd.DataFrame) -> Iterator[Check]:
    """Yield the accuracy. For a yes-or-no task, also yield each kind of error, as a share of all messages."""
    task_name = get_group_value(pairs, "task_name")
    cluster_ids = get_cluster_ids(pairs)
    baseline, candidate = (get_values(pairs, f"correct{suffix}") for suffix in ("", PAIR_SUFFIX))
    falls = PairedFalls(baseline - candidate, np.full(len(pairs), 1 / len(pairs)), cluster_ids)
    metric_name = get_group_value(pairs, "metric")
    yield Check(task_name, metric_name, baseline.mean(), candidate.mean(), len(pairs), falls, baseline.mean())
    if not has_values(pairs, "is_yes"):
        return
    is_yes = get_values(pairs, "is_yes") == 1
    all_weights = get_values(pairs, "weight") / get_values(pairs, "weight").sum()
    for metric_name, is_included in (("interruptions", ~is_yes), ("misses", is_yes)):
        weights = all_weights[is_included]
        if not weights.any():
            continue
        baseline, candidate = (
            ((get_values(pairs, f"pick{suffix}") == YES) != is_yes)[is_included].astype(float)
            for suffix in ("", PAIR_SUFFIX)
        )
        falls = PairedFalls(candidate - baseline, weights, cluster_ids[is_included])
        yield Check(
            task_name,
            metric_name,
            baseline @ weights,
            candidate @ weights,
            len(weights),
            falls,
            (1 - baseline) @ weights,
        )


def _create_mean_check(pairs: pd.DataFrame) -> Check:
    """The tasks are weighted and rescaled as in a report's mean. A source is one cluster in all of them."""
    by_task = pairs.groupby("comparison_key", observed=True)
    task_counts = Counter(by_task["question"].first())
    weights = 1 / (
        len(task_counts) * pairs["question"].astype(str).map(task_counts) * by_task["item"].transform("size")
    )
    scales = (1 - by_task["chance"].transform("mean")).replace(0, 1)
    baseline, candidate = (
        ((pairs[f"correct{suffix}"] - pairs["chance"]) / scales).to_numpy() for suffix in ("", PAIR_SUFFIX)
    )
    cluster_ids = pairs.groupby(["subset_label", "cluster"], observed=True).ngroup().to_numpy()
    falls = PairedFalls(baseline - candidate, weights.to_numpy(), cluster_ids)
    max_fall = float((pairs["correct"] / scales) @ weights)
    return Check(
        ALL_TASKS, "mean", baseline @ falls.weights, candidate @ falls.weights, len(pairs), falls, max_fall
    )


def _create_text_check(pairs: pd.DataFrame) -> Check:
    weights = np.full(len(pairs), 1 / get_values(pairs, "bytes").sum())
    baseline, candidate = (get_values(pairs, f"bits{suffix}") for suffix in ("", PAIR_SUFFIX))
    falls = PairedFalls(candidate - baseline, weights, get_cluster_ids(pairs))
    task_name = get_group_value(pairs, "task_name")
    return Check(
        task_name, BITS_PER_BYTE, baseline @ weights, candidate @ weights, len(pairs), falls, math.nan
    )
