"""Synth3/4/5/6: help-channel conversations in which exactly one person awaits the next speaker.

A conversation interleaves threads. In a thread, one person asks and another answers, alternately, so a thread
of odd length ends on an open question. Of the threads in which the next speaker answers, exactly one is open.
Every question names its addressee, so the text alone determines the answer, as do the interactions alone.

`data_hash` pins the order of the random draws, including those whose results are discarded.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from mph_tasks.core.conversation import Conversation, Person, Turn
from mph_tasks.core.corpus import Corpus, Subset
from mph_tasks.core.tags import SPEAKER_TAGS
from mph_tasks.questions.addressee_recognition import find_most_frequent_partner, list_partners
from mph_tasks.utils.rng import StableRandom

NEXT_SPEAKER = SPEAKER_TAGS[0]
TURN_COUNT = 15
MIN_ITEMS = 400
STRATUM_MULTIPLE = 60  # divisible by 1 to 5, so every feature of a plan can be balanced exactly
MAX_SIDE_THREAD_ATTEMPTS = 20
LINES_PER_TOPIC = 4
TOPICS = [
    block.splitlines() for block in Path(__file__).with_name("topics.txt").read_text().split("\n\n")[1:]
]
# By a line's index in its topic. LINE stands for the line, and NAME for its addressee.
TURN_TEMPLATES = (
    (
        "{hi|hey|hello} NAME, LINE",
        "NAME, LINE. {any ideas|can you help|have you seen that before|what should i do}?",
        "{sorry to bother you|got a minute|quick one for you|you may know this}, NAME: LINE",
        "LINE. {could you take a look|what would you try|any advice}, NAME?",
    ),
    ("LINE", "NAME: LINE", "{ah|right|ok|easy one|i had that too}, LINE", "LINE, NAME"),
    ("{thanks|cheers|great|thank you} NAME. LINE", "NAME, {one more thing|also|last question}: LINE"),
    ("LINE", "NAME: LINE", "{hmm|well|oh|let me think}, LINE"),
)


@dataclass(frozen=True, eq=False)
class HelpThread:
    asker: Person
    helper: Person
    turn_count: int

    @property
    def is_open(self) -> bool:
        return self.turn_count % 2 == 1


Schedule = list[HelpThread]  # the thread of each turn


@dataclass(frozen=True)
class ItemPlan:
    """The features that a heuristic could exploit, fixed before generation so that they are balanced."""

    degree: int
    recency_rank: int  # of the gold addressee among the other speakers, from 0
    partner_recency_rank: int  # among the next speaker's partners, both by any turn and by their questions
    is_most_frequent_partner: bool
    is_gold_response_longer: bool
    gold_response_index: int


def generate_subset(subset: Subset) -> Iterator[Conversation]:
    speaker_count = subset.speakers or 0
    rng = StableRandom(speaker_count)
    for index, plan in enumerate(_iter_plans(rng, speaker_count)):
        schedule, gold_thread = _draw_schedule(rng, SPEAKER_TAGS[1:speaker_count], plan)
        conversation = _draw_conversation(rng, f"{subset.name}-{index:04}", schedule, gold_thread, plan)
        yield conversation.rename_people(dict(zip(conversation.people, SPEAKER_TAGS, strict=False)))


def _iter_plans(rng: StableRandom, speaker_count: int) -> Iterator[ItemPlan]:
    items_per_degree = STRATUM_MULTIPLE * math.ceil(MIN_ITEMS / (speaker_count - 1) / STRATUM_MULTIPLE)

    def draw_balanced[T](values: Sequence[T]) -> list[T]:
        return rng.sample(list(values) * (items_per_degree // len(values)), items_per_degree)

    for degree in range(1, speaker_count):
        columns = (
            draw_balanced(range(speaker_count - 1)),
            draw_balanced(range(degree)),
            draw_balanced([True] + [False] * (degree - 1)),
            draw_balanced([True, False]),
            draw_balanced([0, 1]),
        )
        yield from (ItemPlan(degree, *features) for features in zip(*columns, strict=True))


def _draw_schedule(
    rng: StableRandom, others: Sequence[Person], plan: ItemPlan
) -> tuple[Schedule, HelpThread]:
    """Return a schedule that matches `plan`, by rejection sampling, and the next speaker's open thread."""
    gold, *other_partners = others[: plan.degree]
    while True:
        gold_thread = HelpThread(gold, NEXT_SPEAKER, rng.choice((1, 1, 3, 3, 5, 7)))
        closed_threads = [
            HelpThread(partner, NEXT_SPEAKER, rng.choice((2, 2, 2, 4, 4, 6))) for partner in other_partners
        ]
        main_schedule = _interleave_threads(rng, [], [gold_thread, *closed_threads])
        if not 1 < len(main_schedule) < TURN_COUNT - 1 or not _matches_partner_plan(
            main_schedule, gold, plan
        ):
            continue
        for _ in range(MAX_SIDE_THREAD_ATTEMPTS):
            if side_threads := _draw_side_threads(rng, others, plan.degree, TURN_COUNT - len(main_schedule)):
                schedule = _interleave_threads(rng, main_schedule, side_threads)
                recent_speakers = _list_recent_speakers(_create_turns(schedule))
                if len(recent_speakers) == len(others) and recent_speakers.index(gold) == plan.recency_rank:
                    return schedule, gold_thread


