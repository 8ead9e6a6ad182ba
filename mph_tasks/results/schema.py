"""The run file's schema. It has all that a report needs, and no chat text, access token or local path."""

import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from mph_tasks.core.records import (
    Count,
    Identifier,
    Index,
    ItemMetadata,
    Responses,
    SingleLineText,
    StrictRecord,
)
from mph_tasks.suites import get_suite_name
from mph_tasks.task import LIKELIHOOD, get_metadata_name
from mph_tasks.utils.files import write_text
from mph_tasks.utils.hashing import compute_digest

FORMAT = 6
type StandardError = Annotated[float, Field(ge=0)] | None


class ModelInfo(StrictRecord):
    name: SingleLineText = Field(alias="name")
    revision: SingleLineText | None = Field(alias="revision")
    # A hash, which distinguishes local models and adapters.
    weights: SingleLineText | None = Field(alias="weights")
    dtype: SingleLineText | None = Field(alias="dtype")
    backend: SingleLineText = Field(alias="backend")
    chat: bool = Field(alias="chat")  # whether the chat template was applied
    instruction: Identifier | None = Field(alias="instruction")  # a hash of --system_instruction
    # The base model and the data of `mph tune`
    tuned: SingleLineText | None = Field(alias="tuned", default=None)
    address: SingleLineText | None = Field(alias="address", default=None)  # a server's, without credentials
    # `name=value`, as they were applied
    settings: tuple[SingleLineText, ...] = Field(alias="settings", default=())
    # The name of the file of `mph run --prompt`, and a hash of its content.
    prompt: SingleLineText | None = Field(alias="prompt", default=None)
    prompt_digest: Identifier | None = Field(alias="prompt_digest", default=None)
    # Set only by merging, to distinguish runs that agree in all other fields but not in their answers.
    run_id: Identifier | None = Field(alias="run_id", default=None)

    @property
    def identity(self) -> str:
        """Runs with the same one are merged. `weights` replaces `revision`, which is unknown offline."""
        excluded_keys = {"tuned", "revision"} if self.weights else {"tuned"}
        content = self.model_dump()
        excluded_keys |= {
            key for key in ("address", "settings", "prompt", "prompt_digest", "run_id") if not content[key]
        }
        return compute_digest({key: value for key, value in content.items() if key not in excluded_keys})

    @property
    def details(self) -> str:
        """Its prompt, address, settings and run id, as text."""
        parts = [
            self.prompt,
            self.address and f"at {self.address}",
            *self.settings,
            self.run_id and f"run {self.run_id}",
        ]
        return ", ".join(filter(None, parts))

    @property
    def slug(self) -> str:
        """The prefix of the names of its files."""
        prompt_stem = Path(self.prompt or "").stem
        name = re.sub(r"[^A-Za-z0-9.]+", "-", f"{self.name} {prompt_stem}").strip("-.")[:80]
        return f"{name}-{self.identity[:6]}".lstrip("-")


class TaskSpec(NamedTuple):
    """Identifies a task independently of its name. The fields are those of `TaskRecord`."""

    kind: str
    subset: str
    combination: str
    scheme: str
    renamed: bool
    protocol: str
    decoys: bool
    shots: int


class TaskVersion(NamedTuple):
    """Identifies the data and the prompts that a task had."""

    version: int
    data_hash: str
    prompt_hash: str


class TaskRecord(StrictRecord):
    """One model's stored result on one task."""

    kind: Identifier = Field(alias="kind")  # the question's name
    subset: Identifier = Field(alias="subset")
    corpus: Identifier = Field(alias="corpus")
    combination: Identifier = Field(alias="combination")
    scheme: Identifier = Field(alias="scheme")
    renamed: bool = Field(alias="renamed")
    protocol: Identifier = Field(alias="protocol", default=LIKELIHOOD)
    decoys: bool = Field(alias="decoys", default=False)  # whether some candidates can never be correct
    shots: Index = Field(alias="shots", default=0)
    version: Index = Field(alias="version")
    package_version: SingleLineText = Field(alias="package_version")
    data_hash: Identifier = Field(alias="data_hash")
    prompt_hash: Identifier = Field(alias="prompt_hash")
    scorer: Identifier = Field(alias="scorer")
    subset_size: Count = Field(alias="subset_size")
    count: Count = Field(alias="count")  # of the items that were run
    totals: dict[SingleLineText, tuple[float, StandardError]] = Field(alias="totals")  # lm-eval's, by metric
    scores: Responses | None = Field(alias="scores")  # None for lm-eval output without --log_samples

    @model_validator(mode="after")
    def _validate_totals(self) -> Self:
        required_metrics = (
            {"trimmed", "acc"} if self.is_choice else {"trimmed", "perplexity", "bits_per_byte"}
        )
        if missing_metrics := required_metrics - self.totals.keys():
            raise ValueError(f"totals lacks {' and '.join(sorted(missing_metrics))}")
        for metric in sorted(required_metrics & {"acc", "trimmed"}):
            if not 0 <= self.get_total(metric) <= 1:
                raise ValueError(f"{metric}={self.get_total(metric)} is not between 0 and 1")
        if self.scores and self.scores.picks is not None and self.protocol == LIKELIHOOD:
            raise ValueError("a task with protocol=likelihood must have logprobs, not picks")
        if self.scores and len(self.scores.ids) + len(self.scores.unasked) != self.count:
            raise ValueError(f"scores must have count={self.count} distinct items")
        return self

    def get_total(self, metric: str) -> float:
        return self.totals[metric][0]

    @property
    def is_choice(self) -> bool:
        return "acc" in self.totals

    @property
    def is_partial(self) -> bool:
        return self.count != self.subset_size

    @property
    def spec(self) -> TaskSpec:
        return TaskSpec(*(getattr(self, field) for field in TaskSpec._fields))

    @property
    def suite(self) -> str:
        """The suite that its task belongs to, or an empty string."""
        return get_suite_name(self.spec._asdict(), self.data_hash)

    @property
    def task_version(self) -> TaskVersion:
        return TaskVersion(self.version, self.data_hash, self.prompt_hash)

    @property
    def comparison_key(self) -> str:
        """Two records with the same key can be compared item by item."""
        return compute_digest([self.spec, self.task_version])

    @property
    def metadata_key(self) -> str:
        """The key of its items' metadata in `Run.facts`."""
        return get_metadata_key(get_metadata_name(self.kind, self.decoys), self.subset, self.data_hash)


