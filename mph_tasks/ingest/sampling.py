"""Samples evenly spaced stretches from the parts of an export in which a group is talking."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mph_tasks.core.conversation import EVERYONE
from mph_tasks.core.stretch import THREAD_START, Stretch
from mph_tasks.errors import MphError
from mph_tasks.ingest.export import Export, Post, PostFlag
from mph_tasks.ingest.stretches import (
    TRAILING_TURNS,
    LabelledMessage,
    StretchConfig,
    create_stretch,
    resolve_link_addressees,
    select_evenly,
)

MIN_SPEAKERS = 3
THREAD_LOOKBACK = 200  # messages before a stretch, through which its threads are traced
KANA = re.compile("[\u3040-\u30ff]")


class StretchStart(NamedTuple):
    """The position in an export of a stretch's first asked turn."""

    conversation_index: int
    post_index: int


def sample_stretches(
    export: Export, name: str, max_count: int, config: StretchConfig, member: str = ""
) -> Iterator[Stretch]:
    """Yield up to `max_count` stretches, whose ids start with `name`. `member` is the assistant's id."""
    starts = find_stretch_starts(export, config)
    for number, index in enumerate(select_evenly(max_count, len(starts))):
        yield create_stretch_at(export, starts[index], config, f"{name}-{number:04}", member)


def find_stretch_starts(export: Export, config: StretchConfig) -> list[StretchStart]:
    """Return the start of each stretch that has at least MIN_SPEAKERS speakers."""
    starts = []
    for conversation_index, posts in enumerate(export.conversations):
        for index in range(config.get_first_asked_index(len(posts)), len(posts), config.asked_turns):
            stretch_posts = posts[max(index - config.context_turns, 0) : index + config.asked_turns]
            if len({post.speaker for post in stretch_posts}) >= MIN_SPEAKERS:
                starts.append(StretchStart(conversation_index, index))
    return starts


def create_stretch_at(
    export: Export, start: StretchStart, config: StretchConfig, name: str, member: str = ""
) -> Stretch:
    offset = max(start.post_index - config.context_turns - THREAD_LOOKBACK, 0)
    end = start.post_index + config.asked_turns + TRAILING_TURNS
    messages = label_posts(export, start.conversation_index, slice(offset, end))
    span = config.compute_span([message.text for message in messages], start.post_index - offset)
    source = str(start.conversation_index)
    return create_stretch(name, source, messages, span, export.participants.mask_text, member)


def distribute_quiet_weight(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Set `quiet_weight`: the messages of the quiet stretches, divided by the number of other stretches.

    A quiet stretch has no message for the assistant. It gives `speak` no item, but counts towards its rates.
    """
    quiet_message_count = active_stretch_count = 0
    for stretch in stretches:
        indices = [index for index in stretch.asked if stretch.turns[index].speaker != stretch.member]
        if any(stretch.labels[index].addressee == stretch.member for index in indices):
            active_stretch_count += 1
        else:
            quiet_message_count += len(indices)
    weight = round(quiet_message_count / max(active_stretch_count, 1), 6)
    return [replace(stretch, quiet_weight=weight) if stretch.member else stretch for stretch in stretches]


def is_japanese(stretches: Sequence[Stretch]) -> bool:
    """Return whether more than half of the turns contain kana."""
    texts = [turn.text for stretch in stretches for turn in stretch.turns]
    return 2 * sum(bool(KANA.search(text)) for text in texts) > len(texts)


def find_assistant_id(export: Export, assistant: str, *, must_speak: bool) -> str:
    speaker_ids = {post.speaker for posts in export.conversations for post in posts}
    ids = export.participants.find_ids([assistant])
    if must_speak or ids & speaker_ids:
        ids &= speaker_ids
    if len(ids) != 1:
        raise MphError(
            f"--assistant must name one speaker of the export, but {assistant!r} names {len(ids)}."
        )
    return ids.pop()


def label_posts(export: Export, conversation_index: int, post_range: slice) -> list[LabelledMessage]:
    """Return the posts in `post_range`. A parent is an index into the result, or None if it is outside."""
    posts = export.conversations[conversation_index][post_range]
    parent_distances = export.parent_distances[conversation_index][post_range]
    post_flags = export.flags[conversation_index][post_range]
    messages = []
    answered_indices: set[int | None] = set()
    for index, (post, distance, flags) in enumerate(zip(posts, parent_distances, post_flags, strict=True)):
        parent = index - distance if 0 < distance <= index else None
        is_first_reply = parent is not None and parent not in answered_indices
        answered_indices.add(parent)
        messages.append(_label_post(post, parent, flags, is_first_reply))
    return resolve_link_addressees(messages)


def _label_post(post: Post, parent: int | None, flags: int, is_first_reply: bool) -> LabelledMessage:
    speaker, addressee, text = post
    is_from_link = bool(flags & PostFlag.FROM_LINK)
    if flags & PostFlag.THREAD_START:
        parent = THREAD_START
    if flags & PostFlag.TO_ALL:
        return LabelledMessage(speaker, text, labelled_addressee=EVERYONE, parent_index=parent)
    if flags & PostFlag.FROM_LABEL:
        return LabelledMessage(speaker, text, labelled_addressee=addressee or None, parent_index=parent)
    if flags & PostFlag.IN_THREAD and not is_first_reply:
        typed_addressee = "" if is_from_link else addressee
        return LabelledMessage(speaker, text, typed_addressee, parent_index=parent, replies_to_parent=False)
    return LabelledMessage(speaker, text, addressee, parent_index=parent, is_from_link=is_from_link)