def _matches_partner_plan(schedule: Schedule, gold: Person, plan: ItemPlan) -> bool:
    """Return whether `gold` has the planned recency and frequency among the next speaker's partners."""
    turns = _create_turns(schedule)
    # A question mentions its addressee, so this is also the order of the next speaker's mentions.
    recent_askers = [turn.speaker for turn in reversed(turns) if turn.addressee == NEXT_SPEAKER]
    return (
        _get_rank(gold, list_partners(turns, NEXT_SPEAKER)) == plan.partner_recency_rank
        and _get_rank(gold, recent_askers) == plan.partner_recency_rank
        and (find_most_frequent_partner(turns, NEXT_SPEAKER) == gold) == plan.is_most_frequent_partner
    )


def _get_rank(person: Person, people: Sequence[Person]) -> int:
    return list(dict.fromkeys(people)).index(person)


def _list_recent_speakers(turns: Sequence[Turn]) -> list[Person]:
    return list(dict.fromkeys(turn.speaker for turn in reversed(turns) if turn.speaker != NEXT_SPEAKER))


def _draw_side_threads(
    rng: StableRandom, others: Sequence[Person], degree: int, turn_count: int
) -> list[HelpThread] | None:
    """Return threads among `others` that connect everyone, two of them open, or None if the draw fails."""
    pairs = [[others[index], rng.choice(others[:index])] for index in range(degree, len(others))]
    pairs += [rng.sample(others, 2) for _ in range(rng.randint(0, 3))]
    if not 0 < len(pairs) <= turn_count:
        return None
    boundaries = [0, *sorted(rng.sample(range(1, turn_count), len(pairs) - 1)), turn_count]
    threads = []
    for pair, (start, end) in zip(pairs, pairwise(boundaries), strict=True):
        asker, helper = rng.sample(pair, 2)
        threads.append(HelpThread(asker, helper, end - start))
    return threads if sum(thread.is_open for thread in threads) == 2 else None


def _interleave_threads(rng: StableRandom, schedule: Schedule, threads: Sequence[HelpThread]) -> Schedule:
    """Return `schedule` with the turns of each of `threads` spread over a random interval of it."""
    timed_threads = [((index + 0.5) / len(schedule), thread) for index, thread in enumerate(schedule)]
    for thread in threads:
        start, end = sorted((rng.uniform(-0.3, 1.3), rng.uniform(-0.3, 1.3)))
        timed_threads += [(rng.uniform(start, end), thread) for _ in range(thread.turn_count)]
    return [thread for _, thread in sorted(timed_threads, key=lambda pair: pair[0])]


