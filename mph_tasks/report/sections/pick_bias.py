"""Which people a model picks: by their names, and by how recently they spoke."""

import pandas as pd

from mph_tasks.analysis.grouping import get_group_value, iter_groups, list_groups
from mph_tasks.analysis.pick_bias import (
    PickRates,
    compute_index_rates,
    compute_tag_rates,
    estimate_pick_rates,
    summarize_rotations,
)
from mph_tasks.core.conversation import OUTSIDER
from mph_tasks.core.tags import SPEAKER_TAGS, get_speaker_tags
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import MISSING, format_percent, format_percent_interval

MAX_RECENCY_RANKS = 8
ROW_COLUMNS = {"picked": "pick", "right answer": "gold"}  # a row's label, and the column that it counts


def create_name_section(rotated_answers: pd.DataFrame) -> Section:
    summary_rows = []
    rate_tables = []
    for rows in list_groups(rotated_answers, "heading", "combination"):
        subset_label = get_group_value(rows, "subset_label")
        cells = (format_percent_interval(estimate) for estimate in summarize_rotations(rows))
        summary_rows.append([subset_label, get_group_value(rows, "combination"), *cells])
        tagged_rows = rows[rows["decoys"]]  # only the paper's prompts have the same names in every item
        groups = dict(iter_groups(tagged_rows.sort_values("candidates", kind="stable"), "candidates"))
        for candidate_count, group in groups.items():
            speakers = f", {candidate_count - 1} speakers" if len(groups) > 1 else ""
            title = f"{subset_label}{speakers}, over all rotations"
            rate_tables.append(_create_rate_table(title, estimate_pick_rates(group)))
    return Section(
        "Name bias",
        "Each item is asked under every rotation of the other speakers' names. A model that ignores names "
        "keeps to the same person, and picks every name equally often.",
        [
            Table(["Subset", "Input", "Usual names", "Averaged answer", "Same person"], summary_rows),
            *rate_tables,
        ],
    )


def _create_rate_table(title: str, rates: PickRates) -> Table:
    own_tag, *other_tags = get_speaker_tags(len(rates.by_name) - 1)
    rows = [
        [
            tag,
            format_percent_interval(rates.by_name[rank]),
            str(rank),
            format_percent_interval(rates.by_recency[rank]),
            format_percent(rates.gold_by_recency[rank]),
        ]
        for rank, tag in enumerate(other_tags, 1)
    ]
    for tag, rate in ((own_tag, rates.by_name[0]), (OUTSIDER, rates.by_name[-1])):
        rows.append([tag, format_percent_interval(rate), MISSING, MISSING, MISSING])
    return Table(["Name", "Picked", "Recency rank", "Picked", "Right answer"], rows, title)


def create_recency_section(answers: pd.DataFrame) -> Section:
    answers = answers[answers["picks_people"]]
    rank_tables = [
        _create_rank_table(*group) for group in iter_groups(answers[~answers["decoys"]], "heading")
    ]
    tag_tables = [_create_tag_table(*group) for group in iter_groups(answers[answers["decoys"]], "heading")]
    text = (
        "The share of each answer. Recency rank 1 is the latest other speaker, 2 the one before, and so on."
    )
    if tag_tables:
        text += (
            f" In the paper's prompts that is always {SPEAKER_TAGS[1]}, and so on, so a liking for a name "
            "and for a rank look alike. The mph_ar_SUBSET_conv_struct_medium_renamed tasks tell them apart."
        )
    return Section("Whom the model picks", text, rank_tables + tag_tables)


def _create_rank_table(heading: str, rows: pd.DataFrame) -> Table:
    rank_count = min(rows["candidates"].max(), MAX_RECENCY_RANKS)
    table_rows = [
        [label, *map(format_percent, compute_index_rates(rows[column], rank_count))]
        for label, column in ROW_COLUMNS.items()
    ]
    return Table(["Recency rank", *map(str, range(1, rank_count + 1))], table_rows, heading)


def _create_tag_table(heading: str, rows: pd.DataFrame) -> Table:
    table_rows = [
        [label, *map(format_percent, compute_tag_rates(rows[column], rows["candidates"]))]
        for label, column in ROW_COLUMNS.items()
    ]
    tags = get_speaker_tags(rows["candidates"].max() - 1)
    return Table(["", *tags, OUTSIDER], table_rows, f"{heading}, the paper's prompts")
