"""Logistic regression over named features. `scripts/train_masking.py` writes the weights."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

WEIGHTS_DIRECTORY = Path(__file__).with_name("weights")
BIAS = "bias"
SHARED = "*"  # the group of every input


class ModelInput(NamedTuple):
    """Each feature has one weight in SHARED, and one in each of `groups`."""

    groups: tuple[str, ...]
    features: Iterable[str]  # distinct


def compute_logit(model_name: str, model_input: ModelInput) -> float:
    """Return the log-odds of the positive class. A feature that the model does not list has weight 0."""
    weights = _sum_weights(model_name, model_input.groups)
    return weights.get(BIAS, 0.0) + sum(map(weights.get, model_input.features, repeat(0.0)))


@cache
def _sum_weights(model_name: str, groups: tuple[str, ...]) -> dict[str, float]:
    weights = defaultdict[str, float](float)
    for line in (WEIGHTS_DIRECTORY / f"{model_name}.tsv").read_text(encoding="utf-8").splitlines():
        group, feature, weight = line.split("\t")
        if group == SHARED or group in groups:
            weights[feature] += float(weight)
    return dict(weights)
