"""Joins the models' answers to the items' chats, and renders the viewer's page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.question_lookup import get_primary_metric
from mph_tasks.core.question import Item
from mph_tasks.corpora.subset_data import is_available_locally, load_items
from mph_tasks.prompts.chat_prompt import list_option_labels
from mph_tasks.results.model_labels import create_model_labels
from mph_tasks.results.schema import TaskRecord, TaskResult
from mph_tasks.results.task_index import TaskIndex
from mph_tasks.task import Task
from mph_tasks.utils.generated_files import HTML_MARKER
from mph_tasks.utils.page_templates import render_page
from mph_tasks.viewer.answers import serialize_answers
from mph_tasks.viewer.items import TurnTable, serialize_items, uses_speaker_tags


@dataclass(frozen=True)
class ViewerPage:
    html: str
    task_ids: dict[str, str]  # the name of each task in the page's links, by its comparison key
    warnings: list[str]  # on the tasks that it lacks


@dataclass(frozen=True)
class _TaskResults:
    task: Task
    results_by_model: dict[int, TaskResult]
    item_ids: set[str]  # to show

    @property
    def first_result(self) -> TaskResult:
        return next(iter(self.results_by_model.values()))

    @property
    def item_set_key(self) -> tuple[object, ...]:
        """Equal for tasks that have the same items, with the same names."""
        return self.first_result.record.metadata_key, uses_speaker_tags(self.task)


def create_viewer_page(
    evaluations: Sequence[Evaluation],
    task_index: TaskIndex,
    *,
    allow_download: bool,
    title: str = "Answers",
    labels: Sequence[str] = (),
    item_ids: Mapping[str, Set[str]] | None = None,
) -> ViewerPage:
    """Show every task whose chats are available. The page's `task_ids` are empty if none is.

    `labels` replace the models' own. If `item_ids` is given, by comparison key, only those items are shown.
    """
    tasks, warnings = _select_tasks(evaluations, task_index, allow_download, item_ids)
    items_by_set = _load_item_sets(tasks)
    turn_table = TurnTable()
    item_sets = {}
    task_ids: dict[str, str] = {}
    serialized_tasks = []
    for task_results in tasks:
        name, record, _ = task_results.first_result
        key = task_results.item_set_key
        if key not in item_sets:
            item_sets[key] = serialize_items(task_results.task, items_by_set[key], turn_table)
        # Results of one name can differ in their few-shot examples, or in the version of their prompt.
        task_id = f"{name}-{record.comparison_key[:6]}" if name in task_ids.values() else name
        task_ids[record.comparison_key] = task_id
        serialized_tasks.append(
            {"id": task_id, "itemSet": list(item_sets).index(key)}
            | _serialize_task(task_results, items_by_set[key], len(evaluations))
        )
    content = {
        "models": labels or create_model_labels([evaluation.model for evaluation in evaluations]),
        "turns": turn_table.list_turns(),
        "itemSets": list(item_sets.values()),
        "tasks": serialized_tasks,
    }
    html = render_page(
        "viewer.html", title=title, content=content, warnings=warnings, marker=Markup(HTML_MARKER)
    )
    return ViewerPage(html, task_ids, warnings)


def _select_tasks(
    evaluations: Sequence[Evaluation],
    task_index: TaskIndex,
    allow_download: bool,
    item_ids: Mapping[str, Set[str]] | None,
) -> tuple[list[_TaskResults], list[str]]:
    """Return the tasks that can be shown, and a warning for each reason why others cannot."""
    tasks: dict[str, _TaskResults] = {}
    names_by_reason: dict[str, dict[str, None]] = defaultdict(dict)
    for model_index, evaluation in enumerate(evaluations):
        for result in evaluation.results:
            key = result.record.comparison_key
            if item_ids is not None and key not in item_ids:
                continue
            task = task_index.find_task(result.record)
            if reason := _find_omission_reason(result.record, task, task_index, allow_download):
                names_by_reason[reason][result.name] = None
            elif task and (scores := result.record.scores):
                task_results = tasks.setdefault(key, _TaskResults(task, {}, set()))
                task_results.results_by_model[model_index] = result
                task_results.item_ids.update(item_ids[key] if item_ids else [*scores.ids, *scores.unasked])
    warnings = []
    for reason, (first_name, *other_names) in names_by_reason.items():
        others = f" and {len(other_names)} more" if other_names else ""
        warnings.append(f"Not shown: {first_name}{others}. {reason}")
    return list(tasks.values()), warnings


def _find_omission_reason(
    record: TaskRecord, task: Task | None, task_index: TaskIndex, allow_download: bool
) -> str:
    if not record.scores:
        return "The run has only totals. Run lm_eval with --log_samples, or use mph run."
    if not task:
        return "A run file holds no chats. Name their dataset with --data, and any plugin in MPH_PLUGINS."
    if not allow_download and not is_available_locally(task.subset):
        return "The chats are not cached, and may need a download. `mph view` gets them."
    if task_index.get_data_hash(record.subset) != record.data_hash:
        return "The run is of another version of the chats. Name that version's dataset with --data."
    if not {item.id for item in load_items(task)} >= set(record.scores.ids):
        return "The run has items that this release does not ask."
    return ""


def _load_item_sets(tasks: Sequence[_TaskResults]) -> dict[tuple[object, ...], list[Item]]:
    """Return the items to show, by `item_set_key`, in the dataset's order."""
    item_ids: dict[tuple[object, ...], set[str]] = defaultdict(set)
    for task_results in tasks:
        item_ids[task_results.item_set_key] |= task_results.item_ids
    tasks_by_key = {task_results.item_set_key: task_results.task for task_results in tasks}
    return {
        key: [item for item in load_items(task) if item.id in item_ids[key]]
        for key, task in tasks_by_key.items()
    }


def _serialize_task(task_results: _TaskResults, items: Sequence[Item], model_count: int) -> dict[str, Any]:
    """`answers` is by model and item. It is null for a model that lacks the task, or the item."""
    task = task_results.task
    answers: list[list[Any] | None] = [None] * model_count
    metric = get_primary_metric(task_results.first_result.record)
    for model_index, (_, record, metadata) in task_results.results_by_model.items():
        if record.scores and metadata:
            answers_by_id = serialize_answers(record.scores, metadata, metric)
            answers[model_index] = [
                answers_by_id.get(item.id) if item.id in task_results.item_ids else None for item in items
            ]
    return {
        "metric": metric.name,
        "input": task.form.combination if uses_speaker_tags(task) else None,
        "optionLabels": [list_option_labels(task.question, item) for item in items]
        if task.is_generative
        else None,
        "answers": answers,
    }
