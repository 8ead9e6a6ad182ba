"""Selects a hard distractor for response selection: a later turn of the same chat that is no valid reply."""

from mph_tasks.core.conversation import EVERYONE, OUTSIDER
from mph_tasks.core.stretch import Stretch
from mph_tasks.utils.words import count_words

MIN_WORDS = 5  # a shorter message, such as "ok thanks", would fit anywhere
MAX_WORDS = 40
MIN_TURN_DISTANCE = 10  # where threads are not all labelled, the topic is assumed to have changed after this
MAX_LENGTH_RATIO = 1.6


def select_distractor(stretch: Stretch, true_index: int) -> int | None:
    """Return the index of a distractor for the turn at `true_index`, or None if there is none.

    It is the nearest in length among the longer or, at random, the shorter turns, so length is no cue.
    """
    if not _is_eligible(stretch, true_index):
        return None
    true_length = len(stretch.turns[true_index].text)
    length_ratios = {
        index: ratio
        for index in range(true_index + 1, len(stretch.turns))
        if 1 / MAX_LENGTH_RATIO <= (ratio := len(stretch.turns[index].text) / true_length) <= MAX_LENGTH_RATIO
        and _is_invalid_reply(stretch, true_index, index)
        and _is_eligible(stretch, index)
    }
    longer_indices = [index for index, ratio in length_ratios.items() if ratio > 1]
    shorter_indices = [index for index, ratio in length_ratios.items() if ratio < 1]
    if not longer_indices or not shorter_indices:
        return None
    nearest_longer = min(longer_indices, key=length_ratios.__getitem__)
    nearest_shorter = max(shorter_indices, key=length_ratios.__getitem__)
    return stretch.shuffle_indices((nearest_longer, nearest_shorter), f"false {true_index}")[0]


def _is_eligible(stretch: Stretch, index: int) -> bool:
    """The true response and the distractor pass the same test: neither mentions anyone, or repeats a turn."""
    text = stretch.turns[index].text
    lowercase_text = text.lower()
    return (
        MIN_WORDS <= count_words(text) <= MAX_WORDS
        and not any(person in text for person in (*stretch.full_conversation.people, OUTSIDER))
        and sum(lowercase_text in turn.text.lower() for turn in stretch.turns) == 1
    )


def _is_invalid_reply(stretch: Stretch, true_index: int, false_index: int) -> bool:
    """Return whether the turn at `false_index` could not be the true speaker's reply to the same person."""
    if stretch.turns[false_index].speaker == stretch.turns[true_index].speaker:
        return False
    true_label = stretch.labels[true_index]
    false_label = stretch.labels[false_index]
    if true_label.addressee not in (None, EVERYONE) and false_label.addressee == true_label.addressee:
        return False
    is_distant = false_index - true_index >= MIN_TURN_DISTANCE
    if true_label.thread is None or false_label.thread is None:
        return is_distant
    return true_label.thread != false_label.thread and (is_distant or _has_all_thread_labels(stretch))


def _has_all_thread_labels(stretch: Stretch) -> bool:
    return all(label.thread is not None for label in stretch.labels[stretch.asked.start :])
