"""Speaking up: you are this member; is the last message for you?

A stretch gives equally many yes and no items. Their sampling weights recover the rates at the corpus's own
class balance: each message has a total weight of 1, divided among the members who read it.

A dataset with the user's own labels instead has an item for each labelled message, at the labels' own mix.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from mph_tasks.core.conversation import EVERYONE, Conversation, Person, order_by_recency
from mph_tasks.core.measures import DEGREE, SPEAKERS, CategoricalMeasure
from mph_tasks.core.question import BINARY_ANSWERS, YES, Item
from mph_tasks.core.stretch import Stretch, UserLabels
from mph_tasks.questions.addressee_recognition import list_partners
from mph_tasks.questions.stretch_question import (
    StretchQuestion,
    is_person_named,
    remove_last_addressee,
    select_addressee_removals,
)
from mph_tasks.utils.text import quote_text

MAX_POSITIVES_PER_STRETCH = 6
NO = 1 - YES
CASE = CategoricalMeasure(
    "case",
    "case",
    "whom the last message is for, and whether it names you",
    is_prominent=True,
    categories={
        "named": "for you, and names you",
        "unnamed": "for you, unnamed",
        "name_removed": "for you, with your name removed by us",
        "only_mentioned": "names you, but is not for you",
        "for_others": "for someone else, or for nobody",
    },
)
NAMED, UNNAMED, NAME_REMOVED, ONLY_MENTIONED, FOR_OTHERS = range(len(CASE.categories))
EXAMPLE = """\
Anna: my wifi keeps dropping
Carlos: is there a meeting today?
Brian: try another channel
→ You are Anna. Is the last message for you? Yes."""


class MemberMessage(NamedTuple):
    """A message, paired with one member who reads it."""

    turn_index: int
    member: Person
    case: int
    is_addressee_removed: bool  # the message is shown without its stated addressee
    weight: float

    @property
    def is_for_member(self) -> bool:
        return self.case in (NAMED, UNNAMED, NAME_REMOVED)

    def serialize(self) -> str:
        """Return the shuffle key. It determines which items are sampled, so its format is frozen."""
        return (
            f"Reading(place={self.turn_index}, member={quote_text(self.member)}, case={self.case}, "
            f"is_altered={self.is_addressee_removed}, weight={self.weight})"
        )


def answer_yes_if_named(item: Item) -> int:
    return YES if is_person_named(item.conversation.turns[-1], item.details["member"]) else NO


def answer_yes_if_named_or_partner(item: Item) -> int:
    """The sender's last partner counts only if the message states no addressee."""
    *earlier_turns, last_turn = item.conversation.turns
    partners = list_partners([turn for turn in earlier_turns if not turn.inferred], last_turn.speaker)
    if last_turn.inferred and partners and partners[0] == item.details["member"]:
        return YES
    return answer_yes_if_named(item)


def answer_yes_if_previous_speaker(item: Item) -> int:
    return YES if item.conversation.people[1:2] == (item.details["member"],) else NO


