"""A plugin with a question, a corpus and a protocol. The tests name this file in MPH_PLUGINS."""

import random
from pathlib import Path

from mph_tasks.core.conversation import Conversation, Turn
from mph_tasks.core.corpus import Corpus, Subset
from mph_tasks.core.measures import BinnedMeasure
from mph_tasks.core.metrics import ACC_SUM
from mph_tasks.core.question import Item, Question
from mph_tasks.protocols import Entry, Protocol, Response

TURN_COUNTS = {"toy_small": 12, "toy12": 200}
GROUP_SIZE = BinnedMeasure("group_size", "crowd size", "the number of candidates", lower_bounds=(3, 5))


def generate_conversations(subset):
    """Each turn answers one of the last few. In toy_small, the number of people varies."""
    rng = random.Random(0)
    for number in range(24):
        people = [f"<@U{person}>" for person in range(subset.speakers or rng.randint(3, 5))]
        speakers = people + rng.choices(people, k=TURN_COUNTS[subset.name] - len(people))
        turns = [Turn(people[0], people[1], True, "hello")]
        for index, speaker in enumerate(speakers[1:], 1):
            parent = rng.randrange(max(index - 3, 0), index)
            turns.append(Turn(speaker, speakers[parent], False, f"ok {speakers[parent]}", reply_to=parent))
        next_speaker, addressee = rng.sample(people, 2)
        responses = (f"thanks {addressee}", "what time is it")
        yield Conversation(
            f"{subset.name}-{number}",
            tuple(turns),
            next_speaker,
            addressee,
            responses,
            source=f"room {number // 2}",
        )


class WhoWroteIt(Question):
    name = "speaker"
    title = "Who wrote it?"
    template = Path(__file__).with_name("speaker.jinja")
    rules = {"first to speak": lambda item: 0}
    rule = "first to speak"
    strata = {"crowd": GROUP_SIZE}
    primary_metric = ACC_SUM

    def items(self, conversation):
        for index in (len(conversation.turns) - 2, len(conversation.turns) - 1):
            prefix = conversation.before(index)
            candidates = tuple(dict.fromkeys(turn.speaker for turn in prefix.turns))
            if prefix.next_speaker not in candidates:
                continue
            yield Item(
                prefix,
                candidates,
                candidates.index(prefix.next_speaker),
                details={"message": prefix.responses[0]},
            )

    def measures(self, item):
        return super().measures(item) | {"group_size": len(item.candidates)}


class PickFirst(Protocol):
    """Picks the first candidate, or refuses if there are five or more."""

    name = "guess"
    gives_scores = False

    def ask(self, backend, requests):
        answer = Entry(pick=0, status="answered")
        refusal = Entry(pick=None, status="refused")
        return [Response([answer if len(request.item.candidates) < 5 else refusal]) for request in requests]


QUESTION = WhoWroteIt()
PROTOCOL = PickFirst()
CORPUS = Corpus(
    name="toy",
    subsets=(Subset("toy_small", "toy"), Subset("toy12", "toy", speakers=12)),
    load=generate_conversations,
    source="made up",
    credit="mph-tasks",
    is_synthetic=True,
)
