"""The base class and the sampling functions of the questions that require a stretch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mph_tasks.core.conversation import Conversation, Person, Turn, infer_addressee
from mph_tasks.core.corpus import Subset
from mph_tasks.core.measures import CLOSENESS, CLUSTERING, DEGREE, OUT_WEIGHT, SPEAKERS, Measure
from mph_tasks.core.question import LOG, Form, Item, Question
from mph_tasks.core.stretch import Stretch


class StretchQuestion(Question):
    """A question with one form, a plain chat log, and with tasks only for subsets of stretches."""

    log_form = Form(combination=LOG)
    strata = {"degree": DEGREE, "speakers": SPEAKERS}
    omitted_measures: Sequence[Measure] = (OUT_WEIGHT, CLOSENESS, CLUSTERING)
    example_details: Sequence[Mapping[str, str]] = [{}]  # an `Item.details` for each branch of its template

    def items(self, conversation: Conversation) -> Iterable[Item]:
        return ()

    def create_example_items(self, conversation: Conversation) -> Iterable[Item]:
        candidates = (*conversation.people, f"{conversation.next_speaker}: text")
        return [Item(conversation, candidates, gold=0, details=details) for details in self.example_details]

    def forms(self, subset: Subset, schemes: Sequence[str]) -> Iterable[Form]:
        if not subset.has_stretches or self.name in subset.excluded_questions:
            return []
        return [replace(self.log_form, tags=subset.get_tags(self.name), language=subset.language)]


def remove_last_addressee(turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """Return `turns` with the addressee of the last one inferred instead of stated."""
    *earlier_turns, last_turn = turns
    addressee = infer_addressee(last_turn.speaker, earlier_turns)
    return (*earlier_turns, replace(last_turn, addressee=addressee, inferred=True))


def sample_against_recency(items: Iterable[Item | None], max_items: int) -> list[Item]:
    """Return up to `max_items` of `items`, whose candidates must be ordered by recency.

    In natural chat, the most recent candidate is usually correct. So items with `gold` 0 are limited to the
    number of other items, or to 1 if there are none, and to half of `max_items`.
    """
    valid_items = list(filter(None, items))
    recent_items = [item for item in valid_items if item.gold == 0]
    max_recent_items = min(max(len(valid_items) - len(recent_items), 1), max_items // 2)
    excluded_items = set(recent_items[max_recent_items:])
    return [item for item in valid_items if item not in excluded_items][:max_items]


def is_person_named(turn: Turn, person: Person) -> bool:
    """Return whether `turn` mentions `person`, or states them as its addressee."""
    return person in turn.text or (turn.addressee == person and not turn.inferred)


def select_addressee_removals(stretch: Stretch) -> set[int]:
    """Return the indices of the turns to show without their stated addressee.

    If only stated addressees are labelled, that is a random half of them, since otherwise every item would
    name its addressee. If not, it is none.
    """
    labelled_turns = [
        turn for turn, label in zip(stretch.turns, stretch.labels, strict=True) if label.addressee
    ]
    if any(turn.inferred for turn in labelled_turns):
        return set()
    stated_indices = [index for index in stretch.asked if not stretch.turns[index].inferred]
    return {index for index in stated_indices if stretch.shuffle_indices((True, False), f"alter {index}")[0]}