class SpeakingUp(StretchQuestion):
    name = "speak"
    title = "Is it for me?"
    heading = "For me?"
    description = "Is the last message meant for me?"
    example = EXAMPLE
    display_order = 3
    tuning_order = 0
    data_requirement = "turns that state their addressee"
    template = "questions/speak.jinja"
    rules = {
        "only when named": answer_yes_if_named,
        "named, or the sender's last partner": answer_yes_if_named_or_partner,
        "you spoke last": answer_yes_if_previous_speaker,
    }
    rule = "named, or the sender's last partner"
    strata = {"when": CASE, "speakers": SPEAKERS}
    omitted_measures = (DEGREE, *StretchQuestion.omitted_measures)
    next_speaker_role = "sender of the last message"
    is_yes_or_no = True
    supports_few_shot = False

    def in_stretch(self, stretch: Stretch) -> Iterator[Item]:
        if stretch.user_labels and stretch.member:
            return _iter_labelled_items(stretch, stretch.user_labels, stretch.member)
        messages = stretch.shuffle_by_key(_iter_member_messages(stretch), self.name, MemberMessage.serialize)
        positives = [message for message in messages if message.is_for_member]
        hard_negatives = [message for message in messages if message.case == ONLY_MENTIONED]
        easy_negatives = [message for message in messages if message.case == FOR_OTHERS]
        class_size = min(len(positives), len(hard_negatives) + len(easy_negatives), MAX_POSITIVES_PER_STRETCH)
        # Hard negatives are rare, so they are oversampled to half of the negatives, where there are enough.
        negatives = _sample_messages(hard_negatives, max(class_size // 2, class_size - len(easy_negatives)))
        negatives += _sample_messages(easy_negatives, class_size - len(negatives))
        negatives = [
            message._replace(weight=message.weight + stretch.quiet_weight / class_size)
            for message in negatives
        ]
        sample = [*_sample_messages(positives, class_size), *negatives]
        shuffled_sample = stretch.shuffle_by_key(sample, "order", MemberMessage.serialize)
        return (_create_item(stretch, message) for message in shuffled_sample)

    def to_learn(self, stretch: Stretch) -> Iterator[Item]:
        """Yield one item per message, whose gold is the addressee. It covers all readers at once."""
        message_by_index = {message.turn_index: message for message in _iter_member_messages(stretch)}
        for index, message in message_by_index.items():
            item = _create_item(stretch, message)
            readers = tuple(chain.from_iterable(item.scored_texts))
            if (addressee := stretch.labels[index].addressee) in readers:
                yield Item(item.conversation, readers, readers.index(addressee), details=item.details)

    def create_example_items(self, conversation: Conversation) -> list[Item]:
        member, *others = conversation.people[1:]
        return [
            Item(
                conversation,
                BINARY_ANSWERS,
                YES,
                details={"member": member},
                scored_texts=((member,), (*others, EVERYONE)),
            )
        ]

    def measures(self, item: Item) -> dict[str, float]:
        return {"case": item.stratum, **super().measures(item)}


def _iter_labelled_items(stretch: Stretch, labels: UserLabels, member: Person) -> Iterator[Item]:
    """The label alone decides the answer. A mention only decides the case."""
    for index, should_answer in enumerate(labels.by_turn):
        if should_answer is None:
            continue
        if is_person_named(stretch.turns[index], member):
            case = NAMED if should_answer else ONLY_MENTIONED
        else:
            case = UNNAMED if should_answer else FOR_OTHERS
        item = _create_item(stretch, MemberMessage(index, member, case, is_addressee_removed=False, weight=1))
        yield replace(item, guess_accuracy=labels.majority_fraction, has_typed_mentions=True)


def _iter_member_messages(stretch: Stretch) -> Iterator[MemberMessage]:
    removal_indices = select_addressee_removals(stretch)
    for index in stretch.asked:
        turn = stretch.turns[index]
        is_addressee_removed = index in removal_indices
        if is_addressee_removed:
            turn = replace(turn, inferred=True)
        readers = _list_readers(stretch, index)
        for member in readers:
            is_named = is_person_named(turn, member)
            if member != stretch.labels[index].addressee:
                case = ONLY_MENTIONED if is_named else FOR_OTHERS
            elif is_named:
                case = NAMED
            else:
                case = NAME_REMOVED if is_addressee_removed else UNNAMED
            yield MemberMessage(index, member, case, is_addressee_removed, weight=1 / len(readers))


def _list_readers(stretch: Stretch, index: int) -> Sequence[Person]:
    """Return the members for whom it is known whether the turn at `index` is addressed to them."""
    speaker = stretch.turns[index].speaker
    if stretch.member:  # a message that is not known to be for the assistant counts as a negative
        return [] if speaker == stretch.member else [stretch.member]
    addressee = stretch.labels[index].addressee
    if addressee != EVERYONE and all(turn.speaker != addressee for turn in stretch.turns[:index]):
        return []  # the addressee is unknown, or has not spoken yet
    return order_by_recency(stretch.turns[: index + 1], speaker)[1:]


def _sample_messages(messages: Sequence[MemberMessage], count: int) -> list[MemberMessage]:
    """Return the first `count` of `messages`, reweighted to the total weight of all."""
    sample = messages[:count]
    scale = _sum_weights(messages) / (_sum_weights(sample) or 1)
    return [message._replace(weight=scale * message.weight) for message in sample]


def _sum_weights(messages: Sequence[MemberMessage]) -> float:
    """Add left to right. Every bit enters the shuffle key, and `sum` rounds differently by Python version."""
    total = 0.0
    for message in messages:
        total += message.weight
    return total


def create_unlabelled_item(stretch: Stretch, turn_index: int, member: Person) -> Item:
    """Return the item for a message whose addressee is unknown. Its `gold` is meaningless."""
    return _create_item(
        stretch, MemberMessage(turn_index, member, FOR_OTHERS, is_addressee_removed=False, weight=1)
    )


def _create_item(stretch: Stretch, message: MemberMessage) -> Item:
    speaker = stretch.turns[message.turn_index].speaker
    member_index = stretch.full_conversation.people.index(message.member)
    conversation = stretch.slice_until(message.turn_index + 1, speaker, f"-{member_index}")
    if message.is_addressee_removed:
        conversation = replace(conversation, turns=remove_last_addressee(conversation.turns))
    others = (*(person for person in conversation.people[1:] if person != message.member), EVERYONE)
    return Item(
        conversation,
        candidates=BINARY_ANSWERS,
        gold=YES if message.is_for_member else NO,
        details={"member": message.member},
        scored_texts=((message.member,), others),
        stratum=message.case,
        weight=round(message.weight, 6),
    )


QUESTION = SpeakingUp()
