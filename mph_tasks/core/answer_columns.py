"""Answers: one row for each item that a model was asked. Every metric aggregates these columns.

| Column | Meaning |
| --- | --- |
| `item`, `source`, `cluster` | the item's id; the source of its conversation, as a name and as an integer |
| `stretch` | the id of its stretch, or else its own |
| `candidates`, `gold`, `chance` | the candidate count, the correct one's index, and a guess's accuracy |
| `measure: NAME`, `rule: NAME` | each of the item's measures, and whether each rule is correct |
| `pick`, `status`, `correct` | the model's choice, or NO_PICK; "answered", or why it made none; 1 or 0 |
| `rule`, `lift` | whether the question's rule is correct, and `correct` minus that |
| `correct_by_sum` | with scores: correct without length normalization |
| `gold_prob` | with scores: the normalized probability of the gold |
| `correct_possible`, `chance_possible` | with decoys: `correct` and `chance` among the other candidates |
| `correct_by_pmi` | with a prior: correct by log-probability minus the prior |
| `information` | with scores: log2 of the gold's probability over chance, after subtracting any prior |
| `unparsed` | without scores: the reply gave no single answer, whatever its status |
| `tokens_in`, `tokens_out`, `seconds` | a generated reply's usage; NaN if the server does not report it |
| `messages`, `joined` | the prompt's message count, and whether consecutive messages were merged |
| `followed_up` | the first reply was unparsed, so the option alone was requested |
| `repeat_count`, `changed` | if an item was asked several times: how often, and whether any pick differs |
| `disagreement` | the fraction of the pairs of those requests whose picks differ |
| `is_yes`, `is_no`, `weight` | for a binary question: the correct answer, and the item's sampling weight |
| `false_yes`, `false_no`, `log_odds` | the two error types; with scores, the log-odds of yes |
| `picks`, `same_person` | with rotated names: the pick under each rotation, and whether they agree |
| `nats`, `bits`, `tokens`, `bytes` | for a text to predict, instead of a pick: its loss and its length |
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from mph_tasks.core.measures import MEASURE_PREFIX
from mph_tasks.core.metrics import ACC, ACC_PMI, ACC_POSSIBLE, ACC_SUM, Metric
from mph_tasks.core.question import YES
from mph_tasks.core.records import ItemMetadata, Responses

Columns = dict[str, np.ndarray]
RULE_PREFIX = "rule: "
NO_PICK = -1
MIN_SOURCES = 10  # fewer clusters cannot estimate the variance between them


class Scores(NamedTuple):
    """The scores of items of one shape. The axes are item, name rotation and candidate."""

    logprobs: np.ndarray
    tokens: np.ndarray
    priors: np.ndarray | None


def compute_item_columns(metadata: ItemMetadata) -> Columns:
    """Return the columns that do not depend on a model."""
    sources = _get_cluster_names(metadata)
    columns = {
        "item": np.array(metadata.ids, object),
        "source": np.array(sources, object),
        "cluster": np.unique(sources, return_inverse=True)[1],
        "stretch": np.array(metadata.stretches or metadata.ids, object),
        "candidates": np.array(metadata.candidates),
        "gold": np.array(metadata.gold),
        "chance": np.array(metadata.chance),
    }
    if metadata.is_yes_or_no:
        is_yes = (columns["gold"] == YES).astype(float)
        columns |= {"is_yes": is_yes, "is_no": 1 - is_yes, "weight": np.array(metadata.weights)}
    if metadata.decoys:
        decoy_counts = [len(set(indices)) for indices in metadata.decoys]
        columns["decoys"] = np.fromiter(metadata.decoys, object, len(metadata.decoys))
        columns["chance_possible"] = 1 / (columns["candidates"] - decoy_counts)
    columns |= {MEASURE_PREFIX + name: np.array(values, float) for name, values in metadata.measures.items()}
    columns |= {
        RULE_PREFIX + name: np.array(is_correct, float) for name, is_correct in metadata.rules.items()
    }
    if metadata.rule is None:
        return columns | {"bytes": np.array(metadata.sizes, float)}
    return columns | {"rule": columns[RULE_PREFIX + metadata.rule]}


def get_chance_levels(columns: Columns) -> np.ndarray:
    """Return each item's chance level for verdicts and ranks: that of a guess which avoids any decoys."""
    return columns.get("chance_possible", columns["chance"])


