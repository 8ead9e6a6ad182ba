"""The document of `mph compare`."""

import math
from collections.abc import Iterator, Mapping

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.regression import ALL_TASKS, Check, CheckResult, Regression
from mph_tasks.report.caveats import list_warnings
from mph_tasks.report.document import Document, Table
from mph_tasks.report.formatting import BITS_DECIMALS, MISSING, format_number, format_p_value, format_percent
from mph_tasks.report.sections import repeats
from mph_tasks.report.verdict import describe_missing_answers

MAX_LISTED_FAILURES = 3
HEADER = ("Task", "Metric", "Items", "Baseline", "Candidate", "Worse by", "p", "Could show", "Result")
NOTE = (
    "Accuracy is in percent, and interruptions and misses are in every 100 messages. p is one-sided, and "
    "corrected for the number of rows. “Could show” is the smallest fall that these items would detect four "
    "times in five."
)


def create_regression_report(
    regression: Regression, models: Mapping[str, Evaluation], max_drop: float | None
) -> Document:
    """`models` has the baseline and then the candidate, by label. `max_drop` is in points."""
    baseline_label, candidate_label = models
    verdict = [_describe_outcome(regression, max_drop), *_describe_sensitivity(regression)]
    for role, evaluation in zip(("baseline", "candidate"), models.values(), strict=True):
        answers = evaluation.choice_answers
        if len(answers) and (cause := describe_missing_answers(answers["status"].to_numpy())):
            verdict.append(f"For the {role}, {cause}.")
        verdict += repeats.list_findings(answers, f"the {role}'s")
    return Document(
        f"{candidate_label} against the baseline {baseline_label}",
        subtitles=[],
        warnings=list(_iter_warnings(regression, models)),
        sections=[],
        verdict=verdict,
        verdict_table=Table(list(HEADER), list(map(_format_row, regression.results)), note=NOTE),
    )


def _describe_outcome(regression: Regression, max_drop: float | None) -> str:
    failures = [result for result in regression.results if result.is_worse]
    if not failures:
        limit = "" if max_drop is None else f", and no fall is above {max_drop:g} points"
        return (
            f"PASS. The candidate is not significantly worse on these {regression.pair_count:,} items{limit}."
        )
    clauses = [
        f"{_name_check(check)} went from {_format_value(check, check.baseline)} to "
        f"{_format_value(check, check.candidate)}"
        for check, *_ in failures[:MAX_LISTED_FAILURES]
    ]
    if len(failures) > MAX_LISTED_FAILURES:
        clauses.append(f"{len(failures) - MAX_LISTED_FAILURES} more checks failed")
    return f"FAIL. The candidate is worse: {'; '.join(clauses)}."


def _describe_sensitivity(regression: Regression) -> Iterator[str]:
    """After a pass, yield a paragraph on the first accuracy or mean, and on the checks that are blind."""
    results = [result for result in regression.results if result.detectable_fall is not None]
    if regression.is_worse or not results:
        return
    check = results[0].check
    detectable_fall = results[0].detectable_fall
    if detectable_fall is None or math.isinf(detectable_fall):
        yield f"These items are too few to show any fall in {_name_check(check)}, so this pass says nothing."
        return
    points = format_percent(detectable_fall)
    sentence = f"These items could have missed a fall of under {points} points in {_name_check(check)}."
    if blind_count := sum(result.detectable_fall == math.inf for result in results):
        sentence += f" In {blind_count} of the {len(results)} checks, they could show no fall at all."
    yield sentence


def _name_check(check: Check) -> str:
    if check.task_name == ALL_TASKS:
        return "the mean of the tasks"
    return f"{check.metric_name} on {check.task_name.removeprefix('mph_')}"


def _format_value(check: Check, value: float, signed: bool = False) -> str:
    return format_percent(value, signed) if check.is_fraction else format_number(value, BITS_DECIMALS, signed)


def _format_row(result: CheckResult) -> list[str]:
    check = result.check
    detectable_fall = MISSING
    if result.detectable_fall is not None:
        detectable_fall = (
            "none" if math.isinf(result.detectable_fall) else format_percent(result.detectable_fall)
        )
    return [
        check.task_name.removeprefix("mph_"),
        check.metric_name,
        f"{check.item_count:,}",
        _format_value(check, check.baseline),
        _format_value(check, check.candidate),
        _format_value(check, check.falls.mean, signed=True),
        format_p_value(result.p_value),
        detectable_fall,
        "worse" if result.is_significant else "over the limit" if result.exceeds_max_drop else "pass",
    ]


def _iter_warnings(regression: Regression, models: Mapping[str, Evaluation]) -> Iterator[str]:
    if unclustered_count := sum(not result.is_clustered for result in regression.results):
        yield (
            f"{unclustered_count} of the {len(regression.results)} checks have too few separate chats, so "
            "they test these items alone: other chats could give another result."
        )
    for role, evaluation in zip(("baseline", "candidate"), models.values(), strict=True):
        if (
            unpaired_count := len(evaluation.choice_answers)
            + len(evaluation.text_answers)
            - regression.pair_count
        ):
            yield f"Left out: {unpaired_count:,} of the {role}'s answers, to items that the other run lacks."
    for role, evaluation in zip(("Baseline", "Candidate"), models.values(), strict=True):
        yield from (f"{role}: {text}" for text in list_warnings(evaluation))