class TaskResult(NamedTuple):
    """A task's record, with the item metadata of the same run. Metadata is never taken from another run."""

    name: str
    record: TaskRecord
    metadata: ItemMetadata | None  # None if the record has no scores


class Run(StrictRecord):
    format: Literal[6] = Field(alias="format")
    model: ModelInfo = Field(alias="model")
    tasks: dict[Identifier, TaskRecord] = Field(alias="tasks", min_length=1)
    facts: dict[Identifier, ItemMetadata] = Field(alias="facts")

    @model_validator(mode="after")
    def _validate_tasks(self) -> Self:
        candidate_counts_by_key = {
            key: dict(zip(metadata.ids, metadata.candidates, strict=True))
            for key, metadata in self.facts.items()
        }
        for name, record in self.tasks.items():
            if not record.scores:
                continue
            candidate_counts = candidate_counts_by_key.get(record.metadata_key, {})
            if not candidate_counts.keys() >= {*record.scores.ids, *record.scores.unasked}:
                raise ValueError(f"{name} has items that are not in facts[{record.metadata_key!r}]")
            scored_counts = [candidate_counts[item_id] for item_id in record.scores.ids]
            _validate_scores(name, record, record.scores, self.facts[record.metadata_key], scored_counts)
        return self

    @property
    def results(self) -> list[TaskResult]:
        return [
            TaskResult(name, record, self.facts[record.metadata_key] if record.scores else None)
            for name, record in self.tasks.items()
        ]

    def serialize(self) -> str:
        return self.model_dump_json(exclude_defaults=True) + "\n"

    def compute_id(self) -> str:
        """Return the hash that ends its file's name."""
        return compute_digest(self.serialize())[:8]

    def compute_file_name(self) -> str:
        """Return a name that depends on its content, so that it never replaces another run."""
        return f"{self.model.slug}-{self.compute_id()}.json"

    def save(self, directory: Path) -> Path:
        path = directory / self.compute_file_name()
        write_text(path, self.serialize())
        return path


def get_metadata_key(metadata_name: str, subset: str, data_hash: str) -> str:
    return f"{metadata_name}_{subset}_{data_hash}"


def _validate_scores(
    name: str, record: TaskRecord, scores: Responses, metadata: ItemMetadata, candidate_counts: list[int]
) -> None:
    """`candidate_counts` has one value for each of `scores.ids`."""
    if record.is_choice != (metadata.rule is not None) or (record.renamed and not metadata.picks_people):
        raise ValueError(f"{name} and its facts are of different types of question")
    if record.decoys != bool(metadata.decoys):
        raise ValueError(f"{name} has decoys={record.decoys}, unlike its facts")
    if scores.picks is not None:
        pairs = zip(scores.picks, candidate_counts, strict=True)
        is_in_range = all(pick is None or pick < count for pick, count in pairs)
        if record.renamed or not record.is_choice or not is_in_range:
            raise ValueError(f"{name} has a pick that is not a candidate")
        return
    expected_lengths = candidate_counts
    if record.renamed:  # an item is asked once for each candidate that is not a decoy
        decoy_count = 2 if record.decoys else 0
        expected_lengths = [count * max(count - decoy_count, 1) for count in candidate_counts]
    for column in (scores.logprobs, scores.tokens, scores.priors or scores.logprobs):
        if list(map(len, column or ())) != expected_lengths:
            raise ValueError(f"{name} has an item whose number of scores does not match its candidates")
