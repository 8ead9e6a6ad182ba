"""Which history format suits a model, on the generative tasks."""

import pandas as pd

from mph_tasks.analysis.history_formats import FormatComparison, compare_history_formats
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import MISSING, format_p_value, format_percent, format_percent_interval

MAX_FINDINGS = 2


def create_section(answers: pd.DataFrame) -> Section:
    return Section(
        "History formats",
        "Accuracy on the same items, by how the chat's turns were made into messages. Each format is set "
        "against the best, with a paired test; p is multiplied by the number of pairs, since the best was "
        "picked by looking.",
        [
            _create_table(heading, comparison)
            for heading, comparison in compare_history_formats(answers).items()
        ],
    )


def list_findings(answers: pd.DataFrame) -> list[str]:
    findings = [
        f"History formats, on {heading}: {_describe_comparison(comparison)}"
        for heading, comparison in compare_history_formats(answers).items()
    ]
    return findings[:MAX_FINDINGS]


def _create_table(heading: str, comparison: FormatComparison) -> Table:
    rows = []
    for name, score in comparison.scores.items():
        cells = [MISSING, MISSING]
        if paired := score.comparison_with_best:
            cells = [format_percent_interval(paired.difference, signed=True), format_p_value(paired.p_value)]
        rows.append(
            [name, format_percent_interval(score.accuracy), format_percent(score.unparsed_fraction), *cells]
        )
    header = ["Format", "Accuracy", "Unparsed", "Against the best", "p"]
    return Table(header, rows, heading, note=_describe_comparison(comparison))


def _describe_comparison(comparison: FormatComparison) -> str:
    scores = comparison.scores
    if worse_formats := [name for name, score in scores.items() if score.is_worse]:
        good_formats = dict.fromkeys(
            [comparison.best_format, *(name for name in scores if name not in worse_formats)]
        )
        sentences = [f"Use {' or '.join(good_formats)}, not {' or '.join(worse_formats)}."]
    else:
        sentences = ["As far as these items can tell, the format does not matter."]
    if comparison.drops_name_field:
        sentences.append(
            "The model seems not to get the name field: its server or its chat template drops it."
        )
    if joined_formats := [name for name, score in scores.items() if score.has_joined_messages]:
        sentences.append(
            f"It takes no two user messages in a row, so they were joined for {', '.join(joined_formats)}."
        )
    return " ".join(sentences)
