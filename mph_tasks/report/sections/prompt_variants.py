"""How much the paper's prompt schemes and inputs matter to one model."""

import pandas as pd

from mph_tasks.analysis.prompt_variants import (
    compare_notes_with_messages,
    compute_sensitivity,
    estimate_scheme_accuracies,
)
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import format_percent, format_percent_interval


def create_schemes_section(answers: pd.DataFrame) -> Section:
    accuracies = estimate_scheme_accuracies(answers)
    schemes = list(dict.fromkeys(scheme for by_scheme in accuracies.values() for scheme in by_scheme))
    table_rows = [
        [
            *input_key,
            *(format_percent_interval(by_scheme.get(scheme)) for scheme in schemes),
            format_percent(compute_sensitivity(by_scheme.values())),
        ]
        for input_key, by_scheme in accuracies.items()
    ]
    return Section(
        "Prompt schemes",
        "Accuracy under each wording. Sensitivity is how far their mean falls short of the best, in percent.",
        [Table(["Task", "Input", *schemes, "Sensitivity"], table_rows)],
    )


def create_notes_section(answers: pd.DataFrame) -> Section:
    table_rows = [
        [
            *input_key,
            format_percent(comparison.second_mean),
            format_percent(comparison.first_mean),
            format_percent_interval(comparison.difference, signed=True),
        ]
        for input_key, comparison in compare_notes_with_messages(answers).items()
    ]
    return Section(
        "Notes instead of messages",
        "What sharing only the interactions and notes costs, against conv_struct under the same schemes.",
        [Table(["Task", "Input", "With messages", "With notes", "Change"], table_rows)],
    )
