"""The differences in accuracy between exactly two models, called A and B."""

from collections.abc import Iterator, Mapping

import pandas as pd

from mph_tasks.analysis.estimates import compare_accuracies, compute_chance
from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import (
    PAIR_SUFFIX,
    Rows,
    extract_arrays,
    get_group_value,
    list_groups,
    list_measures,
)
from mph_tasks.analysis.model_pairs import pair_choice_answers, pool_by_corpus, pool_by_subset
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import LinkCell, format_p_value, format_percent, format_percent_interval
from mph_tasks.report.sections import secondary_metrics
from mph_tasks.report.sections.strata import StratifiedTask, StratumColumns, create_stratum_section

COMPARISON_HEADER = ("Items", "Chance", "A", "B", "A − B", "p")
MAX_EXPANDED_PROMPTS = 12


def create_sections(models: Mapping[str, Evaluation]) -> Iterator[Section]:
    (first_label, first), (second_label, second) = models.items()
    pairs = pair_choice_answers(first, second)
    subset_groups = [(_create_task_title(rows), rows) for rows in pool_by_subset(pairs)]
    groups = subset_groups + [(_create_title(rows, "corpus_heading"), rows) for rows in pool_by_corpus(pairs)]
    yield _create_pooled_section(groups)
    yield secondary_metrics.create_pair_section(groups)
    columns = StratumColumns(COMPARISON_HEADER, _format_comparison)
    tasks = []
    for title, rows in subset_groups:
        arrays = extract_arrays(rows)
        series = {first_label: arrays, second_label: arrays | {"correct": arrays[f"correct{PAIR_SUFFIX}"]}}
        tasks.append(StratifiedTask.from_rows(title, rows, series, columns))
    for measure in list_measures(pairs):
        yield create_stratum_section(measure, tasks)
    yield _create_prompt_section(pairs)


def _create_task_title(pairs: pd.DataFrame) -> str:
    return LinkCell(_create_title(pairs, "heading"), get_group_value(pairs, "comparison_key"))


def _create_title(pairs: pd.DataFrame, heading_column: str) -> str:
    title = get_group_value(pairs, heading_column)
    if get_group_value(pairs, "is_grid"):
        title += ", the paper's prompts"
    return f"{title} renamed" if get_group_value(pairs, "renamed") else title


def _format_comparison(pairs: Rows) -> list[str]:
    comparison = compare_accuracies(pairs)
    return [
        str(comparison.item_count),
        format_percent(compute_chance(pairs)),
        format_percent(comparison.first_mean),
        format_percent(comparison.second_mean),
        format_percent_interval(comparison.difference, signed=True),
        format_p_value(comparison.p_value),
    ]


def _create_pooled_section(groups: list[tuple[str, pd.DataFrame]]) -> Section:
    table_rows = [
        [title, str(get_group_value(pairs, "prompt_count")), *_format_comparison(pairs)]
        for title, pairs in groups
    ]
    return Section(
        "The difference",
        "Accuracy on the items and prompts that both runs have, in percent, with a paired 95% interval. "
        "Where prompts are pooled, a conversation still counts once. p is from an exact two-sided test, "
        "and is not corrected for the number of rows.",
        [Table(["Task", "Prompts", *COMPARISON_HEADER], table_rows)],
    )


def _create_prompt_section(pairs: pd.DataFrame) -> Section:
    table_rows = [
        [
            _create_task_title(rows),
            get_group_value(rows, "combination"),
            get_group_value(rows, "scheme"),
            *_format_comparison(rows),
        ]
        for rows in list_groups(pairs.assign(prompt_count=1), "task_index")
    ]
    table = Table(["Task", "Input", "Scheme", *COMPARISON_HEADER], table_rows)
    return Section(
        "By prompt", "Each prompt alone.", [table], is_collapsed=len(table_rows) > MAX_EXPANDED_PROMPTS
    )
