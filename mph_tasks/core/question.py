"""A question, its items, and the forms in which it is prompted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mph_tasks.core.conversation import Conversation, Person, rename_people
from mph_tasks.core.corpus import Subset
from mph_tasks.core.graph import compute_graph_measures
from mph_tasks.core.measures import DEGREE, OUT_WEIGHT, SPEAKERS, TURNS, Measure
from mph_tasks.core.metrics import ACC, ACC_PMI, ACCURACY_METRICS, Metric
from mph_tasks.core.plugins import NAME_PATTERN
from mph_tasks.core.stretch import Stretch
from mph_tasks.errors import MphError


@dataclass(frozen=True, eq=False)
class Item:
    """The turns to show, and the candidate answers. Any of its texts may mention people."""

    conversation: Conversation  # its id is the item's
    candidates: tuple[str, ...]
    gold: int  # the index of the correct candidate
    decoys: tuple[int, ...] = ()  # the indices of any candidates that can never be correct
    details: Mapping[str, str] = field(default_factory=dict)  # extra variables for the question's template
    # If set, the texts that are scored instead of each candidate, which gets their mean probability.
    scored_texts: tuple[tuple[str, ...], ...] = ()
    stratum: int = 0  # for `Question.measures`, if it cannot be derived from the turns
    weight: float = 1  # its sampling weight, if the items are not a representative sample of the corpus
    # The accuracy of the best guess, if the correct answers are not evenly spread over the candidates.
    guess_accuracy: float | None = None
    has_typed_mentions: bool = False  # if false, a mention of a turn's addressee was removed from its text

    def __post_init__(self) -> None:
        if self.gold not in range(len(self.candidates)):
            raise MphError(
                f"Item {self.id!r}: gold={self.gold!r} is out of range for {len(self.candidates)} candidates."
            )

    @property
    def id(self) -> str:
        return self.conversation.id

    @property
    def chance(self) -> float:
        return self.guess_accuracy or 1 / len(self.candidates)

    def rename_people(self, names: Mapping[Person, Person]) -> Item:
        return replace(
            self,
            conversation=self.conversation.rename_people(names),
            candidates=tuple(rename_people(text, names) for text in self.candidates),
            details={name: rename_people(text, names) for name, text in self.details.items()},
            scored_texts=tuple(
                tuple(rename_people(text, names) for text in texts) for texts in self.scored_texts
            ),
        )

    def truncate_texts(self, max_characters: int) -> Item:
        """Return a copy in which no turn text or candidate exceeds `max_characters`."""
        turns = tuple(replace(turn, text=turn.text[:max_characters]) for turn in self.conversation.turns)
        candidates = tuple(text[:max_characters] for text in self.candidates)
        return replace(self, conversation=replace(self.conversation, turns=turns), candidates=candidates)


Rule = Callable[[Item], int]  # a baseline that needs no model; it returns a candidate's index
BINARY_ANSWERS = ("yes", "no")  # the candidates of a binary question
YES = BINARY_ANSWERS.index("yes")
# The reasons for skipping an item.
BEYOND_WINDOW = "beyond_window"
TUNED_ON = "tuned_on"
SKIP_REASONS = {BEYOND_WINDOW: "beyond the model's window", TUNED_ON: "in what the model was tuned on"}
LOG = "log"  # the `Form.combination` of a plain chat log, with ordinary names


class RuleSet(NamedTuple):
    """The rules that are reported for a subset."""

    by_name: Mapping[str, Rule]
    strongest: str | None  # the baseline of `lift`


@dataclass(frozen=True)
class Form:
    """One way to prompt a question."""

    suffix: str = ""  # of the task's name; empty for the default form
    combination: str = "conv"  # the inputs that it shows
    scheme: str = "default"  # the wording
    tags: tuple[str, ...] = ()
    rotates_names: bool = False  # each item is scored under every rotation of the other speakers' names
    note_scheme: str | None = None  # the scheme whose notes it shows
    # Another combination, which must drop the same turns to fit the context window.
    paired_combination: str | None = None
    version: int = 1  # of its tasks, unless their subset's is higher
    has_decoys: bool = False  # its items pass through `Question.add_decoys`
    # Each candidate is also scored after unrelated turns. That score is its prior, which `acc_pmi` subtracts.
    has_prior: bool = False
    # For a log: each candidate is inserted before the last line, and that line is scored.
    has_candidate_prefixes: bool = False
    language: str = "en"  # of the names and the wording in log prompts and generative prompts

    @property
    def is_log(self) -> bool:
        return self.combination == LOG


class Question(ABC):
    """A subclass sets the first five attributes, and implements `items`."""

    name: str  # as in mph_NAME_SUBSET
    title: str
    # A name under templates/prompts, or a path. It extends question.jinja, or log.jinja for a log form.
    template: str | Path
    rules: Mapping[str, Rule]
    rule: str | None  # the baseline of `lift`. None if an item has one candidate, a text to predict

    data_requirement = ""  # what a stretch needs to give items; `mph build` prints it if there are none
    min_turns = 3  # that remain after truncation
    special_rules: Mapping[str, Rule] = {}  # reported only for a subset that names one as its strongest
    stretch_rules: Mapping[str, Rule] = {}  # reported only for stretches
    picks_people = False  # its candidates, except any decoys, are the other speakers by recency
    is_yes_or_no = False
    supports_few_shot = True  # in a log form, other logs demonstrate the answer, so --num_fewshot applies
    is_hashed_by_example = False  # a tagged prompt's hash is that of an example, not of the template's source

    # Results
    # The accuracy that ranks models, in the forms that have it. Other forms are ranked by `acc`.
    primary_metric: Metric = ACC_PMI
    # The measures that lm-eval's table is stratified by. A key goes into metric names, as in `acc_KEY_2`.
    strata: Mapping[str, Measure] = {
        "degree": DEGREE,
        "weight": OUT_WEIGHT,
        "speakers": SPEAKERS,
        "turns": TURNS,
    }
    omitted_measures: Sequence[
        Measure
    ] = ()  # stored with its items, but irrelevant to it: no report has them
    is_plotted_by_graph = False  # a report on several models plots its accuracy by the paper's measures
    # If set, a verdict says whether accuracy falls with the degree. It completes "it ... less often".
    success_phrase = ""

    # Reports
    heading = ""  # of its column; by default, `title`
    description = ""  # what it asks, as one sentence; by default, `title`
    example = ""  # a short chat, with the correct answer after an arrow
    display_order = 100  # questions are listed in ascending order
    bibtex = ""  # cited by a report that includes it
    next_speaker_role = "next speaker"  # what the viewer calls `Conversation.next_speaker` of its items

    # Tuning
    tuning_order: int | None = None  # its index in the default of `mph tune --on`; None to leave it out
    # Forms that show one chat differently, by name. `mph tune` alternates them.
    views: Mapping[str, Form] = {}

    @abstractmethod
    def items(self, conversation: Conversation) -> Iterable[Item]:
        """Return any number of items, each with a distinct conversation id, as from `Conversation.before`."""

    def in_stretch(self, stretch: Stretch) -> Iterable[Item]:
        """Return the items of `stretch`: by default, those of the conversation before each asked turn."""
        return (item for index in stretch.asked for item in self.items(stretch.before(index)))

    def create_items(self, chat: Conversation | Stretch) -> Iterable[Item]:
        return self.in_stretch(chat) if isinstance(chat, Stretch) else self.items(chat)

    def to_learn(self, stretch: Stretch) -> Iterable[Item]:
        """Return the training items for `mph tune`. They need not be a balanced sample."""
        return self.in_stretch(stretch)

    def create_example_items(self, conversation: Conversation) -> Iterable[Item]:
        """Return synthetic items that cover all of the template's wording, for `prompt_hash`."""
        return self.items(conversation)

    def count_droppable_turns(self, item: Item) -> int:
        """Return how many of the oldest turns may be dropped to fit a model's context window."""
        return len(item.conversation.turns) - self.min_turns

    def add_decoys(self, item: Item) -> Item:
        """Return `item` with candidates added that can never be correct, for a form that `has_decoys`."""
        return item

    def get_rules(self, subset: Subset | None) -> RuleSet:
        strongest = subset.strongest_rules.get(self.name, self.rule) if subset else self.rule
        special_rules = {name: rule for name, rule in self.special_rules.items() if name == strongest}
        return RuleSet({**self.rules, **special_rules}, strongest)

    def forms(self, subset: Subset, schemes: Sequence[str]) -> Iterable[Form]:
        """Return the forms that `subset` supports. Each is a task, and joins a suite only by its `tags`."""
        return [Form(language=subset.language)] if subset.has_messages and not subset.is_scripted else []

    def get_template(self, form: Form) -> str | Path:
        return self.template

    def measures(self, item: Item) -> dict[str, float]:
        """Return the values by which results are stratified, keyed by `Measure.name`."""
        conversation = item.conversation
        measures = compute_graph_measures(conversation)
        if conversation.full_conversation:
            speakers = {conversation.next_speaker, *(turn.speaker for turn in conversation.turns)}
            measures["speakers"] = len(speakers)
        return measures

    def select_primary_metric(self, metric_names: Container[str]) -> Metric:
        """Return the accuracy that counts for a task that has the metrics `metric_names`."""
        return self.primary_metric if self.primary_metric.name in metric_names else ACC

    def counts_in_mean(self, subset: Subset | None) -> bool:
        """Return whether a mean over tasks includes its task on `subset`, which is None for a user's."""
        return True

    @property
    def is_choice(self) -> bool:
        return self.rule is not None

    def validate(self) -> None:
        """Raise `ValueError` if a declaration is invalid. It is called before any model is loaded."""
        if not self.title or not self.get_template(Form()):
            raise ValueError("a question needs a title and a template")
        if self.rule not in (None, *self.rules):
            raise ValueError(f"rule={self.rule!r} must be None or a key of rules: {list(self.rules)}")
        if self.primary_metric not in ACCURACY_METRICS.values():
            raise ValueError(f"primary_metric={self.primary_metric!r} is not one of ACCURACY_METRICS")
        for key, measure in self.strata.items():
            if not NAME_PATTERN.fullmatch(key):
                raise ValueError(f"strata key {key!r} must consist of lower-case letters, digits and _")
            if not isinstance(measure, Measure):
                raise ValueError(f"strata[{key!r}] must be a Measure, not {measure!r}")
            measure.validate()
        for key, form in self.views.items():
            if not isinstance(form, Form):
                raise ValueError(f"views[{key!r}] must be a Form, not {form!r}")
