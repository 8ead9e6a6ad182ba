"""The ladder: generated chats with known answers, from 2 people and 4 turns to 32 people and 500 turns.

A chat interleaves short scripts with filler lines. An ownership script tells whose object is broken, for
`said`. In a request script, someone asks a helper a question. All but one of the requests to a helper are
answered or withdrawn, and `ar` asks whose request is still open.

`data_hash` pins the order of the random draws, including those whose results are discarded.
"""

import tomllib
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from mph_tasks.core.conversation import Person, Turn, infer_addressee
from mph_tasks.core.corpus import Corpus, Subset
from mph_tasks.core.stretch import Label, ScriptedQuestion, Stretch
from mph_tasks.utils.rng import StableRandom

LINE_TEMPLATES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
SPEAKER_COUNTS = (2, 3, 5, 8, 16, 32)
CHAT_COUNTS = {4: 48, 12: 30, 40: 16, 150: 12, 500: 12}  # for each speaker count, by turn count
MIN_TURNS = min(CHAT_COUNTS)
MAX_SHORT_TURNS = 40  # the limit of ladder_short, whose chats take under 1,024 tokens
MIN_COMPLEX_TURNS = 40  # from this length, chats have quotations, corrections and withdrawals
MAX_ITEMS_PER_QUESTION = 4  # in one chat
TURNS_PER_OBJECT = 6
TURNS_PER_HELPER = 20
TURNS_PER_EXTRA_REQUEST = 25
MAX_LINE_GAP = 6  # between two lines of a script, approximately in turns
WITHDRAWAL_PROBABILITY = 1 / 3


class ChatSize(NamedTuple):
    """One rung of the ladder."""

    speaker_count: int
    turn_count: int


class ScriptLine(NamedTuple):
    speaker: Person
    text: str
    addressee: Person | None = None


Script = list[ScriptLine]
CHAT_SIZES = [
    ChatSize(speaker_count, turn_count)
    for turn_count, speaker_count in product(CHAT_COUNTS, SPEAKER_COUNTS)
    if turn_count >= 2 * speaker_count - 2
]


def generate_subset(subset: Subset, seed: str = "") -> Iterator[Stretch]:
    """Yield the chats of `subset`. A non-empty `seed` gives other chats, such as the development data."""
    for size in CHAT_SIZES:
        if subset.name != "ladder" and size.turn_count > MAX_SHORT_TURNS:
            continue
        for index in range(CHAT_COUNTS[size.turn_count]):
            chat_id = f"ladder{seed}-{size.speaker_count:02}x{size.turn_count:03}-{index:02}"
            yield _ChatGenerator(size, StableRandom(chat_id)).generate_chat(chat_id)


