"""The next speaker: who writes next, other than the last speaker?

After most turns anyone might, and even a careful reader can only guess. So a turn gives an item only if the
previous turn was addressed to its speaker; or, in a chat with few addressee labels, if the speaker changes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mph_tasks.core.conversation import order_by_recency
from mph_tasks.core.question import Item
from mph_tasks.core.stretch import Stretch
from mph_tasks.questions.stretch_question import (
    StretchQuestion,
    is_person_named,
    remove_last_addressee,
    sample_against_recency,
    select_addressee_removals,
)

MAX_ITEMS_PER_STRETCH = 10
MIN_LABELLED_FRACTION = 0.2  # of the turns; below it, addressee labels do not restrict the items
EXAMPLE = """\
Anna: my wifi keeps dropping
Carlos: is there a meeting today?
Diana: yes, can you make noon?
→ Who writes next? Carlos."""


def pick_previous_speaker(item: Item) -> int:
    return 0


def pick_last_named(item: Item) -> int:
    """Pick the candidate who was most recently addressed or mentioned, or else the first candidate."""
    for turn in reversed(item.conversation.turns):
        if not turn.inferred and turn.addressee in item.candidates:
            return item.candidates.index(turn.addressee)
        if mentioned_indices := [
            index for index, person in enumerate(item.candidates) if person in turn.text
        ]:
            return mentioned_indices[0]
    return 0


def pick_most_frequent_speaker(item: Item) -> int:
    """Pick the candidate with the most turns. A tie goes to the most recent."""
    counts = Counter(turn.speaker for turn in item.conversation.turns)
    return item.candidates.index(max(item.candidates, key=counts.__getitem__))


def _list_eligible_indices(stretch: Stretch) -> Sequence[int]:
    previous_addressees = {index: stretch.labels[index - 1].addressee for index in stretch.asked}
    labelled_count = sum(map(bool, previous_addressees.values()))
    if labelled_count < MIN_LABELLED_FRACTION * len(previous_addressees):
        return stretch.asked
    return [index for index, person in previous_addressees.items() if person == stretch.turns[index].speaker]


class NextSpeaker(StretchQuestion):
    name = "next"
    title = "Next speaker"
    heading = "Next speaker"
    description = "Who writes next?"
    example = EXAMPLE
    display_order = 2
    data_requirement = "turns whose addressee is known and writes next"
    template = "questions/next.jinja"
    rules = {
        "the one before": pick_previous_speaker,
        "last named": pick_last_named,
        "most talkative": pick_most_frequent_speaker,
    }
    rule = "last named"
    picks_people = True

    def in_stretch(self, stretch: Stretch) -> list[Item]:
        """Items whose last turn names the answer are limited to the number of other items, or else to 1."""
        items = _create_items(stretch, stretch.shuffle_indices(_list_eligible_indices(stretch), self.name))
        named_items = [
            item
            for item in items
            if is_person_named(item.conversation.turns[-1], item.conversation.next_speaker)
        ]
        max_named_items = max(len(items) - len(named_items), 1)
        excluded_items = named_items[max_named_items:]
        return sample_against_recency(
            (item for item in items if item not in excluded_items), MAX_ITEMS_PER_STRETCH
        )

    def to_learn(self, stretch: Stretch) -> list[Item]:
        return _create_items(stretch, _list_eligible_indices(stretch))


def _create_items(stretch: Stretch, indices: Sequence[int]) -> list[Item]:
    removal_indices = select_addressee_removals(stretch)
    items = []
    for index in indices:
        conversation = stretch.before(index)
        if index - 1 in removal_indices:
            conversation = replace(conversation, turns=remove_last_addressee(conversation.turns))
        candidates = order_by_recency(conversation.turns, conversation.turns[-1].speaker)[1:]
        if len(candidates) > 1 and conversation.next_speaker in candidates:
            items.append(Item(conversation, candidates, candidates.index(conversation.next_speaker)))
    return items


QUESTION = NextSpeaker()
