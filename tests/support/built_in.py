"""Shortcuts to the built-in subsets and tasks."""

from mph_tasks.analysis.evaluation import create_evaluations
from mph_tasks.core.rows import deserialize_row
from mph_tasks.corpora import subset_data
from mph_tasks.registry import TaskRegistry
from mph_tasks.report.multi_model import create_comparison_report
from mph_tasks.results.task_index import TaskIndex

REGISTRY = TaskRegistry()
TASK_INDEX = TaskIndex(REGISTRY)
SUBSETS = REGISTRY.subsets
TASKS = REGISTRY.tasks
STANDARD_TASKS = [task for task in TASKS.values() if "mph_standard" in task.tags]
UBUNTU = [name for name, subset in SUBSETS.items() if subset.corpus == "ubuntu"]
SYNTH = [name for name, subset in SUBSETS.items() if subset.corpus == "synth"]
STRETCH_SUBSETS = [name for name, subset in SUBSETS.items() if subset.has_stretches]


def load_subset_rows(subset_name):
    return subset_data.load_rows(SUBSETS[subset_name])


def load_conversations(subset_name):
    return list(map(deserialize_row, load_subset_rows(subset_name)))


def load_task_items(task):
    return list(subset_data.load_items(task))


def compare_models(*evaluations):
    return create_comparison_report(evaluations)


def merge_model_runs(*runs):
    """Return the evaluation of one model's `runs`."""
    (evaluation,) = create_evaluations(runs, TASK_INDEX)
    return evaluation