class _ChatGenerator:
    def __init__(self, size: ChatSize, rng: StableRandom) -> None:
        self._turn_count = size.turn_count
        self._people = [f"<@{number}>" for number in range(1, size.speaker_count + 1)]
        self._rng = rng

    def generate_chat(self, chat_id: str) -> Stretch:
        """Resample the scripts until they fit the turn count, with a turn for everyone."""
        filler_scripts = None
        while filler_scripts is None:
            ownership_scripts, said_questions = self._draw_ownership_scripts()
            request_scripts, ar_questions = self._draw_request_scripts()
            scripts = ownership_scripts + request_scripts
            filler_scripts = self._draw_filler_scripts(scripts)
        turns: list[Turn] = []
        for speaker, text, addressee in self._interleave_scripts(scripts + filler_scripts):
            turns.append(Turn(speaker, addressee or infer_addressee(speaker, turns), not addressee, text))
        labels = (Label(),) * len(turns)
        questions = (*said_questions[:MAX_ITEMS_PER_QUESTION], *ar_questions)
        return Stretch(chat_id, chat_id, tuple(turns), labels, range(0), scripted_questions=questions)

    def _draw_ownership_scripts(self) -> tuple[list[Script], list[ScriptedQuestion]]:
        object_count = min(max(self._turn_count // TURNS_PER_OBJECT, 1), len(LINE_TEMPLATES["things"]))
        # The first two objects have different owners.
        owners = self._rng.sample(self._people, 2) + self._rng.choices(self._people, k=object_count)
        object_names = self._rng.sample(LINE_TEMPLATES["things"], object_count)
        ownerships = list(zip(object_names, owners[:object_count], strict=True))
        scripts = [self._draw_ownership_script(object_name, owner) for object_name, owner in ownerships]
        questions = [ScriptedQuestion("said", object_name, owner) for object_name, owner in ownerships]
        return scripts, self._rng.sample(questions, object_count)

    def _draw_ownership_script(self, object_name: str, owner: Person) -> Script:
        """In the shortest chats the owner states the fact. In others it may be reported, quoted or wrong."""
        others = [person for person in self._people if person != owner]
        if len(others) > 1:
            reporter, false_owner = self._rng.sample(others, 2)
        else:
            reporter = false_owner = others[0]

        def draw_line(speaker: Person, kind: str) -> ScriptLine:
            text = self._rng.choice(LINE_TEMPLATES[kind]).replace("THING", object_name)
            return ScriptLine(speaker, text.replace("OWNER", owner).replace("OTHER", false_owner))

        statement = draw_line(owner, "own")
        report = draw_line(reporter, "report")
        if self._turn_count == MIN_TURNS:
            return [statement]
        alternatives = [[statement], [report]]
        if self._turn_count >= MIN_COMPLEX_TURNS:
            quotation = draw_line(reporter, "quotation").text.replace("LINE", statement.text)
            alternatives += [
                [report],
                [statement, ScriptLine(reporter, quotation)],
                [draw_line(owner, "begun"), draw_line(reporter, "interruption"), draw_line(owner, "resumed")],
            ]
            if reporter != false_owner:
                corrections = [
                    draw_line(false_owner, "denial"),
                    draw_line(owner, "claim"),
                    draw_line(reporter, "retraction"),
                ]
                alternatives += [[draw_line(reporter, "rumour"), correction] for correction in corrections]
        script = self._rng.choice(alternatives)
        sympathy = draw_line(self._rng.choice(others), "sympathy")
        return [*script, sympathy] if self._rng.randrange(2) else script

    def _draw_request_scripts(self) -> tuple[list[Script], list[ScriptedQuestion]]:
        """Return no questions for a chat of two people, who have no choice of addressee."""
        speaker_count = len(self._people)
        helper_count = min(
            max(self._turn_count // TURNS_PER_HELPER, 1), speaker_count, MAX_ITEMS_PER_QUESTION
        )
        scripts: list[Script] = []
        questions: list[ScriptedQuestion] = []
        for helper in self._rng.sample(self._people, helper_count):
            others = [person for person in self._people if person != helper]
            waiting_asker, *other_askers = self._rng.sample(others, self._count_askers_per_helper())
            # The waiting asker has one closed request and the others up to two, so having one is no cue.
            closed_request = self._draw_closed_request(waiting_asker, helper) if other_askers else []
            open_request, _ = self._draw_closed_request(waiting_asker, helper)
            scripts.append([*closed_request, open_request])
            for asker in other_askers:
                requests = [self._draw_closed_request(asker, helper) for _ in range(self._rng.randint(1, 2))]
                scripts.append([line for request in requests for line in request])
            questions.append(ScriptedQuestion("ar", helper, waiting_asker))
        for _ in range(self._turn_count // TURNS_PER_EXTRA_REQUEST):
            asker, helper = self._rng.sample(self._people, 2)
            if ScriptedQuestion("ar", helper, asker) not in questions:
                scripts.append(self._draw_closed_request(asker, helper))
        return scripts, (questions if speaker_count > 2 else [])

    def _count_askers_per_helper(self) -> int:
        if self._turn_count == MIN_TURNS:
            return 1
        return min(len(self._people) - 1, 2 if self._turn_count <= MAX_SHORT_TURNS else 3)

    def _draw_closed_request(self, asker: Person, helper: Person) -> Script:
        """Return a question, followed by its answer or its withdrawal."""
        question, answer = self._rng.choice(LINE_TEMPLATES["asks"])
        is_withdrawn = self._turn_count >= MIN_COMPLEX_TURNS and self._rng.random() < WITHDRAWAL_PROBABILITY
        withdrawal = ScriptLine(asker, self._rng.choice(LINE_TEMPLATES["withdrawal"]), helper)
        closing_line = withdrawal if is_withdrawn else ScriptLine(helper, answer, asker)
        return [ScriptLine(asker, question, helper), closing_line]

    def _draw_filler_scripts(self, scripts: Sequence[Script]) -> list[Script] | None:
        """Return a line for each remaining turn, or None if too few remain to give everyone a turn."""
        script_speakers = {line.speaker for script in scripts for line in script}
        silent_people = [person for person in self._people if person not in script_speakers]
        free_turn_count = self._turn_count - sum(map(len, scripts)) - len(silent_people)
        if free_turn_count < 0:
            return None
        speakers = silent_people + self._rng.choices(self._people, k=free_turn_count)
        return [[ScriptLine(speaker, self._rng.choice(LINE_TEMPLATES["chatter"]))] for speaker in speakers]

    def _interleave_scripts(self, scripts: Sequence[Script]) -> list[ScriptLine]:
        timed_lines = []
        for script in scripts:
            time = self._rng.uniform(0, self._turn_count)
            for line in script:
                timed_lines.append((time, line))
                time += self._rng.uniform(0, MAX_LINE_GAP)
        return [line for _, line in sorted(timed_lines, key=lambda pair: pair[0])]


def _create_subset(
    name: str, standard_questions: tuple[str, ...], data_hash: str, **facts_hashes: str
) -> Subset:
    return Subset(
        name,
        "ladder",
        has_stretches=True,
        allows_truncation=False,
        is_scripted=True,
        excluded_questions=("next", "rg", "rs", "speak", "thread"),
        standard_questions=standard_questions,
        data_hash=data_hash,
        facts_hashes=facts_hashes,
    )


CORPUS = Corpus(
    name="ladder",
    subsets=(
        _create_subset("ladder", (), "561ed41f3996b09e", ar="c9c7e2be4c0e3c12", said="aa10b67fa6610fb6"),
        _create_subset(
            "ladder_short", ("ar", "said"), "1a0803fc51bfdda6", ar="bd2193d259a948bc", said="817eca1c59063199"
        ),
    ),
    load=generate_subset,
    source="generated from model-written lines",
    credit="mph-tasks",
    licence="MIT",
    is_synthetic=True,
)
