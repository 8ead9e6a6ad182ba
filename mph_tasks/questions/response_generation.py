"""Response generation: how well does the model predict what the next speaker writes?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mph_tasks.core.conversation import Conversation
from mph_tasks.core.corpus import Subset
from mph_tasks.core.question import Form, Item, Question
from mph_tasks.core.stretch import Stretch

# The two views of a chat. They drop the same turns, so context length does not confound their difference.
LABELLED = Form("_labelled", "labelled", "episode", paired_combination="obscured")
OBSCURED = Form("_obscured", "obscured", "episode", paired_combination="labelled")
VIEWS = {view.combination: view for view in (LABELLED, OBSCURED)}
EXAMPLE = """\
Anna: my wifi keeps dropping
Brian: which card is it?
→ Anna replies "an Intel one". How likely does the model find those words?"""
BIBTEX = """\
@misc{bevers-response,
  title = {Response Generation for Multi-Party Conversations},
  author = {Bevers, Isaac and King, Matt},
  howpublished = {Stanford CS224N project}
}"""


class ResponseGeneration(Question):
    name = "rg"
    title = "Response generation"
    heading = "Reply"
    description = "How well is the true reply predicted?"
    example = EXAMPLE
    display_order = 6
    tuning_order = 4
    views = VIEWS
    bibtex = BIBTEX
    template = "questions/rg.jinja"
    rules = {}
    rule = None
    min_turns = 0  # a reply can be scored from any context
    is_hashed_by_example = True

    def items(self, conversation: Conversation) -> Iterator[Item]:
        if conversation.responses:
            yield Item(conversation, (conversation.responses[conversation.response],), 0)

    def to_learn(self, stretch: Stretch) -> Iterator[Item]:
        """Yield the turns of one speaker, drawn in proportion to their turn count.

        Only one speaker's prompts share a prefix. For the same reason, each person has one tag in all items.
        """
        speaker = stretch.turns[stretch.shuffle_indices(stretch.asked, self.name)[0]].speaker
        indices = [index for index in stretch.asked if stretch.turns[index].speaker == speaker]
        people = stretch.before(indices[-1]).people
        for index in indices:
            yield from self.items(replace(stretch.before(index), people=people))

    def forms(self, subset: Subset, schemes: Sequence[str]) -> list[Form]:
        if not subset.has_messages or self.name in subset.excluded_questions:
            return []
        return list(VIEWS.values())


QUESTION = ResponseGeneration()
