"""Serializes one model's answers to one task for the viewer."""

from typing import Any

from mph_tasks.core.answer_columns import (
    NO_PICK,
    compute_answer_columns,
    compute_item_columns,
    find_unique_argmax,
    iter_probabilities,
)
from mph_tasks.core.metrics import Metric
from mph_tasks.core.question import SKIP_REASONS
from mph_tasks.core.records import ItemMetadata, Responses

type Answer = dict[str, Any]
PROBABILITY_DECIMALS = 3
STATUS_NOTES = {"unparsed": "no single answer", "cut_off": "cut off"}  # any other status is its own note


def serialize_answers(responses: Responses, metadata: ItemMetadata, metric: Metric) -> dict[str, Answer]:
    """Return each item's answer by its id. One that is graded has `pick`, which is None if it made none."""
    if responses.picks is not None:
        answers = _serialize_generated_answers(responses)
    elif metadata.rule is None:
        columns = compute_answer_columns(compute_item_columns(metadata), responses)
        answers = [{"note": f"{value:.3f} bits per byte"} for value in columns["bits"] / columns["bytes"]]
    else:
        answers = _serialize_scored_answers(responses, metadata, metric)
    skipped_answers = {
        item_id: {"note": f"not asked: {SKIP_REASONS.get(reason, reason)}"}
        for item_id, reason in responses.unasked.items()
    }
    return dict(zip(responses.ids, answers, strict=True)) | skipped_answers


def _serialize_scored_answers(responses: Responses, metadata: ItemMetadata, metric: Metric) -> list[Answer]:
    answers: dict[int, Answer] = {}
    for rows, probabilities in iter_probabilities(compute_item_columns(metadata), responses, metric):
        picks = find_unique_argmax(probabilities).tolist()
        rounded_probabilities = probabilities.round(PROBABILITY_DECIMALS).tolist()
        for row, pick, values in zip(rows, picks, rounded_probabilities, strict=True):
            answers[row] = {"pick": pick, "probabilities": values}
            if pick == NO_PICK:
                answers[row] |= {"pick": None, "note": "a tie"}
    return [answers[row] for row in range(len(answers))]


def _serialize_generated_answers(responses: Responses) -> list[Answer]:
    answers = []
    for item_id, pick, status in zip(
        responses.ids, responses.picks or (), responses.statuses or (), strict=True
    ):
        answer: Answer = {"pick": pick}
        if pick is None:
            answer["note"] = STATUS_NOTES.get(status, status)
        if texts := responses.reply_texts.get(item_id):
            answer["replies"] = texts
        answers.append(answer)
    return answers
