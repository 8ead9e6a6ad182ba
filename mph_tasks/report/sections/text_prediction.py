"""How well models predict a text, such as the true reply; and the effect of response generation's views."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from mph_tasks.analysis.answer_table import get_heading
from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import PAIR_SUFFIX, Rows, extract_arrays, pair_rows
from mph_tasks.analysis.text_prediction import (
    compare_losses,
    estimate_bits_per_byte,
    estimate_perplexity,
    find_best_models,
    group_by_corpus,
    group_by_subset_and_corpus,
    pair_views,
)
from mph_tasks.core.measures import PAPER_MEASURES
from mph_tasks.questions.response_generation import QUESTION as RESPONSE_GENERATION
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import (
    BITS_DECIMALS,
    MISSING,
    LinkCell,
    describe_sign,
    format_number_interval,
)
from mph_tasks.report.sections.strata import StratifiedTask, StratumColumns, create_stratum_section

type Conclusions = tuple[str, str]  # if the first side has the lower loss, and if it has the higher
TITLE = "Replies"
SCORE_HEADER = ("Items", "Perplexity", "Bits per byte")
VIEW_CONCLUSIONS = ("help", "hurt")
MODEL_SIDES = ("A", "B")


def create_model_sections(evaluation: Evaluation) -> Iterator[Section]:
    answers = evaluation.text_answers
    table_rows = [
        [heading, _link_view(view, rows), *_format_scores(rows)]
        for heading, view, rows in group_by_subset_and_corpus(answers)
    ]
    table_rows += [
        [
            get_heading(record, record.subset),
            record.combination,
            str(record.count),
            f"{record.get_total('perplexity'):.1f}",
            f"{record.get_total('bits_per_byte'):.{BITS_DECIMALS}f}",
        ]
        for _, record, _ in evaluation.results
        if not record.is_choice and not record.scores
    ]
    yield Section(
        TITLE,
        "How well the model predicts the true reply. In the view labelled, each turn has its speaker. In "
        "the view obscured, the others' turns run together, as if from one partner.",
        [Table(["Task", "View", *SCORE_HEADER], table_rows)],
    )
    views = list(RESPONSE_GENERATION.views)
    pairs = pair_views(answers, RESPONSE_GENERATION)
    if pairs.empty:
        return
    table_rows = [
        [heading, *_format_comparison(rows, VIEW_CONCLUSIONS)]
        for heading, _, rows in group_by_subset_and_corpus(pairs)
    ]
    yield Section(
        "Does the model use who said what?",
        "Bits per byte in the two views. Where the difference is below zero, the labels help.",
        [Table(["Task", "Items", *views, "Difference", "Labels"], table_rows)],
    )
    pairs_by_heading = {heading: rows for heading, _, rows in group_by_corpus(pairs)}
    yield from _create_stratum_sections(pairs_by_heading, views, VIEW_CONCLUSIONS)


def create_comparison_sections(first: Evaluation, second: Evaluation) -> list[Section]:
    pairs = pair_rows(first.text_answers, second.text_answers, "comparison_key")
    table_rows = [
        [
            heading,
            view,
            *_format_comparison(rows, MODEL_SIDES),
            _format_perplexity(rows),
            _format_perplexity(rows, PAIR_SUFFIX),
        ]
        for heading, view, rows in group_by_subset_and_corpus(pairs)
    ]
    header = ["Task", "View", "Items", "A", "B", "A − B", "Better", "A's perplexity", "B's perplexity"]
    text = "Bits per byte of the true reply; lower is better. Perplexity depends on the tokenizer."
    pairs_by_heading = {f"{heading} {view}": rows for heading, view, rows in group_by_corpus(pairs)}
    return [
        Section(TITLE, text, [Table(header, table_rows)]),
        *_create_stratum_sections(pairs_by_heading, MODEL_SIDES, MODEL_SIDES),
    ]


def create_multi_model_section(models: Mapping[str, Evaluation]) -> Section:
    return Section(TITLE, "How well each model predicts the true reply.", [_create_models_table(models)])


def create_verdict_table(models: Mapping[str, Evaluation]) -> Table | None:
    table = _create_models_table(models)
    note = "Both say how surprised a model is by the true reply, for each token or byte. Lower is better."
    return replace(table, note=note) if table.rows else None


def list_model_findings(evaluation: Evaluation) -> list[str]:
    """Describe the largest set of replies, and the effect of the view."""
    answers = evaluation.text_answers
    if answers.empty:
        return []
    heading, view, rows = max(group_by_corpus(answers), key=lambda group: len(group.rows))
    perplexity = _format_perplexity(rows)
    finding = f"Its perplexity of the true replies is {perplexity}, on {heading} {view}; lower is better."
    pairs = pair_views(answers, RESPONSE_GENERATION)
    if len(pairs) > 1:
        difference = compare_losses(pairs).difference
        effect = describe_sign(
            difference, positive="hurts it", negative="helps it", unclear="makes no clear difference"
        )
        finding += f" Being told who said what {effect}."
    return [finding]


def list_comparison_findings(models: Mapping[str, Evaluation]) -> list[str]:
    if not (
        best_models := find_best_models(
            {label: evaluation.text_answers for label, evaluation in models.items()}
        )
    ):
        return []
    best, second, margin = best_models
    if margin.low > 0:
        bits = format_number_interval(margin, BITS_DECIMALS)
        return [f"{best} predicts the true replies better than {second}, by {bits} bits per byte."]
    return [f"These items cannot tell whether {best} or {second} predicts the true replies better."]


def _create_models_table(models: Mapping[str, Evaluation]) -> Table:
    table_rows = [
        [f"{heading} {view}", label, *_format_scores(rows)]
        for label, evaluation in models.items()
        for heading, view, rows in group_by_corpus(evaluation.text_answers)
    ]
    return Table(["Task", "Model", *SCORE_HEADER], sorted(table_rows))


def _create_stratum_sections(
    pairs_by_heading: Mapping[str, pd.DataFrame], sides: Sequence[str], conclusions: Conclusions
) -> Iterator[Section]:
    columns = StratumColumns(
        ["Items", *sides, "Difference", "Verdict"], partial(_format_comparison, conclusions=conclusions)
    )
    tasks = [
        StratifiedTask(heading, {heading: extract_arrays(pairs)}, columns)
        for heading, pairs in pairs_by_heading.items()
    ]
    for measure in PAPER_MEASURES:
        yield create_stratum_section(measure, tasks, title="Replies by {}", text="Bits per byte, by {}.")


def _link_view(view: str, rows: pd.DataFrame) -> str:
    """The rows of several subsets together are of no one task."""
    keys = rows["comparison_key"].unique()
    return LinkCell(view, keys[0]) if len(keys) == 1 else view


def _format_scores(rows: pd.DataFrame) -> list[str]:
    return [
        str(len(rows)),
        _format_perplexity(rows),
        format_number_interval(estimate_bits_per_byte(rows), BITS_DECIMALS),
    ]


def _format_perplexity(rows: pd.DataFrame, suffix: str = "") -> str:
    return format_number_interval(estimate_perplexity(rows, suffix), 1)


def _format_comparison(pairs: Rows, conclusions: Conclusions) -> list[str]:
    comparison = compare_losses(pairs)
    conclusion = describe_sign(comparison.difference, negative=conclusions[0], positive=conclusions[1])
    return [
        str(comparison.item_count),
        f"{comparison.first_loss:.{BITS_DECIMALS}f}",
        f"{comparison.second_loss:.{BITS_DECIMALS}f}",
        format_number_interval(comparison.difference, BITS_DECIMALS, signed=True),
        conclusion if comparison.item_count > 1 else MISSING,
    ]
