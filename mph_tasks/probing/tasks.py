"""Probe tasks, and the sampling of their examples."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mph_tasks.core.question import Item
from mph_tasks.errors import MphError
from mph_tasks.task import Task
from mph_tasks.utils.rng import StableRandom

FOLD_COUNT = 5
# Predefined splits, by their SentEval names, with their relative sizes in a sample.
SPLIT_WEIGHTS = {"tr": 3, "va": 1, "te": 1}
MIN_EXAMPLES_PER_CLASS = 2 * FOLD_COUNT  # sampled first, so that a rare class remains in the sample


class ProbeExample(NamedTuple):
    text: str
    label: str
    conversation: str
    word_span: tuple[int, int] | None = None  # offsets of the target word in `text`, in a word-level task
    split: str = ""  # a key of SPLIT_WEIGHTS, if the source has predefined splits
    item: Item | None = None  # if set, the model reads its prompt instead of the instruction and `text`


@dataclass(frozen=True)
class ProbeTask:
    name: str
    instruction: str  # `{word}` is replaced by the target word
    examples: list[ProbeExample]
    benchmark_task: Task | None = None  # renders the prompts of examples that have an `item`
    # If set, the classes are sampled equally within each stratum.
    get_stratum: Callable[[ProbeExample], Hashable] | None = None


def sample_examples(task: ProbeTask, limit: int, seed: int) -> list[ProbeExample]:
    """Return up to `limit` examples. Raise `MphError` if their classes are too few or too small to split."""
    rng = StableRandom(seed)
    examples = rng.sample(task.examples, len(task.examples))
    _validate_classes(examples, task.name)
    labels = sorted({example.label for example in examples})
    if task.get_stratum:
        sample = _sample_balanced(examples, labels, task.get_stratum, limit, rng)
    else:
        sample = _sample_unbalanced(examples, limit)
    is_limited_by_balancing = task.get_stratum is not None and len(sample) + len(labels) <= limit
    description = (
        f"{task.name}, balanced," if is_limited_by_balancing else f"{task.name}, at --limit {limit},"
    )
    if missing_labels := set(labels).difference(example.label for example in sample):
        raise MphError(f"{description} has no example of {min(missing_labels)!r}.")
    _validate_classes(sample, description)
    return sample


def has_predefined_splits(examples: Sequence[ProbeExample]) -> bool:
    return bool(examples and examples[0].split)


def find_rare_classes(examples: Sequence[ProbeExample]) -> dict[str, int]:
    """Map each label that occurs in too few conversations, or predefined splits, to their count."""
    if has_predefined_splits(examples):
        occurrences = {(example.label, example.split) for example in examples}
        min_count = len(SPLIT_WEIGHTS)
    else:
        occurrences = {(example.label, example.conversation) for example in examples}
        min_count = FOLD_COUNT
    counts = Counter(label for label, _ in occurrences)
    return {label: count for label, count in sorted(counts.items()) if count < min_count}


def _sample_balanced(
    examples: list[ProbeExample],
    labels: list[str],
    get_stratum: Callable[[ProbeExample], Hashable],
    limit: int,
    rng: StableRandom,
) -> list[ProbeExample]:
    """Sample groups that consist of one example of every class, all from the same stratum."""
    strata: dict[Hashable, dict[str, list[ProbeExample]]] = defaultdict(lambda: defaultdict(list))
    for example in examples:
        strata[get_stratum(example)][example.label].append(example)
    groups = [
        group
        for examples_by_label in strata.values()
        for group in zip(*(examples_by_label[label] for label in labels), strict=False)
    ]
    rng.shuffle(groups)
    return [example for group in groups[: limit // len(labels)] for example in group]


def _sample_unbalanced(examples: list[ProbeExample], limit: int) -> list[ProbeExample]:
    """Take the first `limit` of the shuffled `examples`, after moving a few of every class to the front."""
    counts: Counter[tuple[str, str]] = Counter()
    priorities = []
    for example in examples:
        priorities.append(min(counts[example.label, example.split], MIN_EXAMPLES_PER_CLASS))
        counts[example.label, example.split] += 1
    ordered = [examples[index] for index in sorted(range(len(examples)), key=priorities.__getitem__)]
    weights = SPLIT_WEIGHTS if has_predefined_splits(ordered) else {"": 1}
    sample = []
    for split, weight in weights.items():
        split_limit = limit * weight // sum(weights.values())
        sample += [example for example in ordered if example.split == split][:split_limit]
    return sample


def _validate_classes(examples: list[ProbeExample], description: str) -> None:
    labels = {example.label for example in examples}
    if len(labels) < 2:
        actual = f"only {labels.pop()!r}" if labels else "no example"
        raise MphError(f"{description} needs two classes, and has {actual}.")
    if rare_classes := find_rare_classes(examples):
        label, count = min(rare_classes.items())
        if has_predefined_splits(examples):
            coverage = f"{count} of the {len(SPLIT_WEIGHTS)} splits"
        else:
            coverage = f"{count} conversations or distinct texts, and needs {FOLD_COUNT}"
        raise MphError(f"{description} has a class too small to split: {label!r} is in {coverage}.")
