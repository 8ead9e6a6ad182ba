"""Adapts any of our tasks to lm-eval's `Task` interface."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

import numpy as np
from lm_eval.api.task import Task as HarnessTask
from lm_eval.config.task import TaskConfig
from lm_eval.filters import build_filter_ensemble

import mph_tasks
from mph_tasks.core.answer_columns import (
    Columns,
    compute_answer_columns,
    compute_item_columns,
    get_chance_levels,
)
from mph_tasks.core.corpus import Subset
from mph_tasks.core.question import SKIP_REASONS, Item, Question
from mph_tasks.core.records import ItemMetadata, Responses
from mph_tasks.core.rows import Row
from mph_tasks.corpora import subset_data
from mph_tasks.errors import MphError, wrap_errors
from mph_tasks.harness.metric_rows import (
    UNASKED_ROW,
    Aggregator,
    ItemValue,
    ItemValuesByKey,
    MetricRow,
    iter_metric_rows,
)
from mph_tasks.harness.request import REQUEST_TYPE, RequestInstance, patch_lm_class
from mph_tasks.models.declarations import GENERAL_STRATEGY
from mph_tasks.models.generation.budget import Budget
from mph_tasks.models.generation.options import GenerationOptions
from mph_tasks.protocols import ItemRequest, Response
from mph_tasks.registry import TaskRegistry, compute_prompt_hash
from mph_tasks.suites import get_suite_name
from mph_tasks.task import GENERATIVE, Task
from mph_tasks.utils.hashing import compute_digest

if TYPE_CHECKING:
    from mph_tasks.core.task_scores import TaskScores

SUPPORTED_CONFIG_KEYS = {"task", "class", "data", "metadata", "task_alias", "num_fewshot"}

# This must happen on import. For `--tasks FILE.yaml` without our import hook, lm-eval imports this module,
# creates the model, and only then creates the task. An unpatched model would lose its arguments in silence.
patch_lm_class()


class ChoiceTask(HarnessTask):
    """A text prediction task counts as a choice with one candidate.

    Stored task files name this class, so its name and its module must not change.
    """

    OUTPUT_TYPE = REQUEST_TYPE  # lm-eval pads each rank's requests by this name

    def __init__(
        self, config: dict[str, Any], task: Task | None = None, budget: Budget | None = None
    ) -> None:
        self.task = task or _resolve_task(config)
        self.VERSION = self.task.version
        self._budget = budget
        rows_by_item = subset_data.load_items(self.task)
        if not rows_by_item:
            raise MphError(f"{self.task.name} has no item: no conversation of the subset suits its question.")
        self._items_by_id = {item.id: item for item in rows_by_item}
        self._docs = [_create_doc(item, row) for item, row in rows_by_item.items()]
        self._answer_metric_rows = list(iter_metric_rows(self.task))
        self._instances_by_item_id: dict[str, list[RequestInstance]] = {}
        self._item_values: ItemValuesByKey | None = None
        self._instances: list[RequestInstance] = []
        self._filters = [build_filter_ensemble("none", [("take_first", None)])]
        self._config = TaskConfig(
            task=self.task.name,
            task_alias=config.get("task_alias"),
            output_type=REQUEST_TYPE,
            num_fewshot=config.get("num_fewshot"),
            metric_list=[{"metric": row.name} for row in self._list_metric_rows()],  # for Weights & Biases
            # Not `config["metadata"]`: lm-eval fills that with model arguments and local paths.
            metadata=_create_task_metadata(self.task),
        )
        self._config.generation_kwargs = {}

    @override
    def get_config(self, key: str) -> Any:
        """lm-eval passes --gen_kwargs only to a task whose output type here is "generate_until"."""
        if key == "output_type" and self.task.protocol == GENERATIVE:
            return "generate_until"
        return super().get_config(key)

    @override
    def build_all_requests(
        self,
        *,
        limit: int | None = None,
        samples: list[int] | None = None,
        rank: int = 0,
        world_size: int = 1,
        system_instruction: str | None = None,
        apply_chat_template: bool = False,
        **_: Any,  # includes --cache_requests, which would return stale prompts
    ) -> None:
        # Not at module level: lm-eval's evaluator may be importing this module, and the groups need pandas.
        from mph_tasks.harness.suite_groups import install_suite_groups

        install_suite_groups()
        name = self.task.name
        if self.config.num_fewshot and not self.task.supports_few_shot:
            raise MphError(f"{name} is zero-shot: run it without --num_fewshot.")
        self.task = replace(self.task, shots=self.config.num_fewshot or 0)
        self.config.metadata |= self.task.spec_fields
        if samples:
            samples[:] = sorted(set(samples))  # lm-eval labels the samples as if this list were sorted

        # The metric rows depend on the items of all ranks, so that all ranks emit the same keys.
        selected_items = tuple(
            self._items_by_id[doc["id"]] for _, doc in self.doc_iterator(limit=limit, samples=samples)
        )
        if len(selected_items) < world_size:
            raise MphError(f"{name} has fewer items ({len(selected_items)}) than processes ({world_size}).")
        # lm-eval assigns the items to the ranks round-robin, and gathers their values rank by rank.
        self._gathered_item_ids = [
            item.id for start in range(world_size) for item in selected_items[start::world_size]
        ]
        self._item_columns = _compute_item_columns(self.task.question, self.task.subset, selected_items)
        self._answer_metric_rows = list(iter_metric_rows(self.task, self._item_columns))

        few_shot_sampler = subset_data.create_few_shot_sampler(self.task)
        generation = GenerationOptions(self.config.generation_kwargs, self._budget)
        self._item_values = None
        self._instances_by_item_id = {}
        for doc_id, doc in self.doc_iterator(rank=rank, limit=limit, samples=samples, world_size=world_size):
            item = self._items_by_id[doc["id"]]
            few_shot = few_shot_sampler.sample_context(item.conversation)
            requests = (
                ItemRequest(
                    self.task, item, rotation, apply_chat_template, system_instruction, few_shot, generation
                )
                for rotation in range(self.task.count_name_rotations(item))
            )
            self._instances_by_item_id[item.id] = [
                _create_instance(request, doc, doc_id) for request in requests
            ]
        self._instances = [
            instance for instances in self._instances_by_item_id.values() for instance in instances
        ]

    @override
    def process_results(self, doc: Row, results: list[Any]) -> dict[str, ItemValue]:
        """Ignore `results`: the values of all items are computed together, on the first call."""
        if self._item_values is None:
            self._item_values = self._compute_item_values()
        return {key: values.get(doc["id"]) for key, values in self._item_values.items()}

    @property
    def suite(self) -> str:
        return get_suite_name(self.task.spec_fields, self.config.metadata["data_hash"])

    def collect_scores(self, raw_metrics: Mapping[tuple[str, str], list[ItemValue]]) -> TaskScores:
        """`raw_metrics` has the results of `process_results` from all ranks, by metric and filter."""
        from mph_tasks.core.task_scores import TaskScores

        question = self.task.question
        metric = question.select_primary_metric({name for name, _ in raw_metrics})
        values = dict(zip(self._gathered_item_ids, raw_metrics[metric.name, "none"], strict=True))
        correct = np.array([values[item_id] for item_id in self._item_columns["item"]], float)
        is_asked = ~np.isnan(correct)
        columns = {name: column[is_asked] for name, column in self._item_columns.items()}
        return TaskScores(
            name=self.task.name,
            question=question,
            subset_label=self.task.subset.name,
            primary_metric=metric,
            counts_in_mean=question.counts_in_mean(self.task.subset),
            item_ids=columns["item"],
            sources=columns["source"],
            correct=correct[is_asked],
            rule_correct=columns["rule"],
            chance=get_chance_levels(columns),
        )

    def iter_samples(self) -> Iterator[dict[str, Any]]:
        """Yield what a run file needs of this process's samples. lm-eval's own would hold every prompt."""
        for item_id, instances in self._instances_by_item_id.items():
            entries = [response.entries for response in self._list_responses(item_id)]
            yield {"doc": instances[0].doc, "filtered_resps": entries}

    @override
    def dump_config(self) -> dict[str, Any]:
        """After the evaluation, the metadata also records the model and the settings that were applied."""
        config = super().dump_config()
        if not self._instances or not self._instances[-1].result:
            return config
        request = self._instances[-1].request
        backend = self._instances[-1].result.backend
        strategies = (instance.result.response.strategy for instance in self._instances if instance.result)
        config["metadata"] |= backend.identity.run_metadata | {
            "scorer": next((name for name in strategies if name != GENERAL_STRATEGY), GENERAL_STRATEGY),
            "chat": request.use_chat_template or not backend.gives_scores,
            "instruction": compute_digest(request.instruction) if request.instruction else None,
            "settings": backend.list_settings(),
        }
        if bot_prompt := self.task.bot_prompt:
            config["metadata"] |= {"prompt": bot_prompt.file_name, "prompt_digest": bot_prompt.hash}
        return config

    @override
    def aggregation(self) -> dict[str, Aggregator]:
        return {
            key: aggregator for row in self._list_metric_rows() for key, aggregator in row.aggregators.items()
        }

    @override
    def higher_is_better(self) -> dict[str, bool]:
        return {row.name: row.metric.higher_is_better for row in self._list_metric_rows()}

    @override
    def override_metric(self, metric_name: str) -> None:
        raise MphError(f"{self.task.name} does not support --predict_only. Use --log_samples instead.")

    @override
    def doc_to_text(self, doc: Row) -> str:
        return self.task.render_prompt(self._items_by_id[doc["id"]]).text

    @override
    def doc_to_target(self, doc: Row) -> int:
        return self._items_by_id[doc["id"]].gold

    @override
    def test_docs(self) -> list[Row]:
        return self._docs

    @override
    def has_test_docs(self) -> bool:
        return True

    @override
    def has_training_docs(self) -> bool:
        return False

    @override
    def has_validation_docs(self) -> bool:
        return False

    @override
    def construct_requests(self, doc: Row, ctx: str, **_: Any) -> None:
        raise NotImplementedError("build_all_requests creates the requests")

    def _compute_item_values(self) -> ItemValuesByKey:
        responses = {item_id: self._list_responses(item_id) for item_id in self._instances_by_item_id}
        skip_reasons = {item_id: responses[item_id][0].entries[0].get("unasked") for item_id in responses}
        if all(skip_reasons.values()):
            causes = " or ".join(SKIP_REASONS[str(reason)] for reason in dict.fromkeys(skip_reasons.values()))
            raise MphError(f"{self.task.name} has nothing to count: each selected item is {causes}.")

        entries = {item_id: [response.entries for response in responses[item_id]] for item_id in responses}
        with wrap_errors(f"The protocol {self.task.protocol} gave responses that cannot be used"):
            answer_columns = compute_answer_columns(
                self._item_columns, Responses.from_logged(entries), self.task.form.rotates_names
            )
        is_trimmed = [
            any(response.is_trimmed for response in responses[item_id]) for item_id in answer_columns["item"]
        ]
        answer_columns["trimmed"] = np.array(is_trimmed, float)

        item_values: ItemValuesByKey = {}
        for row in self._answer_metric_rows:
            item_values |= row.compute_item_values(answer_columns)
        if self._can_skip_items():
            is_skipped = [bool(skip_reasons.get(item_id)) for item_id in self._item_columns["item"]]
            item_values |= UNASKED_ROW.compute_item_values(
                self._item_columns | {"unasked": np.array(is_skipped, float)}
            )
        return item_values

    def _list_metric_rows(self) -> list[MetricRow]:
        if self._can_skip_items():
            return [*self._answer_metric_rows, UNASKED_ROW]
        return self._answer_metric_rows

    def _can_skip_items(self) -> bool:
        """This does not depend on a process's items, so that all processes emit the same keys."""
        if not self.task.subset.allows_truncation:
            return True
        result = self._instances[-1].result if self._instances else None
        return bool(result and result.backend.identity.training_fingerprints)

    def _list_responses(self, item_id: str) -> list[Response]:
        """Return a response for each name rotation."""
        instances = self._instances_by_item_id[item_id]
        return [instance.result.response for instance in instances if instance.result]


