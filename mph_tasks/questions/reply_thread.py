"""Threads: which earlier turn does the last message answer, if any?

The message is scored after a quotation of each candidate, and after none. The highest score is the pick.
"""

from dataclasses import replace

from mph_tasks.core.conversation import NO_TURN, Turn
from mph_tasks.core.question import LOG, Form, Item
from mph_tasks.core.stretch import THREAD_START, Stretch
from mph_tasks.questions.stretch_question import (
    StretchQuestion,
    is_person_named,
    remove_last_addressee,
    sample_against_recency,
)
from mph_tasks.utils.words import extract_words, find_most_similar

MAX_ITEMS_PER_STRETCH = 3
MIN_CANDIDATES = 3
MAX_CANDIDATE_TURNS = 6
MAX_CANDIDATE_WORDS = 20
EXAMPLE = """\
Carlos: is there a meeting today?
Anna: my wifi keeps dropping
Diana: at noon
→ Which message does Diana answer? Carlos's."""


def _list_candidate_turn_indices(turns: tuple[Turn, ...]) -> list[int]:
    """Return the indices of the latest turns by anyone but the last speaker, the most recent first."""
    indices = [index for index in reversed(range(len(turns))) if turns[index].speaker != turns[-1].speaker]
    return indices[:MAX_CANDIDATE_TURNS]


def pick_latest_turn(item: Item) -> int:
    return 0


def pick_named_speaker_turn(item: Item) -> int:
    """Pick the latest turn by someone whom the last message names, or else the latest turn."""
    turns = item.conversation.turns
    speakers = [turns[index].speaker for index in _list_candidate_turn_indices(turns)]
    return next((index for index, speaker in enumerate(speakers) if is_person_named(turns[-1], speaker)), 0)


def pick_by_tfidf(item: Item) -> int:
    turns = item.conversation.turns
    texts = [turn.text for turn in turns]
    candidate_texts = [texts[index] for index in _list_candidate_turn_indices(turns)]
    return find_most_similar(candidate_texts, query_texts=texts[-1:], background_texts=texts[:-1])


class ReplyThread(StretchQuestion):
    name = "thread"
    title = "Thread"
    heading = "Thread"
    description = "Which message is being answered?"
    example = EXAMPLE
    display_order = 4
    next_speaker_role = "sender of the last message"
    tuning_order = 2
    data_requirement = "reply links"
    template = "questions/thread.jinja"
    rules = {
        "the one before": pick_latest_turn,
        "the named person's latest": pick_named_speaker_turn,
        "TF-IDF overlap": pick_by_tfidf,
    }
    rule = "the named person's latest"
    log_form = Form(combination=LOG, has_candidate_prefixes=True)
    supports_few_shot = False

    def count_droppable_turns(self, item: Item) -> int:
        """The candidates' turns are never dropped."""
        return _list_candidate_turn_indices(item.conversation.turns)[-1]

    def in_stretch(self, stretch: Stretch) -> list[Item]:
        items = (_create_item(stretch, index) for index in stretch.shuffle_indices(stretch.asked, self.name))
        return sample_against_recency(items, MAX_ITEMS_PER_STRETCH)


def _create_item(stretch: Stretch, index: int) -> Item | None:
    conversation = stretch.slice_until(index + 1, stretch.turns[index].speaker)
    parent_indices = _list_candidate_turn_indices(conversation.turns)
    candidates = [
        f"{turn.speaker}: {extract_words(turn.text, 0, MAX_CANDIDATE_WORDS)}"
        for turn in map(conversation.turns.__getitem__, parent_indices)
    ]
    # NO_TURN is a candidate only if the corpus labels the starts of threads.
    if any(label.reply_to == THREAD_START for label in stretch.labels):
        parent_indices.append(THREAD_START)
        candidates.append(NO_TURN)
    label = stretch.labels[index]
    if label.reply_to not in parent_indices or len(candidates) < MIN_CANDIDATES:
        return None
    gold = parent_indices.index(label.reply_to)
    if candidates.count(candidates[gold]) > 1:
        return None
    if label.is_from_link:
        conversation = replace(conversation, turns=remove_last_addressee(conversation.turns))
    return Item(conversation, tuple(candidates), gold)


QUESTION = ReplyThread()
