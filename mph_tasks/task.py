"""A task: a question about a subset, in one form, evaluated by one protocol."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from mph_tasks.core.corpus import Subset
from mph_tasks.core.prompt import Prompt
from mph_tasks.core.question import LOG, Form, Item, Question
from mph_tasks.prompts.chat_prompt import HISTORY_FORMATS, TRANSCRIPT, hash_chat_prompt, render_chat_prompt
from mph_tasks.prompts.few_shot import FewShotContext
from mph_tasks.prompts.log_prompt import hash_log_prompt, render_log_prompt
from mph_tasks.prompts.tagged_prompt import hash_tagged_prompt, render_tagged_prompt

if TYPE_CHECKING:
    from mph_tasks.prompts.bot_prompt import BotPrompt

LIKELIHOOD = "likelihood"  # the default protocol, which adds no suffix to a task's name
GENERATIVE = "generative"
GENERATIVE_VERSION = 3  # increment it if a change to the reply parser or the follow-up can change a score


@dataclass(frozen=True)
class Task:
    question: Question
    subset: Subset
    form: Form
    protocol: str = LIKELIHOOD
    shots: int = 0  # the number of few-shot examples before each item
    history: str = ""  # the history format in a generative task's name; empty for the default
    # Settings of a generative task that belong to the run, and so leave its name and its spec unchanged.
    bot_prompt: BotPrompt | None = None  # the user's own prompt, in place of ours
    repeats: int = 1  # the number of times that each item is asked

    @property
    def name(self) -> str:
        protocol_suffix = "" if self.protocol == LIKELIHOOD else f"_{self.protocol}"
        history_suffix = f"_{self.history}" if self.history else ""
        return (
            f"mph_{self.question.name}_{self.subset.name}{self.form.suffix}{protocol_suffix}{history_suffix}"
        )

    @property
    def tags(self) -> tuple[str, ...]:
        if self.is_generative and not self.history:
            return tuple(f"{tag}_{GENERATIVE}" for tag in self.form.tags)
        return self.form.tags if self.protocol == LIKELIHOOD else ()

    @property
    def version(self) -> int:
        protocol_version = GENERATIVE_VERSION if self.is_generative else 1
        return max(self.subset.version, self.form.version, protocol_version)

    @property
    def is_generative(self) -> bool:
        return self.protocol == GENERATIVE

    @property
    def has_prior(self) -> bool:
        """Whether each candidate's prior is scored, which only the likelihood protocol can do."""
        return self.form.has_prior and self.protocol == LIKELIHOOD

    @property
    def supports_few_shot(self) -> bool:
        return self.form.is_log and self.question.supports_few_shot and not self.is_generative

    @property
    def spec_fields(self) -> dict[str, Any]:
        """The fields that identify this task in a run file, by their stored keys."""
        return {
            "kind": self.question.name,
            "subset": self.subset.name,
            # A generative prompt is never one of the paper's grid, whose combinations include the default.
            "combination": LOG if self.is_generative else self.form.combination,
            "scheme": self._history_format if self.is_generative else self.form.scheme,
            "renamed": self.form.rotates_names,
            "protocol": self.protocol,
            "decoys": self.form.has_decoys,
            "shots": self.shots,
        }

    @property
    def _history_format(self) -> str:
        return self.history or TRANSCRIPT

    @property
    def metadata_name(self) -> str:
        return get_metadata_name(self.question.name, self.form.has_decoys)

    @property
    def is_pinned(self) -> bool:
        """Whether a run of this task can be validated without the data, which ranking requires."""
        return self.metadata_name in self.subset.facts_hashes

    def count_droppable_turns(self, item: Item) -> int:
        """Return how many of the oldest turns may be dropped to fit a model's context window."""
        if not self.subset.allows_truncation:
            return 0
        return max(self.question.count_droppable_turns(item), 0)

    def count_name_rotations(self, item: Item) -> int:
        """Return the number of prompts for `item`: one for each rotation of the other speakers' names."""
        return len(item.conversation.people) - 1 if self.form.rotates_names else 1

    def count_prompts(self, item: Item) -> int:
        """Return the number of prompts that are scored for `item`, without rendering them."""
        prompt_count = self.count_name_rotations(item) * (2 if self.has_prior else 1)
        if self.form.is_log and self.form.has_candidate_prefixes and self.protocol != GENERATIVE:
            prompt_count *= sum(map(len, item.scored_texts)) or len(item.candidates)
        return prompt_count * self.repeats

    def render_prompt(
        self,
        item: Item,
        special_tokens: Iterable[str] = (),
        dropped_turns: int = 0,
        rotation: int = 0,
        few_shot: FewShotContext | None = None,
        is_prior: bool = False,
    ) -> Prompt:
        """Return the prompt for `item`, without its `dropped_turns` oldest turns.

        The model's special tokens are escaped in all texts. `few_shot` applies only to a log form, as does
        the prior's prompt, which shows `few_shot.prior_context` instead of the item's turns.
        """
        if self.bot_prompt:
            return self.bot_prompt.render_request(item, self.form.language, special_tokens, dropped_turns)
        if self.is_generative:
            return render_chat_prompt(
                self.question, self.form, self._history_format, item, special_tokens, dropped_turns
            )
        if self.form.is_log:
            return render_log_prompt(
                self.question,
                self.form,
                item,
                special_tokens,
                dropped_turns,
                rotation,
                few_shot=few_shot or FewShotContext(),
                is_prior=is_prior,
            )
        return render_tagged_prompt(self.question, self.form, item, special_tokens, dropped_turns, rotation)

    @property
    def template_hash(self) -> str:
        """A hash of the prompt's wording, computed without the subset's data."""
        if self.is_generative:
            return hash_chat_prompt(self.question, self.form, self._history_format)
        if self.form.is_log:
            return hash_log_prompt(self.question, self.form)
        return hash_tagged_prompt(self.question, self.form)

    def render_yaml(self) -> str:
        """Return the task file for lm-eval's --include_path."""
        return (
            f"task: {self.name}\ntag: [{', '.join(self.tags)}]\n"
            "class: !function mph_tasks.harness.task.ChoiceTask\n"
        )


def get_metadata_name(question_name: str, has_decoys: bool) -> str:
    """Return the key that is shared by those tasks of a subset that have the same items."""
    return f"{question_name}_decoys" if has_decoys else question_name


def iter_likelihood_tasks(
    questions: Iterable[Question], subsets: Sequence[Subset], schemes: Sequence[str]
) -> Iterator[Task]:
    for question in questions:
        for subset in subsets:
            yield from (Task(question, subset, form) for form in question.forms(subset, schemes))


def list_generative_variants(task: Task) -> list[Task]:
    """Return the default generative variant of `task`, then one for each history format.

    Only the default form of a multiple-choice question has any.
    """
    if not task.question.is_choice or task.form.suffix:
        return []
    return [replace(task, protocol=GENERATIVE, history=history) for history in ("", *HISTORY_FORMATS)]
