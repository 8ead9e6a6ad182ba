"""Sorts a table's messages chronologically."""

import math
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, starmap
from operator import gt, lt

from mph_tasks.ingest.readers.records import RawMessage
from mph_tasks.ingest.readers.tabular.times import TimeColumn

RowIndices = list[int]  # of one conversation's messages


def sort_messages(
    messages: list[RawMessage], time_column: TimeColumn, find_descending_column: Callable[[], str | None]
) -> Iterator[RawMessage]:
    """Yield each conversation's messages by time. Raise `ValueError` if the order is ambiguous.

    Rows with equal times follow the table's direction, except that a reply always follows its parent.
    """
    indices_by_conversation = defaultdict[tuple[str, ...], RowIndices](list)
    for index, message in enumerate(messages):
        indices_by_conversation[message.conversation].append(index)
    conversations = list(indices_by_conversation.values())
    interpretations = time_column.list_interpretations()
    orders = []
    for times in interpretations:
        trends = [_compute_time_trend(indices, times) for indices in conversations]
        if not any(trends):
            trends = [_compute_reply_trend(indices, messages) for indices in conversations]
        # With at most one distinct time per conversation, the times do not determine the direction.
        is_direction_unknown = not any(trends) and len(set(times)) <= len(conversations)
        if is_direction_unknown and (column_name := find_descending_column()):
            raise ValueError(
                f"the column {column_name} is in descending order, so the newest message may be first. Sort "
                f"by it with --column {shlex.quote(f'time={column_name}')}, "
                "or keep the row order with --column time="
            )
        table_trend = sum(trends)
        order = []
        for indices, trend in zip(conversations, trends, strict=True):
            is_descending = (trend or table_trend) < 0
            _check_wraparound(indices, times, time_column.max_backward_step, is_descending=is_descending)
            order.append(sorted(reversed(indices) if is_descending else indices, key=times.__getitem__))
        orders.append(order)
    if orders[0] != orders[-1]:
        raise ValueError("the dates sort differently with --day-first and with --month-first. Pass one")
    for indices in orders[0]:
        yield from [messages[index] for index in _order_parents_first(indices, messages, interpretations[-1])]


def _compute_time_trend(indices: RowIndices, times: Sequence[float]) -> int:
    """Return the number of increases between consecutive times, minus the number of decreases."""
    defined_times = [time for index in indices if (time := times[index]) > -math.inf]
    return sum(starmap(lt, pairwise(defined_times))) - sum(starmap(gt, pairwise(defined_times)))


def _compute_reply_trend(indices: RowIndices, messages: list[RawMessage]) -> int:
    """Return the number of replies that follow their parent, minus the number that precede it."""
    return sum(1 if parent < reply else -1 for reply, parent in _iter_reply_links(indices, messages))


def _iter_reply_links(indices: RowIndices, messages: list[RawMessage]) -> Iterator[tuple[int, int]]:
    """Yield the row indices of each reply and its parent."""
    index_by_id = {messages[index].id: index for index in reversed(indices)}
    for index in indices:
        if (parent_id := messages[index].reply_to) and (parent := index_by_id.get(parent_id, index)) != index:
            yield index, parent


def _check_wraparound(
    indices: RowIndices, times: Sequence[float], max_backward_step: float, *, is_descending: bool
) -> None:
    """Raise `ValueError` if a step between consecutive rows could be the start of a new day or year."""
    if max_backward_step == math.inf:
        return
    steps = (times[following] - times[previous] for previous, following in pairwise(indices))
    if any((abs(step) if is_descending else -step) > max_backward_step for step in steps):
        raise ValueError(
            "the times lack the date or the year, and jump backwards, so a new day cannot be distinguished "
            "from unsorted rows. Add the full dates, or keep the row order with --column time="
        )


def _order_parents_first(
    indices: RowIndices, messages: list[RawMessage], times: Sequence[float]
) -> RowIndices:
    """Move each reply that precedes its parent, and has the same time, to directly after the parent."""
    if len({times[index] for index in indices}) == len(indices):
        return indices
    parents = {
        reply: parent
        for reply, parent in _iter_reply_links(indices, messages)
        if times[reply] == times[parent]
    }
    ranks = {index: rank for rank, index in enumerate(indices)} if parents else {}
    if all(ranks[parent] < ranks[reply] for reply, parent in parents.items()):
        return indices
    ordered_indices: dict[int, None] = {}
    pending_replies: dict[int, RowIndices] = {}  # by parent
    for index in indices:
        if index in parents and parents[index] not in ordered_indices:
            pending_replies.setdefault(parents[index], []).append(index)
            continue
        stack = [index]
        while stack:
            current_index = stack.pop()
            ordered_indices[current_index] = None
            stack += reversed(pending_replies.pop(current_index, ()))
    has_cycle = bool(pending_replies)
    return indices if has_cycle else list(ordered_indices)
