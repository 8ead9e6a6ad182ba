"""How a model's generated replies ended, and what they cost."""

import math

import pandas as pd

from mph_tasks.analysis.grouping import has_values, iter_groups
from mph_tasks.analysis.usage import select_generated_answers, summarize_usage
from mph_tasks.core.pricing import Prices, format_cost
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import MISSING, format_percent

STATUS_HEADINGS = {
    "unparsed": "No single answer",
    "refused": "Refused",
    "cut_off": "Cut off",
    "empty": "Empty",
}


def create_section(answers: pd.DataFrame, prices: Prices | None) -> Section:
    header = [
        "Task",
        "Format",
        *STATUS_HEADINGS.values(),
        "Asked again",
        "Tokens in",
        "Tokens out",
        "Seconds",
    ]
    if prices:
        header.append("Cost of 1,000")
    table_rows = [
        [heading, scheme, *_format_cells(rows, prices)]
        for (heading, scheme), rows in iter_groups(select_generated_answers(answers), "heading", "scheme")
    ]
    return Section(
        "Replies and their cost",
        "The percentages of replies that gave no answer, each of which counts as wrong; of those that were "
        "unclear at first, and so were asked again; and the means for one answer. "
        + ("The cost is in the price's currency." if prices else "--price IN,OUT adds the cost."),
        [Table(header, table_rows)],
    )


def list_findings(answers: pd.DataFrame, prices: Prices | None) -> list[str]:
    rows = select_generated_answers(answers)
    if rows.empty:
        return []
    usage = summarize_usage(rows)
    sentences = [f"On average, a reply took {usage.mean_seconds:.2f} seconds."]
    if usage.follow_up_count:
        sentences.append(
            f"{usage.follow_up_count:,} of {usage.reply_count:,} were unclear, and needed a second request."
        )
    if prices and usage.has_tokens:
        sentences.append(
            f"The run's replies cost {format_cost(prices.compute_cost(*usage.total_tokens))} in all, or "
            f"{format_cost(1000 * prices.compute_cost(*usage.mean_tokens))} for 1,000."
        )
        if has_values(rows, "repeat_count"):
            sentences.append("That leaves out the repeats, each of which costs about as much again.")
    return [" ".join(sentences)]


def _format_cells(rows: pd.DataFrame, prices: Prices | None) -> list[str]:
    usage = summarize_usage(rows)
    input_tokens, output_tokens = usage.mean_tokens
    cells = [
        *(format_percent((rows["status"] == status).mean()) for status in STATUS_HEADINGS),
        format_percent(usage.follow_up_count / usage.reply_count),
        _format_if_reported(input_tokens, ",.0f"),
        _format_if_reported(output_tokens, ",.1f"),
        f"{usage.mean_seconds:.2f}",
    ]
    if prices:
        cells.append(_format_if_reported(1000 * prices.compute_cost(input_tokens, output_tokens), ".3g"))
    return cells


def _format_if_reported(value: float, format_spec: str) -> str:
    return MISSING if math.isnan(value) else format(value, format_spec)
