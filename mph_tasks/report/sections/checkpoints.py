"""The scores of a model's checkpoints, by training step."""

from mph_tasks.analysis.ranking import Ranking
from mph_tasks.report.charts import create_chart_table, create_checkpoint_chart
from mph_tasks.report.document import Section
from mph_tasks.results.model_labels import group_checkpoints


def create_section(ranking: Ranking) -> Section:
    checkpoints = group_checkpoints(ranking.labels)
    columns = [ranking.mean_column]
    if len(ranking.question_columns) > 1:
        columns += ranking.question_columns
    charts = [
        create_checkpoint_chart(column, ranking.labels, checkpoints) for column in columns if checkpoints
    ]
    return Section(
        "Checkpoints", "How the scores change with training.", list(map(create_chart_table, charts))
    )
