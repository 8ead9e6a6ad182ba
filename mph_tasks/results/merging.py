"""Merges the runs of each model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from mph_tasks.errors import MphError
from mph_tasks.results.conflicts import group_consistent_runs
from mph_tasks.results.ordering import get_sort_key
from mph_tasks.results.schema import ModelInfo, Run, TaskResult, TaskSpec
from mph_tasks.results.task_index import TaskIndex, find_built_in_subset

CONFLICT_NOTICE = "Another run of this model, with the same settings, gave other answers to the same items."


@dataclass(frozen=True)
class MergedRun:
    """One model's preferred result for each task and each version of its data."""

    model: ModelInfo
    results: list[TaskResult]  # sorted by `get_sort_key`
    notices: list[str] = field(default_factory=list)

    @property
    def user_subsets(self) -> frozenset[str]:
        """The names of the subsets whose data is not that of a built-in subset."""
        return frozenset(record.subset for _, record, _ in self.results if not find_built_in_subset(record))


def merge_runs(runs: Iterable[Run], task_index: TaskIndex) -> Iterator[MergedRun]:
    """Yield one merged run for each model, or several if its runs conflict."""
    runs_by_model = defaultdict(list)
    for run in runs:
        runs_by_model[run.model.identity].append(run)
    for model_runs in runs_by_model.values():
        groups = group_consistent_runs(model_runs)
        for group in groups:
            merged_run = _merge_consistent_runs(group, task_index)
            if len(groups) > 1:
                model = merged_run.model.model_copy(update={"run_id": group[0].compute_id()})
                merged_run = replace(merged_run, model=model, notices=[CONFLICT_NOTICE])
            yield merged_run


def select_current_data[T: MergedRun](merged_run: T, task_index: TaskIndex) -> T:
    """Drop the results on outdated data of each subset that also has results on its current data."""
    results = merged_run.results
    notices = list(merged_run.notices)
    for subset, hashes in group_data_hashes(merged_run.results).items():
        current_hash = task_index.get_data_hash(subset)
        if current_hash in hashes and len(hashes) > 1:
            results = [
                result
                for result in results
                if result.record.subset != subset or result.record.data_hash == current_hash
            ]
            notices.append(f"Left out: the results on {subset} that are not of its current data.")
        elif len(hashes) > 1:
            notices.append(
                f"{subset} was run on {len(hashes)} versions of its data, as after a rebuild or a "
                "notes-only copy. They are shown apart; with --data, only that dataset's is shown."
            )
        elif current_hash and current_hash not in hashes:
            notices.append(f"The results on {subset} are not of its current data.")
    return replace(merged_run, results=results, notices=notices)


def group_data_hashes(results: Iterable[TaskResult]) -> dict[str, set[str]]:
    """Return the data hashes in `results`, by subset."""
    hashes = defaultdict(set)
    for result in results:
        hashes[result.record.subset].add(result.record.data_hash)
    return hashes


def _merge_consistent_runs(runs: list[Run], task_index: TaskIndex) -> MergedRun:
    model = max((run.model for run in runs), key=lambda model: model.revision is not None)
    duplicates: dict[tuple[TaskSpec, str], list[TaskResult]] = defaultdict(list)
    for run in runs:
        for result in run.results:
            duplicates[result.record.spec, result.record.data_hash].append(result)
    selected = [_select_result(model, results, task_index) for results in duplicates.values()]
    return MergedRun(model, sorted(selected, key=lambda result: get_sort_key(result.record)))


def _select_result(model: ModelInfo, results: list[TaskResult], task_index: TaskIndex) -> TaskResult:
    """Prefer the newest version, then the current prompts, then the most complete, and then the last."""

    def compute_priority(result: TaskResult) -> tuple[float, ...]:
        record = result.record
        return (
            record.version,
            task_index.is_current(record),
            record.count,
            record.scores is not None,
            -record.get_total("trimmed"),
            bool(result.metadata and result.metadata.sources),
        )

    if len(results) == 1:
        return results[0]
    best = max(reversed(results), key=compute_priority)
    tied_results = (result for result in results if compute_priority(result) == compute_priority(best))
    if any(result.record.task_version != best.record.task_version for result in tied_results):
        raise MphError(f"{model.name} ran {best.name} with two different prompts. Give only one of the runs.")
    return best