def _resolve_task(config: dict[str, Any]) -> Task:
    if unsupported_keys := sorted(config.keys() - SUPPORTED_CONFIG_KEYS):
        raise MphError(
            f"{config['task']} cannot take {' or '.join(unsupported_keys)} from a group or a task file: its "
            "prompt and metrics are fixed. It takes task_alias. To add an instruction, use "
            "--system_instruction."
        )
    dataset_sources = []
    if config.get("data"):  # relative to the task file, so that the dataset's directory can move
        dataset_sources.append(str(Path(config["metadata"]["config_source"]).parent / config["data"]))
    return TaskRegistry(dataset_sources).get_task(config["task"])


def _create_task_metadata(task: Task) -> dict[str, Any]:
    return {
        **task.spec_fields,
        "corpus": task.subset.corpus,
        "rule": task.question.get_rules(task.subset).strongest,
        "version": task.version,
        "package_version": mph_tasks.__version__,
        "data_hash": subset_data.load_subset_data(task.subset).data_hash,
        "prompt_hash": compute_prompt_hash(task),
    }


def _create_doc(item: Item, row: Row) -> Row:
    """Return `row` with the id of `item`. If the row has another id, that moves to the key "row"."""
    return row if item.id == row["id"] else row | {"id": item.id, "row": row["id"]}


def _create_instance(request: ItemRequest, doc: Row, doc_id: int) -> RequestInstance:
    metadata = (request.task.name, doc_id, 1)  # 1 is the number of repeats
    return RequestInstance(
        REQUEST_TYPE, doc, arguments=(), idx=request.rotation, metadata=metadata, request=request
    )


@lru_cache(maxsize=16)
def _compute_item_columns(question: Question, subset: Subset, items: tuple[Item, ...]) -> Columns:
    """Cached, because the tasks of a subset share the result."""
    return compute_item_columns(ItemMetadata.from_items(question, items, subset))
