"""The tables of aggregate scores: those that open a page, and the one that follows a verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mph_tasks.analysis.ranking import Ranking, ScoreColumn
from mph_tasks.core.aggregation import AggregateScore
from mph_tasks.core.corpus import STANDARD_SUITE
from mph_tasks.core.metrics import ACC
from mph_tasks.core.task_scores import TaskScores
from mph_tasks.report.charts import create_mean_chart, create_question_chart
from mph_tasks.report.document import Section, Table
from mph_tasks.report.formatting import (
    BITS_DECIMALS,
    CHANCE_LABEL,
    MISSING,
    RULE_LABEL,
    IntervalCell,
    LinkCell,
    describe_question,
    format_number_interval,
    format_percent,
    format_percent_interval,
    format_rank_range,
    join_words,
)

# A verdict's table groups the tasks by question if it would have more rows or columns than these.
MAX_TASK_ROWS = 8
MAX_TASK_COLUMNS = 4
MAX_NAMED_TASKS = 6
MAX_EXPANDED_PAIRS = 28


def describe_mean(ranking: Ranking) -> str:
    """Say which tasks the mean score has, unless it is a suite's overall score or a lone task's accuracy."""
    if ranking.suite_name or len(ranking.tasks) == 1:
        return ""
    tasks = ranking.mean_column.scores[0].tasks
    if len(tasks) <= MAX_NAMED_TASKS:
        scope = _join_task_names(tasks)
    else:
        questions = join_words(list(dict.fromkeys(task.question.name for task in tasks)))
        subsets = join_words(list(dict.fromkeys(task.subset_label for task in tasks)))
        scope = f"{len(tasks)} tasks, which ask {questions} of {subsets}"
    text = f"The score is that of {scope}. It cannot be compared with the overall score of {STANDARD_SUITE}."
    if excluded_tasks := [task for task in ranking.tasks if task not in tasks]:
        text += f" It leaves out {_join_task_names(excluded_tasks)}, which a rule answers in full."
    return text


def _join_task_names(tasks: Sequence[TaskScores]) -> str:
    return join_words([task.name.removeprefix("mph_") for task in tasks])


def create_verdict_table(ranking: Ranking) -> Table:
    """Return a table that is narrow enough for a terminal, and needs no glossary."""
    if len(ranking.labels) == 1:
        return _create_model_table(ranking, by_task=len(ranking.tasks) <= MAX_TASK_ROWS)
    by_task = len(ranking.tasks) <= MAX_TASK_COLUMNS
    columns = ranking.task_columns if by_task else ranking.question_columns
    if len(ranking.tasks) == 1:
        columns = []
    full_table = _create_ranking_table(ranking, columns)
    header = [*full_table.header[:3], *(column.heading if by_task else column.key for column in columns)]
    rows = [
        [cell.value if isinstance(cell, IntervalCell) else cell for cell in row] for row in full_table.rows
    ]
    legend = " ".join(
        f"{column.key}: {describe_question(column.question)}" for column in ranking.question_columns
    )
    unit = f"After “{ranking.mean_column.heading}”, percent" if columns else "Percent"
    note = f"{unit} right. {legend} A rank such as 1–2 gives the places that these items leave open."
    return Table(header, rows, note=note)


def create_model_section(ranking: Ranking) -> Section:
    """`ranking` has a single model."""
    tables = [_create_model_table(ranking, by_task=True)]
    if len(ranking.question_columns) < len(ranking.tasks):
        tables.insert(0, _create_model_table(ranking, by_task=False))
    tables[0] = replace(tables[0], chart=create_question_chart(ranking))
    text = "Accuracy on each question, as the mean over its tasks, and then on each task."
    return Section(_get_title(ranking), text + _describe_metrics(ranking), tables, is_summary=True)


def create_ranking_sections(ranking: Ranking, all_tasks_ranking: Ranking) -> Iterator[Section]:
    """`all_tasks_ranking` has the same models, and may have more tasks than those that decide the ranks."""
    text = "A question's accuracy is the mean over its tasks. All models answered the same items."
    columns = ranking.question_columns if len(ranking.tasks) > 1 else []
    charts = [create_mean_chart(ranking.mean_column, ranking.labels), create_question_chart(ranking)]
    yield Section(
        _get_title(ranking),
        f"{text}{_describe_metrics(all_tasks_ranking)} {describe_mean(ranking)}".rstrip(),
        [_create_ranking_table(ranking, columns)],
        charts,
        is_summary=True,
    )
    yield _create_pairs_section(ranking)
    if len(all_tasks_ranking.tasks) > 1:
        reordered = Ranking({label: all_tasks_ranking.tasks_by_model[label] for label in ranking.labels})
        table = _create_ranking_table(ranking, reordered.task_columns, with_cell_ranks=True)
        yield Section(
            "Models by tasks", "Each task's accuracy, and the model's rank on that task alone.", [table]
        )


def create_unranked_section(tasks_by_model: Mapping[str, list[TaskScores]]) -> Section:
    rows = [
        [
            label,
            task.name,
            f"{len(task.item_ids):,}",
            format_percent_interval(AggregateScore([task]).score),
            format_percent(task.chance.mean()),
        ]
        for label, tasks in tasks_by_model.items()
        for task in tasks
    ]
    text = (
        "These models lack some of the others' items. To rank one on the tasks that it has, give fewer runs."
    )
    return Section("Not ranked", text, [Table(["Model", "Task", "Items", "Accuracy", "Chance"], rows)])


def _get_title(ranking: Ranking) -> str:
    return ranking.suite_name or "Summary"


def _describe_metrics(ranking: Ranking) -> str:
    names = dict.fromkeys(task.primary_metric.name for task in ranking.tasks if task.primary_metric != ACC)
    return "".join(f" Where a task has {name}, that is the accuracy that counts here." for name in names)


def _create_model_table(ranking: Ranking, *, by_task: bool) -> Table:
    """Return a row for each task, or else for each question."""
    rows = []
    for column in ranking.task_columns if by_task else ranking.question_columns:
        (aggregate,) = column.scores
        names = [describe_question(column.question)]
        if by_task:
            names.append(_link_task(column.heading.removeprefix(f"{column.question.name}_"), column))
        rows.append(
            [
                *names,
                f"{aggregate.item_count:,}",
                format_percent_interval(aggregate.score),
                format_percent(aggregate.chance),
                format_percent(aggregate.rule_score.value),
            ]
        )
    name_header = ["Question", "Chats"] if by_task else ["Question"]
    return Table([*name_header, "Items", "% right", "Chance", "Best rule"], rows)


def _create_ranking_table(
    ranking: Ranking, columns: Sequence[ScoreColumn], *, with_cell_ranks: bool = False
) -> Table:
    """Return a row for each model and baseline, with the mean score and then `columns`."""

    def format_cell(column: ScoreColumn, model_index: int) -> str:
        remark = f"rank {format_rank_range(column.ranks[model_index])}" if with_cell_ranks else ""
        return format_percent_interval(column.scores[model_index].score, remark=remark)

    mean_column = ranking.mean_column
    rows = [
        [
            format_rank_range(mean_column.ranks[index]),
            label,
            format_percent_interval(mean_column.scores[index].score),
            *(format_cell(column, index) for column in columns),
        ]
        for index, label in enumerate(ranking.labels)
    ]
    baselines = [column.scores[0] for column in (mean_column, *columns)]
    rows.append(
        [MISSING, RULE_LABEL, *(format_percent_interval(aggregate.rule_score) for aggregate in baselines)]
    )
    rows.append([MISSING, CHANCE_LABEL, *(format_percent(aggregate.chance) for aggregate in baselines)])
    headings = (_link_task(column.heading, column) for column in columns)
    return Table(["Rank", "Model", mean_column.heading, *headings], rows)


def _link_task(text: str, column: ScoreColumn) -> str:
    task = column.scores[0].single_task
    return LinkCell(text, task.comparison_key) if task and task.name == column.key else text


def _create_pairs_section(ranking: Ranking) -> Section:
    rows = [
        [
            difference.first_label,
            difference.second_label,
            format_percent_interval(difference.score, signed=True),
            difference.better_label or "cannot tell",
            format_number_interval(difference.information, BITS_DECIMALS, signed=True)
            if difference.information
            else MISSING,
        ]
        for difference in ranking.list_differences()
    ]
    header = ["First", "Second", ranking.mean_column.heading, "Better", "information"]
    return Section(
        "Every pair",
        "The first model's score minus the second's, paired by item. The intervals are not corrected for the "
        "number of pairs.",
        [Table(header, rows)],
        is_collapsed=len(rows) > MAX_EXPANDED_PAIRS,
        is_summary=True,
    )
