"""Every task that can be run: each question, about each subset, in each form, by each protocol."""

import difflib
import fnmatch
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mph_tasks.core.corpus import Subset
from mph_tasks.corpora import get_built_in_subsets, load_dataset_subsets
from mph_tasks.corpora.subset_data import load_rows, load_subset_data
from mph_tasks.errors import MphError
from mph_tasks.prompts.schemes import list_scheme_names
from mph_tasks.protocols import load_protocols
from mph_tasks.questions import load_questions
from mph_tasks.questions.speaking_up import QUESTION as SPEAKING_UP
from mph_tasks.task import GENERATIVE, LIKELIHOOD, Task, iter_likelihood_tasks, list_generative_variants

if TYPE_CHECKING:
    import datasets

    from mph_tasks.prompts.bot_prompt import BotPrompt


class TaskRegistry:
    """The subsets and tasks of the built-in corpora, and of the datasets in `dataset_sources`.

    A source is a directory, or OWNER/NAME@REVISION on the Hub. Its subsets shadow built-in ones by name.
    """

    def __init__(self, dataset_sources: Iterable[str] = ()) -> None:
        dataset_subsets: dict[str, Subset] = {}
        for source in dataset_sources:
            for subset in load_dataset_subsets(source):
                existing = dataset_subsets.setdefault(subset.name, subset)
                if existing != subset:
                    raise MphError(
                        f"The datasets {existing.directory} and {subset.directory} both hold {subset.name}. "
                        "Use only one of them."
                    )
        self.subsets = get_built_in_subsets() | dataset_subsets

    @classmethod
    def from_environment(cls, dataset_sources: Iterable[str] | None = None) -> TaskRegistry:
        """Return a registry with the datasets that MPH_DATA lists, and those in `dataset_sources`."""
        environment_sources = filter(None, os.environ.get("MPH_DATA", "").split(os.pathsep))
        return cls([*environment_sources, *(dataset_sources or ())])

    @cached_property
    def tasks(self) -> dict[str, Task]:
        likelihood_tasks = list(
            iter_likelihood_tasks(load_questions().values(), list(self.subsets.values()), list_scheme_names())
        )
        return {
            variant.name: variant
            for protocol in load_protocols().values()
            for task in likelihood_tasks
            for variant in protocol.list_variants(task)
        }

    def get_subset(self, name: str) -> Subset:
        if name not in self.subsets:
            raise MphError(f"There is no subset {name!r}. The subsets are {', '.join(self.subsets)}.")
        return self.subsets[name]

    def get_task(self, name: str) -> Task:
        if name not in self.tasks:
            similar_names = difflib.get_close_matches(name, self.tasks, cutoff=0)
            raise MphError(f"There is no task {name!r}. The nearest names are {', '.join(similar_names)}.")
        return self.tasks[name]

    def select_tasks(self, patterns: Sequence[str]) -> list[Task]:
        """Return the distinct tasks that match `patterns`, each of which is a name, a tag or a wildcard."""
        if not patterns:
            raise MphError("--tasks names no task. Try mph_standard or mph_synth.")
        selected_tasks: list[Task] = []
        for pattern in patterns:
            matches = [
                task
                for name, task in self.tasks.items()
                if pattern in task.tags or fnmatch.fnmatchcase(name, pattern)
            ]
            selected_tasks += matches or [self.get_task(pattern)]  # which raises for an unknown name
        return list(dict.fromkeys(selected_tasks))


def parse_task_selection(selection: str, dataset_sources: Iterable[str] | None = None) -> list[Task]:
    """Return the tasks that `selection`, the value of --tasks, lists. A dataset selects its default tasks."""
    patterns: list[str] = []
    sources = list(dataset_sources or ())
    for entry in filter(None, map(str.strip, selection.split(","))):
        if "/" in entry or (Path(entry).is_dir() and not entry.startswith("mph_")):
            sources.append(entry)
            dataset_tag = load_dataset_subsets(entry)[0].tags[0]
            patterns.append(dataset_tag)
        else:
            patterns += entry.split()
    return TaskRegistry.from_environment(sources).select_tasks(patterns)


def to_generative_tasks(tasks: Iterable[Task]) -> list[Task]:
    """Replace each likelihood task by its generative variant, for a backend without log-probabilities."""
    converted_tasks = []
    for task in tasks:
        if task.protocol != LIKELIHOOD:
            converted_tasks.append(task)
        elif variants := list_generative_variants(task):
            converted_tasks.append(variants[0])
        else:
            raise MphError(f"{task.name} needs log-probabilities, which a chat endpoint does not give.")
    return list(dict.fromkeys(converted_tasks))


def apply_bot_prompt(tasks: Iterable[Task], bot_prompt: BotPrompt) -> list[Task]:
    """Return the generative form of each task of `speak` among `tasks`, with the user's own prompt."""
    speak_tasks = [
        replace(task, protocol=GENERATIVE, history="", bot_prompt=bot_prompt)
        for task in tasks
        if task.question.name == SPEAKING_UP.name
    ]
    if not speak_tasks:
        raise MphError(
            "--prompt applies to the question speak, and no such task is selected. Try mph_speak_channels."
        )
    return list(dict.fromkeys(speak_tasks))


def compute_prompt_hash(task: Task) -> str:
    """Return the hash of the task's template, joined to that of any notes that `data_hash` does not pin."""
    scheme = task.form.note_scheme
    if scheme and not task.subset.data_hash:
        return f"{task.template_hash}_{load_subset_data(task.subset).notes_hashes[scheme]}"
    return task.template_hash


def load(subset: str, data: str | os.PathLike[str] | None = None) -> datasets.Dataset:
    """Return the rows of `subset` in a fixed shuffled order. `data` is its dataset's directory or Hub id."""
    import datasets

    registry = TaskRegistry([os.fspath(data)]) if data else TaskRegistry.from_environment()
    return datasets.Dataset.from_list(load_rows(registry.get_subset(subset)))
