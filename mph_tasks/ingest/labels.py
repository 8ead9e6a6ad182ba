"""Cuts stretches around the messages that the user labelled: should the assistant have answered?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from mph_tasks.core.stretch import Stretch, UserLabels
from mph_tasks.errors import MphError
from mph_tasks.ingest.export import Export, PostFlag
from mph_tasks.ingest.sampling import label_posts
from mph_tasks.ingest.stretches import StretchConfig, StretchSpan, create_stretch

LABEL_FLAGS = PostFlag.SHOULD_ANSWER | PostFlag.SHOULD_NOT_ANSWER


def add_labelled_stretches(
    stretches: Sequence[Stretch], export: Export, name: str, config: StretchConfig, member: str
) -> list[Stretch]:
    """Return `stretches` without any label, and then stretches that have each label once.

    The new ones have no asked turn, so only `speak` has items in them, and it has none in the others.
    Their texts keep each mention where it was typed, as a bot would get them.
    """
    majority_fraction = _compute_majority_fraction(export)
    typed_texts = export.typed_texts or {}
    result = [
        replace(stretch, user_labels=UserLabels((None,) * len(stretch.turns), majority_fraction))
        for stretch in stretches
    ]
    for number, (conversation_index, span) in enumerate(_iter_spans(export, config)):
        messages = [
            message._replace(text=typed_texts.get((conversation_index, index), message.text))
            for index, message in enumerate(
                label_posts(export, conversation_index, slice(span.start, span.asked_end)), span.start
            )
        ]
        stretch = create_stretch(
            f"{name}-labelled-{number:04}",
            str(conversation_index),
            messages,
            StretchSpan(0, len(messages), len(messages)),
            partial(export.participants.mask_text, keep_at_signs=True),
            member,
        )
        flags = export.flags[conversation_index][span.asked_start : span.asked_end]
        by_turn = (*[None] * (span.asked_start - span.start), *map(_get_label, flags))
        result.append(replace(stretch, user_labels=UserLabels(by_turn, majority_fraction)))
    return result


def count_labels(export: Export) -> Counter[bool | None]:
    counts = Counter[bool | None]()
    for flags, count in Counter(chain.from_iterable(export.flags)).items():
        counts[_get_label(flags)] += count
    return counts


def _get_label(flags: int) -> bool | None:
    return bool(flags & PostFlag.SHOULD_ANSWER) if flags & LABEL_FLAGS else None


def _compute_majority_fraction(export: Export) -> float:
    """Raise `MphError` unless both labels occur."""
    counts = count_labels(export)
    yes_count = counts[True]
    no_count = counts[False]
    if not yes_count and not no_count:
        raise MphError(
            "--column label= found no label on a message that the assistant could answer. It applies only to "
            "tables, such as CSV files."
        )
    if not yes_count or not no_count:
        raise MphError(
            f"All {yes_count + no_count:,} labels are {'yes' if yes_count else 'no'}, and both are needed. "
            f"An empty cell counts as unlabelled: if it means {'no' if yes_count else 'yes'}, fill it in."
        )
    return round(max(yes_count, no_count) / (yes_count + no_count), 6)


def _iter_spans(export: Export, config: StretchConfig) -> Iterator[tuple[int, StretchSpan]]:
    """Yield conversations' indices, with spans whose asked ranges start and end at a labelled message."""
    for conversation_index, (posts, flags) in enumerate(zip(export.conversations, export.flags, strict=True)):
        texts = [post.text for post in posts]
        span = None
        for index in (index for index, post_flags in enumerate(flags) if post_flags & LABEL_FLAGS):
            if span and index < span.asked_end:
                continue
            span = config.compute_span(texts, index)
            last_index = max(later for later in range(index, span.asked_end) if flags[later] & LABEL_FLAGS)
            yield conversation_index, span._replace(asked_end=last_index + 1)