def _create_turns(schedule: Schedule, texts: Sequence[str] = ("",) * TURN_COUNT) -> list[Turn]:
    turns: list[Turn] = []
    open_threads: set[HelpThread] = set()
    for thread, text in zip(schedule, texts, strict=False):
        if thread in open_threads:
            open_threads.remove(thread)
            turns.append(Turn(thread.helper, thread.asker, False, text.replace("NAME", thread.asker)))
        else:
            open_threads.add(thread)
            turns.append(Turn(thread.asker, thread.helper, False, text.replace("NAME", thread.helper)))
    return turns


def _draw_conversation(
    rng: StableRandom, item_id: str, schedule: Schedule, gold_thread: HelpThread, plan: ItemPlan
) -> Conversation:
    threads = list(dict.fromkeys(schedule))
    # The distractor also answers an open question, but one that was put to somebody else.
    distractor_thread = rng.choice([thread for thread in threads if thread.is_open and thread != gold_thread])
    while True:
        topics = iter(rng.sample(TOPICS, TURN_COUNT))
        lines_by_thread = {
            thread: [line for _ in range(thread.turn_count // LINES_PER_TOPIC + 1) for line in next(topics)]
            for thread in threads
        }
        gold, distractor = (
            _draw_wording(rng, lines_by_thread[thread][thread.turn_count])
            for thread in (gold_thread, distractor_thread)
        )
        if len(gold) != len(distractor) and (len(gold) > len(distractor)) == plan.is_gold_response_longer:
            break
    texts = []
    for turn_index, thread in enumerate(schedule):
        line_index = schedule[:turn_index].count(thread)
        template = rng.choice(TURN_TEMPLATES[line_index % LINES_PER_TOPIC])
        texts.append(_draw_wording(rng, template.replace("LINE", lines_by_thread[thread][line_index])))
    turns = tuple(_create_turns(schedule, texts))
    responses = (distractor, gold) if plan.gold_response_index else (gold, distractor)
    return Conversation(item_id, turns, NEXT_SPEAKER, gold_thread.asker, responses, plan.gold_response_index)


def _draw_wording(rng: StableRandom, template: str) -> str:
    """Replace each `{a|b}` in `template` by one of its alternatives."""
    return re.sub(r"\{(.*?)\}", lambda match: rng.choice(match[1].split("|")), template)


def _create_subset(speaker_count: int, data_hash: str, **facts_hashes: str) -> Subset:
    return Subset(
        f"synth{speaker_count}",
        "synth",
        speaker_count,
        version=2,
        tags=("mph_synth",),
        strongest_rules={"ar": "last to mention the speaker"},  # the rules about partners tie with it
        data_hash=data_hash,
        facts_hashes=facts_hashes,
    )


CORPUS = Corpus(
    name="synth",
    subsets=(
        _create_subset(
            3, "8a0d60238b30ce40", ar="db769548b65c50f2", ar_decoys="af07827086404091", rs="dc4bcaeda0cee5b5"
        ),
        _create_subset(
            4, "eadd5b4a27744327", ar="f69c1f4fb883f631", ar_decoys="30807c1e53555faf", rs="8c78e70db8037045"
        ),
        _create_subset(
            5, "a55e868669d814bd", ar="220fa16ebc71ebc2", ar_decoys="2b63763d00927d78", rs="90de8df5c16953b0"
        ),
        _create_subset(
            6, "1a061d0f201ce57c", ar="3cc378868289ca1b", ar_decoys="7088ebe5feb42281", rs="cadd041c2880d79f"
        ),
    ),
    load=generate_subset,
    source="generated from model-written topics",
    credit="mph-tasks",
    licence="MIT",
    is_synthetic=True,
)
