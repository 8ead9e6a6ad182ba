"""Attribution: who wrote these words, or has this problem?"""

from collections.abc import Iterator
from itertools import islice

from mph_tasks.core.conversation import OUTSIDER, Conversation, Person, Turn
from mph_tasks.core.corpus import Subset
from mph_tasks.core.measures import SPEAKERS, TURNS
from mph_tasks.core.question import Item
from mph_tasks.core.stretch import Stretch
from mph_tasks.questions.stretch_question import StretchQuestion
from mph_tasks.utils.words import count_words, extract_words

MAX_ITEMS_PER_STRETCH = 4  # not counting scripted questions
QUOTE_WORD_COUNT = 5
EXAMPLE = """\
Anna: my printer is broken
Brian: so is Carlos's laptop
→ Whose laptop is broken? Carlos's."""


def pick_latest_speaker(item: Item) -> int:
    return 0


def pick_nearest_name(item: Item) -> int:
    """Pick the candidate whose name in the log is nearest to the last occurrence of the query."""
    (query,) = item.details.values()
    log = _format_log(item.conversation.turns)
    query_start = log.rfind(query)

    def compute_distance(person: Person) -> int:
        previous_start = log.rfind(person, 0, query_start)
        next_start = log.find(person, query_start)
        return min(
            query_start - previous_start - len(person) if previous_start >= 0 else len(log),
            next_start - query_start - len(query) if next_start >= 0 else len(log),
        )

    return item.candidates.index(min(item.candidates, key=compute_distance))


def pick_by_text_search(item: Item) -> int:
    """Pick the speaker of the first turn that contains the query."""
    (query,) = item.details.values()
    return item.candidates.index(next(turn.speaker for turn in item.conversation.turns if query in turn.text))


def _format_log(turns: tuple[Turn, ...]) -> str:
    lines = []
    for turn in turns:
        addressee = "" if turn.inferred else f" to {turn.addressee}"
        lines.append(f"{turn.speaker}{addressee}: {turn.text}")
    return "\n- ".join(lines)


class Attribution(StretchQuestion):
    name = "said"
    title = "Who said it"
    heading = "Who said it"
    description = "Who said this, or has this problem?"
    example = EXAMPLE
    display_order = 5
    next_speaker_role = "right answer"
    data_requirement = "messages of several words that no other message repeats"
    template = "questions/said.jinja"
    rules = {
        "latest speaker": pick_latest_speaker,
        "nearest name": pick_nearest_name,
        "text search": pick_by_text_search,
    }
    rule = "text search"  # it finds every quotation, so in a real chat this question tests retrieval
    strata = {"speakers": SPEAKERS, "turns": TURNS}
    picks_people = True
    example_details = [{"quote": "words"}, {"thing": "thing"}]
    supports_few_shot = False

    def in_stretch(self, stretch: Stretch) -> Iterator[Item]:
        for number, scripted in enumerate(stretch.scripted_questions):
            if scripted.question == self.name:
                conversation = stretch.slice_until(len(stretch.turns), scripted.answer, f"-{number}")
                yield _create_item(conversation, thing=scripted.subject)
        if stretch.asked:
            indices = stretch.shuffle_indices(range(stretch.asked.stop - 1), self.name)
            items = (_create_quote_item(stretch, index) for index in indices)
            yield from islice(filter(None, items), MAX_ITEMS_PER_STRETCH)

    def counts_in_mean(self, subset: Subset | None) -> bool:
        """In a real chat, every item is a quotation, which text search answers."""
        return subset is not None and subset.is_scripted

    def measures(self, item: Item) -> dict[str, float]:
        """Only scripted items have the measure `turns`: they have few lengths, and real chats have all."""
        measures: dict[str, float] = {"speakers": len(item.candidates)}
        if "thing" in item.details:
            measures["turns"] = len(item.conversation.turns)
        return measures


def _create_quote_item(stretch: Stretch, index: int) -> Item | None:
    """Quote a random span of the turn at `index`. Return None if it mentions anyone, or is not unique."""
    quoted_turn = stretch.turns[index]
    conversation = stretch.slice_until(stretch.asked.stop, quoted_turn.speaker, f"-{index}")
    span_count = count_words(quoted_turn.text) - QUOTE_WORD_COUNT + 1
    start_indices = stretch.shuffle_indices(range(span_count), f"quote {index}")
    if not start_indices or len({turn.speaker for turn in conversation.turns}) < 2:
        return None
    quote = extract_words(quoted_turn.text, start_indices[0], QUOTE_WORD_COUNT)
    if any(token in quote for token in (*stretch.full_conversation.people, OUTSIDER, '"')):
        return None
    is_unique = sum(quote.lower() in turn.text.lower() for turn in conversation.turns) == 1
    return _create_item(conversation, quote=quote) if is_unique else None


def _create_item(conversation: Conversation, **details: str) -> Item:
    """The correct answer is `conversation.next_speaker`."""
    speakers = tuple(dict.fromkeys(turn.speaker for turn in reversed(conversation.turns)))
    return Item(conversation, speakers, speakers.index(conversation.next_speaker), details=details)


QUESTION = Attribution()
