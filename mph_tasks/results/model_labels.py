"""Gives models distinct short labels, and groups the checkpoints of one model."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from mph_tasks.results.schema import ModelInfo

# Matches in the name or the revision of a checkpoint.
CHECKPOINT_STEP = re.compile(
    r"(?<![a-z])(?:checkpoint|ckpt|steps?|iter)[-_ ]?(\d{1,12})(?!\d)", re.IGNORECASE
)
type Qualifier = Callable[[ModelInfo], str]

# What can distinguish two models of one name, in the order in which it is tried.
QUALIFIERS: tuple[Qualifier, ...] = (
    lambda model: model.prompt or "",
    lambda model: f"version {model.prompt_digest[:6]}" if model.prompt_digest else "",
    lambda model: match[0] if (match := CHECKPOINT_STEP.search(model.revision or "")) else "",
    lambda model: model.dtype or "",
    lambda model: "chat template" if model.chat else "no chat template",
    lambda model: model.backend,
    lambda model: f"at {model.address}" if model.address else "",
    lambda model: f"revision {model.revision[:20]}" if model.revision and not model.weights else "",
    lambda model: f"system instruction {model.instruction[:6]}" if model.instruction else "",
)


def create_model_labels(models: Sequence[ModelInfo]) -> list[str]:
    """Return each model's name, with its owner and its settings only where they are needed to be distinct."""
    name_counts = Counter(name.rpartition("/")[2] for name in {model.name for model in models})
    labels = [
        short_name if name_counts[short_name := _strip_owner(model.name)] == 1 else model.name
        for model in models
    ]
    setting_names = sorted({setting.partition("=")[0] for model in models for setting in model.settings})
    setting_qualifiers: list[Qualifier] = [partial(_get_setting, name) for name in setting_names]
    for qualifier in (*QUALIFIERS, *setting_qualifiers, _get_hash):
        labels = _qualify_duplicates(labels, list(map(qualifier, models)))
    return [f"{label} (tuned)" if model.tuned else label for label, model in zip(labels, models, strict=True)]


def _qualify_duplicates(labels: list[str], qualifiers: list[str]) -> list[str]:
    """Append each of `qualifiers` to its label, if models with that label differ in it."""
    qualifiers_by_label = defaultdict(set)
    for label, qualifier in zip(labels, qualifiers, strict=True):
        qualifiers_by_label[label].add(qualifier)
    return [
        f"{label}, {qualifier}" if qualifier and len(qualifiers_by_label[label]) > 1 else label
        for label, qualifier in zip(labels, qualifiers, strict=True)
    ]


def _get_setting(name: str, model: ModelInfo) -> str:
    return next((setting for setting in model.settings if setting.partition("=")[0] == name), "")


def _get_hash(model: ModelInfo) -> str:
    """Return the qualifier of last resort: a hash from the name of the model's run file."""
    return f"run {model.run_id}" if model.run_id else model.identity[:6]


def _strip_owner(name: str) -> str:
    return name.rpartition("/")[2] if re.fullmatch(r"[\w.-]+/[\w.-]+", name) else name


def group_checkpoints(labels: Sequence[str]) -> dict[str, dict[int, str]]:
    """Return `labels` by model and ascending step, for each model that has several checkpoints among them."""
    checkpoints: dict[str, dict[int, str]] = defaultdict(dict)
    for label in labels:
        if match := CHECKPOINT_STEP.search(label):
            model_name = (label[: match.start()].rstrip(" ,-_") + label[match.end() :]).strip(" ,-_")
            checkpoints[model_name or "checkpoints"][int(match[1])] = label
    return {name: dict(sorted(by_step.items())) for name, by_step in checkpoints.items() if len(by_step) > 1}
