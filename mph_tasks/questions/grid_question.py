"""The forms of the paper's two questions: a chat log, and its grid of every input in every scheme."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from mph_tasks.core.corpus import Subset
from mph_tasks.core.question import LOG, Form, Question
from mph_tasks.prompts.grid import COMBINATIONS, MAIN_COMBINATION, MAIN_SCHEME, NOTE_COMBINATIONS, SCHEMES

PLAIN_LOG = Form(combination=LOG, version=2)


class GridQuestion(Question):
    """`template` is for the log form. The grid's templates are the schemes, which extend sections.jinja."""

    log_form = PLAIN_LOG  # the default form
    combinations: Sequence[str] = tuple(COMBINATIONS)
    has_decoys = False  # in the grid
    is_hashed_by_example = True

    def forms(self, subset: Subset, schemes: Sequence[str]) -> Iterator[Form]:
        """The grid is designed for windows of up to six people, so a subset of stretches has only the log."""
        log_form = replace(self.log_form, language=subset.language)
        if self.name in subset.excluded_questions:
            return
        if subset.has_messages:
            yield replace(log_form, tags=subset.get_tags(self.name))
        if subset.has_stretches:
            return
        for combination, scheme in product(self.combinations, schemes):
            form = self.create_grid_form(combination, scheme)
            lacks_messages = "conv" in COMBINATIONS[combination] and not subset.has_messages
            if not lacks_messages and form.note_scheme in (None, *subset.note_schemes):
                yield replace(form, tags=_get_grid_tags(subset, scheme))
        if subset.has_messages and self.picks_people:
            for form in (log_form, self.create_grid_form(MAIN_COMBINATION, MAIN_SCHEME)):
                yield replace(form, suffix=f"{form.suffix}_renamed", rotates_names=True)

    def create_grid_form(self, combination: str, scheme: str) -> Form:
        note_scheme = None
        if combination in NOTE_COMBINATIONS:
            note_scheme = scheme if scheme in SCHEMES else MAIN_SCHEME  # a user's scheme has no notes
        return Form(
            f"_{combination}_{scheme}",
            combination,
            scheme,
            note_scheme=note_scheme,
            has_decoys=self.has_decoys,
        )

    def get_template(self, form: Form) -> str | Path:
        return self.template if form.is_log else f"{form.scheme}.jinja"


def _get_grid_tags(subset: Subset, scheme: str) -> tuple[str, ...]:
    tags = subset.grid_tags if scheme in SCHEMES else ()
    # A subset without messages has no default task, so its grid tasks get the default task's tags.
    if not subset.has_messages and scheme in subset.note_schemes:
        tags += subset.tags
    return tags
