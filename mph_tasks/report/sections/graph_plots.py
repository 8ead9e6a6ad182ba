"""Plots the accuracy of three or more models by the paper's measures of the interaction graph."""

from collections.abc import Iterator, Mapping

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import extract_arrays, take_rows
from mph_tasks.analysis.ranking import Ranking
from mph_tasks.core.answer_columns import Columns
from mph_tasks.core.measures import PAPER_MEASURES
from mph_tasks.report.charts import MAX_CHARTED_MODELS
from mph_tasks.report.document import Section
from mph_tasks.report.sections.strata import StratifiedTask, create_stratum_section

PLOTTED_COLUMNS = ("correct", "rule", "chance", "cluster", *(measure.column for measure in PAPER_MEASURES))


def create_sections(ranking: Ranking, models: Mapping[str, Evaluation]) -> Iterator[Section]:
    plotted_tasks = {task.comparison_key: task for task in ranking.tasks if task.question.is_plotted_by_graph}
    series_by_key: dict[str, dict[str, Columns]] = {key: {} for key in plotted_tasks}
    rule_names = {}
    for label in ranking.labels[:MAX_CHARTED_MODELS]:
        answers = models[label].choice_answers
        arrays = extract_arrays(answers.filter(PLOTTED_COLUMNS))
        for key, indices in answers.groupby("comparison_key", observed=True).indices.items():
            if task := plotted_tasks.get(key):
                if len(indices) > len(task.item_ids):
                    indices = indices[answers["item"].iloc[indices].isin(task.item_ids)]
                series_by_key[key][label] = take_rows(arrays, indices)
                rule_names[key] = answers["rule_name"].iloc[indices[0]]
    tasks = [
        StratifiedTask(plotted_tasks[key].name.removeprefix("mph_"), series, None, key, rule_names[key])
        for key, series in series_by_key.items()
    ]
    text = "Accuracy by {}."
    if len(ranking.labels) > MAX_CHARTED_MODELS:
        text += f" Only the best {MAX_CHARTED_MODELS} models are shown."
    return (create_stratum_section(measure, tasks, text=text) for measure in PAPER_MEASURES)
