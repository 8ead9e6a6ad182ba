"""Response selection: which of these messages will the next speaker write?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from mph_tasks.core.conversation import Conversation
from mph_tasks.core.corpus import Subset
from mph_tasks.core.question import Form, Item
from mph_tasks.core.stretch import Stretch
from mph_tasks.prompts.grid import COMBINATIONS
from mph_tasks.questions.distractors import select_distractor
from mph_tasks.questions.grid_question import PLAIN_LOG, GridQuestion
from mph_tasks.utils.words import find_most_similar

MAX_ITEMS_PER_STRETCH = 5
EXAMPLE = """\
Anna: my wifi keeps dropping
Brian to Anna: which card is it?
→ Does Anna write "an Intel one" or "noon suits me"? The first."""


def pick_longest_candidate(item: Item) -> int:
    """Length is in characters. A tie goes to the first candidate."""
    return item.candidates.index(max(item.candidates, key=len))


def pick_by_tfidf(item: Item) -> int:
    return find_most_similar(item.candidates, [turn.text for turn in item.conversation.turns])


class ResponseSelection(GridQuestion):
    name = "rs"
    title = "Response selection"
    heading = "Response"
    description = "Which of two messages comes next?"
    example = EXAMPLE
    display_order = 1
    tuning_order = 3
    is_plotted_by_graph = True
    data_requirement = "chats long enough to take a false response from ten or more turns later"
    rules = {"longer candidate": pick_longest_candidate, "TF-IDF overlap": pick_by_tfidf}
    rule = "TF-IDF overlap"
    template = "questions/rs.jinja"
    log_form = replace(PLAIN_LOG, has_prior=True)
    combinations = [name for name in COMBINATIONS if name != "struct"]  # it shows no text

    def items(self, conversation: Conversation) -> Iterator[Item]:
        if len(conversation.responses) > 1:
            yield Item(conversation, conversation.responses, conversation.response)

    def in_stretch(self, stretch: Stretch) -> Iterator[Item]:
        items = (_create_item(stretch, index) for index in stretch.shuffle_indices(stretch.asked, self.name))
        return islice(filter(None, items), MAX_ITEMS_PER_STRETCH)

    def to_learn(self, stretch: Stretch) -> Iterator[Item]:
        """Return an item for each true response. Training needs no distractor."""
        return (Item(stretch.before(index), (stretch.turns[index].text,), gold=0) for index in stretch.asked)

    def forms(self, subset: Subset, schemes: Sequence[str]) -> Iterator[Form]:
        if subset.has_messages:
            yield from super().forms(subset, schemes)


def _create_item(stretch: Stretch, true_index: int) -> Item | None:
    if (distractor_index := select_distractor(stretch, true_index)) is None:
        return None
    indices = stretch.shuffle_indices((true_index, distractor_index), f"order {true_index}")
    responses = tuple(stretch.turns[index].text for index in indices)
    gold = indices.index(true_index)
    return Item(replace(stretch.before(true_index), responses=responses, response=gold), responses, gold)


QUESTION = ResponseSelection()
