"""A corpus, and the subsets of it that tasks are run on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from mph_tasks.core.conversation import Conversation
from mph_tasks.core.plugins import NAME_PATTERN
from mph_tasks.core.stretch import Stretch

STANDARD_SUITE = "mph_standard"
Language = Literal["en", "ja"]  # the languages that log prompts have names and wording for


@dataclass(frozen=True)
class Subset:
    name: str
    corpus: str  # a `Corpus.name`; a comparison pools the subsets of a corpus
    speakers: int | None = None  # the speaker count, if all its conversations have the same
    version: int = 1  # when its data changes, raise this above the version of each of its tasks
    tags: tuple[str, ...] = ()  # the lm-eval tags of its default tasks
    grid_tags: tuple[str, ...] = ()  # the lm-eval tags of its tasks in the paper's grid
    note_schemes: tuple[str, ...] = ()  # the schemes that it has notes for
    has_messages: bool = True  # False if it was published with notes only
    has_stretches: bool = False  # if false, each row is one conversation, with items only at its end
    # If false, an item that exceeds the context window is skipped, because the subset measures context use.
    allows_truncation: bool = True
    # Its chats were generated to answer their `scripted_questions`, and support no other question.
    is_scripted: bool = False
    language: Language = "en"
    excluded_questions: tuple[str, ...] = ()  # the questions that have no item in it
    standard_questions: tuple[str, ...] = ()  # the questions whose default tasks are in STANDARD_SUITE
    # By question name, the most accurate rule on its corpus, if that is not `Question.rule`.
    strongest_rules: Mapping[str, str] = field(default_factory=dict, compare=False)
    # The hash of its rows, and the hash of its `ItemMetadata` by `Task.metadata_name`.
    # A subset that has them is cached, and its tasks can be ranked.
    data_hash: str | None = None
    facts_hashes: Mapping[str, str] = field(default_factory=dict, compare=False)
    # Its dataset directory and its file there, unless `Corpus.load` provides its rows.
    directory: Path | None = None
    file_name: str = ""

    def get_tags(self, question_name: str) -> tuple[str, ...]:
        """Return the lm-eval tags of the default task of `question_name`."""
        return (*self.tags, STANDARD_SUITE) if question_name in self.standard_questions else self.tags


@dataclass(frozen=True)
class Corpus:
    name: str
    subsets: tuple[Subset, ...]
    load: Callable[[Subset], Iterable[Conversation] | Iterable[Stretch]]
    source: str  # `source`, `credit` and `licence` appear on the dataset card when it is published
    credit: str
    licence: str = ""
    bibtex: str = ""  # cited by a report that includes any of its subsets
    notes_author: str = ""  # the model that generated its notes, if it has any
    is_synthetic: bool = False  # real corpora are listed first

    def validate(self) -> None:
        """Raise `ValueError` if a declaration is invalid. It is called before any model is loaded."""
        for subset in self.subsets:
            if not NAME_PATTERN.fullmatch(subset.name):
                raise ValueError(
                    f"subset name={subset.name!r} must consist of lower-case letters, digits and _"
                )
            if subset.corpus != self.name:
                raise ValueError(f"subset {subset.name!r} needs corpus={self.name!r}, not {subset.corpus!r}")
