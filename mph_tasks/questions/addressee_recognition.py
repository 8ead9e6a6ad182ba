"""Addressee recognition: whom will the next speaker address?"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from mph_tasks.core.conversation import OUTSIDER, Conversation, Person, Turn, infer_addressee
from mph_tasks.core.question import Item, Rule
from mph_tasks.core.stretch import Stretch
from mph_tasks.questions.grid_question import GridQuestion
from mph_tasks.questions.stretch_question import sample_against_recency

MAX_ITEMS_PER_STRETCH = 12
EXAMPLE = """\
Anna: my wifi keeps dropping
Brian to Anna: which card is it?
Carlos: is there a meeting today?
→ Anna writes next. To whom? Brian."""


def list_partners(turns: Sequence[Turn], person: Person) -> list[Person]:
    """Return the other party of each turn from or to `person`, the most recent first."""
    parties = (
        turn.addressee if turn.speaker == person else turn.speaker
        for turn in reversed(turns)
        if person in (turn.speaker, turn.addressee)
    )
    return [party for party in parties if party not in (person, OUTSIDER)]


def find_last_speaker(turns: Sequence[Turn], person: Person) -> Person:
    return infer_addressee(person, turns)


def find_last_partner(turns: Sequence[Turn], person: Person) -> Person:
    return next(iter(list_partners(turns, person)), find_last_speaker(turns, person))


def find_last_stated_partner(turns: Sequence[Turn], person: Person) -> Person:
    stated_turns = [turn for turn in turns if not turn.inferred]
    return next(iter(list_partners(stated_turns, person)), find_last_speaker(turns, person))


def find_most_frequent_partner(turns: Sequence[Turn], person: Person) -> Person:
    """A tie goes to the most recent partner."""
    counts = Counter(list_partners(turns, person))
    return max(counts, key=counts.__getitem__) if counts else find_last_speaker(turns, person)


def find_last_mentioner(turns: Sequence[Turn], person: Person) -> Person:
    speakers = (turn.speaker for turn in reversed(turns) if person in turn.text and turn.speaker != person)
    return next(speakers, find_last_speaker(turns, person))


def find_last_addressee(turns: Sequence[Turn], person: Person) -> Person:
    addressees = (turn.addressee for turn in reversed(turns) if not turn.inferred)
    return next(
        (addressee for addressee in addressees if addressee not in (person, OUTSIDER)),
        find_last_speaker(turns, person),
    )


def _create_rule(find_person: Callable[[Sequence[Turn], Person], Person]) -> Rule:
    return lambda item: item.candidates.index(
        find_person(item.conversation.turns, item.conversation.next_speaker)
    )


class AddresseeRecognition(GridQuestion):
    name = "ar"
    title = "Addressee recognition"
    heading = "Addressee"
    description = "Whom will the next speaker address?"
    example = EXAMPLE
    display_order = 0
    tuning_order = 1
    is_plotted_by_graph = True
    success_phrase = "finds the addressee"
    data_requirement = "turns that state their addressee"
    rules = {
        "last speaker": _create_rule(find_last_speaker),
        "last partner": _create_rule(find_last_partner),
        "last stated partner": _create_rule(find_last_stated_partner),
        "most frequent partner": _create_rule(find_most_frequent_partner),
    }
    special_rules = {"last to mention the speaker": _create_rule(find_last_mentioner)}
    stretch_rules = {"last addressed by anyone": _create_rule(find_last_addressee)}
    rule = "last stated partner"
    template = "questions/ar.jinja"
    picks_people = True
    has_decoys = True

    def items(self, conversation: Conversation) -> Iterator[Item]:
        others = conversation.people[1:]
        if conversation.addressee in others:
            yield Item(conversation, others, others.index(conversation.addressee))

    def in_stretch(self, stretch: Stretch) -> Iterator[Item]:
        for number, scripted in enumerate(stretch.scripted_questions):
            if scripted.question == self.name:
                conversation = stretch.slice_until(len(stretch.turns), scripted.subject, f"-{number}")
                (item,) = self.items(replace(conversation, addressee=scripted.answer))
                yield replace(item, details={"helper": scripted.subject})
        items = (
            item
            for index in stretch.shuffle_indices(stretch.asked, self.name)
            for item in self.items(stretch.before(index))
            if len(item.candidates) > 1
        )
        yield from sample_against_recency(items, MAX_ITEMS_PER_STRETCH)

    def to_learn(self, stretch: Stretch) -> Iterable[Item]:
        """Return an item for every asked turn with a known addressee."""
        return super().in_stretch(stretch)

    def measures(self, item: Item) -> dict[str, float]:
        """Only scripted items have the measure `turns`: they have few lengths, and real chats have all."""
        measures = super().measures(item)
        if item.details:
            measures["turns"] = len(item.conversation.turns)
        return measures

    def create_example_items(self, conversation: Conversation) -> list[Item]:
        (item,) = self.items(conversation)
        return [item, replace(item, details={"helper": conversation.next_speaker})]

    def add_decoys(self, item: Item) -> Item:
        """The paper also offers the next speaker and the outsider."""
        candidates = (item.conversation.next_speaker, *item.candidates, OUTSIDER)
        return Item(item.conversation, candidates, item.gold + 1, decoys=(0, len(candidates) - 1))


QUESTION = AddresseeRecognition()
