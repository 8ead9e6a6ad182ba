"""Maps stored results to the registry's tasks, and tells whether their data and prompts are current."""

from functools import cache

from mph_tasks.core.corpus import Subset
from mph_tasks.corpora import get_built_in_subsets
from mph_tasks.corpora.subset_data import load_subset_data
from mph_tasks.registry import TaskRegistry, compute_prompt_hash
from mph_tasks.results.schema import TaskRecord, TaskSpec, TaskVersion
from mph_tasks.task import Task

_get_prompt_hash = cache(compute_prompt_hash)


def find_built_in_subset(record: TaskRecord) -> Subset | None:
    """Return the pinned subset whose data `record` is of. A user's subset may have the same name."""
    subset = get_built_in_subsets().get(record.subset)
    return subset if subset and subset.data_hash == record.data_hash else None


class TaskIndex:
    def __init__(self, registry: TaskRegistry) -> None:
        self._subsets = registry.subsets
        # Reversed, so that the first of several tasks with the same spec is kept.
        self._tasks = {TaskSpec(**task.spec_fields): task for task in reversed(registry.tasks.values())}

    def find_task(self, record: TaskRecord) -> Task | None:
        return self._tasks.get(record.spec._replace(shots=0))

    def get_data_hash(self, subset_name: str) -> str | None:
        """Return None for a subset that is not in the registry."""
        if not (subset := self._subsets.get(subset_name)):
            return None
        if subset.data_hash and not subset.directory:
            return subset.data_hash
        return load_subset_data(subset).data_hash

    def is_current(self, record: TaskRecord) -> bool:
        if not (task := self.find_task(record)):
            return False
        data_hash = self.get_data_hash(record.subset) or ""
        return record.task_version == TaskVersion(task.version, data_hash, _get_prompt_hash(task))