def _get_cluster_names(metadata: ItemMetadata) -> list[str]:
    """Return each item's cluster for standard errors: its source, or its stretch if sources are too few."""
    if metadata.sources and len(set(metadata.sources)) >= MIN_SOURCES:
        return metadata.sources
    return metadata.stretches or metadata.ids


def compute_answer_columns(
    item_columns: Columns, responses: Responses, rotates_names: bool = False
) -> Columns:
    """Return all columns for the items in `responses`.

    `item_columns` comes from `compute_item_columns`, and may include other items.
    """
    columns = _select_answered_items(item_columns, responses)
    if responses.picks is None:
        columns |= _compute_score_columns(columns, responses, rotates_names)
    else:
        columns |= _compute_pick_columns(columns, responses)
    if responses.sizes:
        columns["bytes"] = np.array(responses.sizes, float)
    if "rule" in columns:
        columns["correct"] = (columns["pick"] == columns["gold"]).astype(float)
        columns["lift"] = columns["correct"] - columns["rule"]
    if "is_yes" in columns:
        picked_yes = columns["pick"] == YES  # NO_PICK counts as no
        columns |= {"false_yes": columns["is_no"] * picked_yes, "false_no": columns["is_yes"] * ~picked_yes}
    return columns


def iter_probabilities(
    item_columns: Columns, responses: Responses, metric: Metric
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield rows of scored `responses`, with the probabilities by which `metric` picks a candidate."""
    columns = _select_answered_items(item_columns, responses)
    for rows, scores in _iter_score_batches(columns, responses):
        logits = _compute_logits(scores, metric, columns["decoys"][rows] if "decoys" in columns else ())
        yield rows, _average_rotations(_compute_softmax(logits))


def _select_answered_items(item_columns: Columns, responses: Responses) -> Columns:
    row_by_id = {item_id: row for row, item_id in enumerate(item_columns["item"].tolist())}
    rows = np.array([row_by_id[item_id] for item_id in responses.ids])
    return {name: column[rows] for name, column in item_columns.items()}


def _compute_pick_columns(item_columns: Columns, responses: Responses) -> Columns:
    picks = np.array([NO_PICK if pick is None else pick for pick in responses.picks or ()])
    candidate_counts = item_columns["candidates"]
    if (is_out_of_range := picks >= candidate_counts).any():
        row = int(is_out_of_range.argmax())
        raise ValueError(
            f"item {responses.ids[row]!r}: pick={picks[row]} is out of range for "
            f"{candidate_counts[row]} candidates"
        )
    columns = {
        "pick": picks,
        "status": np.array(responses.statuses, object),
        "unparsed": (picks == NO_PICK).astype(float),
    }
    if responses.repeat_picks:
        later_picks = [[NO_PICK if pick is None else pick for pick in row] for row in responses.repeat_picks]
        columns |= _compute_repeat_columns(np.column_stack([picks, later_picks]))
    if responses.usage:
        usage = responses.usage.model_dump(exclude_none=True)
        columns |= {key: np.array(values, float) for key, values in usage.items()}
    return columns


def _compute_repeat_columns(picks: np.ndarray) -> Columns:
    """The axes of `picks` are item and request."""
    item_count, repeat_count = picks.shape
    differing_pair_counts = (picks[:, :, None] != picks[:, None, :]).sum((1, 2))
    return {
        "repeat_count": np.full(item_count, float(repeat_count)),
        "disagreement": differing_pair_counts / (repeat_count * (repeat_count - 1)),
        "changed": (differing_pair_counts > 0).astype(float),
    }


def _compute_score_columns(item_columns: Columns, responses: Responses, rotates_names: bool) -> Columns:
    columns: Columns = {}
    for rows, scores in _iter_score_batches(item_columns, responses):
        gold = item_columns["gold"][rows]
        if "rule" in item_columns:
            batch_columns = _compute_choice_columns(scores, gold, rotates_names)
        else:
            batch_columns = _compute_text_columns(scores, gold)
        if "is_yes" in item_columns:
            batch_columns["log_odds"] = scores.logprobs[:, 0, YES] - scores.logprobs[:, 0, 1 - YES]
        if "decoys" in item_columns:
            logits = _compute_logits(scores, ACC_POSSIBLE, item_columns["decoys"][rows])
            batch_columns["correct_possible"] = _grade_logits(logits, gold)
        for name, values in batch_columns.items():
            columns.setdefault(name, np.empty(len(responses.ids), values.dtype))[rows] = values
    return columns


def _iter_score_batches(item_columns: Columns, responses: Responses) -> Iterator[tuple[list[int], Scores]]:
    """Yield the rows and the scores of the items that have the same score count and candidate count."""
    rows_by_shape = defaultdict(list)
    shapes = zip(map(len, responses.logprobs or ()), item_columns["candidates"].tolist(), strict=True)
    for row, shape in enumerate(shapes):
        rows_by_shape[shape].append(row)
    for (_, candidate_count), rows in rows_by_shape.items():
        yield rows, _stack_scores(responses, rows, candidate_count)


def _stack_scores(responses: Responses, rows: list[int], candidate_count: int) -> Scores:
    def stack_rows(values_by_item: Sequence[Sequence[float]] | None) -> np.ndarray:
        values = np.fromiter(chain.from_iterable((values_by_item or ())[row] for row in rows), float)
        return values.reshape(len(rows), -1, candidate_count)

    priors = stack_rows(responses.priors) if responses.priors else None
    return Scores(stack_rows(responses.logprobs), stack_rows(responses.tokens), priors)


def _compute_choice_columns(scores: Scores, gold: np.ndarray, rotates_names: bool) -> Columns:
    pmi = _compute_logits(scores, ACC_PMI)
    rotation_probabilities = _compute_softmax(_compute_logits(scores, ACC))
    probabilities = _average_rotations(rotation_probabilities)
    pick = find_unique_argmax(probabilities)
    columns = {
        "pick": pick,
        "status": np.array(["answered", "tie"], object)[(pick == NO_PICK).astype(int)],
        "correct_by_sum": _grade_logits(_compute_logits(scores, ACC_SUM), gold),
        "gold_prob": probabilities[np.arange(len(gold)), gold],
        "information": _compute_information(pmi / scores.tokens, gold),
    }
    if scores.priors is not None:
        columns["correct_by_pmi"] = _grade_logits(pmi, gold)
    if rotates_names:
        picks = find_unique_argmax(rotation_probabilities)
        columns["picks"] = np.fromiter(picks, object, len(picks))
        columns["same_person"] = ((picks == picks[:, :1]) & (picks != NO_PICK)).all(1).astype(float)
    return columns


def _compute_text_columns(scores: Scores, gold: np.ndarray) -> Columns:
    gold_index = (np.arange(len(gold)), 0, gold)
    nats = -scores.logprobs[gold_index]
    return {"nats": nats, "bits": nats / math.log(2), "tokens": scores.tokens[gold_index]}


def _compute_logits(scores: Scores, metric: Metric, decoys: np.ndarray | tuple[()] = ()) -> np.ndarray:
    """Return the scores by which the accuracy `metric` ranks the candidates."""
    if metric == ACC_SUM:
        return scores.logprobs
    if metric == ACC_PMI:
        return scores.logprobs if scores.priors is None else scores.logprobs - scores.priors
    logits = scores.logprobs / scores.tokens  # their softmax is proportional to 1 / CPPL
    if metric == ACC_POSSIBLE:
        item_indices = np.repeat(np.arange(len(decoys)), list(map(len, decoys)))
        logits[item_indices, :, list(chain.from_iterable(decoys))] = -np.inf
    return logits


def _grade_logits(logits: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Return 1 for each item whose gold candidate alone has the highest mean probability, or else 0."""
    return (find_unique_argmax(_average_rotations(_compute_softmax(logits))) == gold).astype(float)


def _compute_information(logits: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Return log2 of the gold's probability over chance. It stays in log space, to avoid underflow."""
    _, rotation_count, candidate_count = logits.shape
    gold_logprobs = logits[np.arange(len(gold)), :, gold] - np.logaddexp.reduce(logits, -1)
    return (np.logaddexp.reduce(gold_logprobs, -1) + math.log(candidate_count / rotation_count)) / math.log(2)


def _compute_softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _average_rotations(probabilities: np.ndarray) -> np.ndarray:
    """The values are sorted first, so that rounding cannot break a tie."""
    return probabilities[:, 0] if probabilities.shape[1] == 1 else np.sort(probabilities, axis=1).mean(1)


def find_unique_argmax(probabilities: np.ndarray) -> np.ndarray:
    """Return NO_PICK for a tie, so that a tie never counts as correct."""
    is_unique = (probabilities == probabilities.max(-1, keepdims=True)).sum(-1) == 1
    return np.where(is_unique, probabilities.argmax(-1), NO_PICK)
