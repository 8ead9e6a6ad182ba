"""Loads prompt templates, and builds the variables that they are rendered with."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from mph_tasks.core.conversation import OUTSIDER, Conversation, Turn
from mph_tasks.core.question import Form, Item, Question
from mph_tasks.core.tags import SPEAKER_TAGS
from mph_tasks.errors import MphError
from mph_tasks.prompts.escaping import get_escaper
from mph_tasks.prompts.grid import COMBINATIONS, SCHEMES
from mph_tasks.prompts.speaker_names import NAME_POOLS
from mph_tasks.utils.resources import TEMPLATES_DIRECTORY

PROMPTS_DIRECTORY = TEMPLATES_DIRECTORY / "prompts"
_EXAMPLE_NOTES = dict.fromkeys(SCHEMES, "note")
EXAMPLE_CONVERSATION = Conversation(  # run files store hashes of its prompts, so it must never change
    id="",
    turns=tuple(Turn(tag, SPEAKER_TAGS[0], False, "text") for tag in SPEAKER_TAGS),
    next_speaker=SPEAKER_TAGS[0],
    addressee=SPEAKER_TAGS[1],
    responses=("one", "two"),
    summary=_EXAMPLE_NOTES,
    description=_EXAMPLE_NOTES,
    people=SPEAKER_TAGS,
)


class LoadedTemplate(NamedTuple):
    compiled: jinja2.Template
    source: str


@dataclass(frozen=True)
class TemplateConfig:
    """A template, and those of its inputs that are the same for all items."""

    template: str | Path
    kind: str  # the name of the question, or of the note to generate
    form: Form
    schemes_directory: Path | None = None
    note_layout: int = 1  # 1 for labelled lines, 2 for numbered lines

    @classmethod
    def from_question(
        cls, question: Question, form: Form, schemes_directory: Path | None = None
    ) -> TemplateConfig:
        return cls(question.get_template(form), question.name, form, schemes_directory)

    def load_template(self) -> LoadedTemplate:
        return _load_template(self.template, self.schemes_directory)

    def render_part(
        self, part: str, speakers: tuple[str, ...], outsider: str, variables: Mapping[str, Any]
    ) -> str:
        """Render the branch of the template that `part` selects, such as "user" or "answer"."""
        combination = self.form.combination
        with _wrap_template_errors(self.template):
            return self.load_template().compiled.render(
                {"language": self.form.language, **variables},
                part=part,
                kind=self.kind,
                inputs=COMBINATIONS.get(combination, (combination,)),
                note_layout=self.note_layout,
                speakers=speakers,
                other=outsider,
            )


class PromptContext:
    """The template variables of one item, with all of its texts escaped.

    The people of `item` must have their names already: either `speaker_tags`, or else ordinary names.
    `turns` are the turns to show.
    """

    def __init__(
        self,
        config: TemplateConfig,
        item: Item,
        turns: Sequence[Turn],
        special_tokens: Iterable[str],
        speaker_tags: tuple[str, ...] = (),
    ) -> None:
        self.config = config
        self.item = item
        self._speakers = speaker_tags or item.conversation.people
        self._outsider = OUTSIDER if speaker_tags else NAME_POOLS[config.form.language].words[OUTSIDER]
        self._escaper = get_escaper(config.load_template().source, speaker_tags, tuple(special_tokens))
        self.turns = self.escape_turns(turns)
        self.details = {name: self.escape_line(text) for name, text in item.details.items()}

    def render_part(self, part: str, **extra_variables: Any) -> str:
        variables = {
            "turns": self.turns,
            "speaker": self.item.conversation.next_speaker,
            **extra_variables,
            **self.details,
        }
        return self.config.render_part(part, self._speakers, self._outsider, variables)

    def list_scored_texts(self) -> list[str]:
        """Return the item's candidates, or its flattened `scored_texts` if it has any."""
        texts = (
            chain.from_iterable(self.item.scored_texts) if self.item.scored_texts else self.item.candidates
        )
        return list(map(self.escape_line, texts))

    def escape_markup(self, text: str) -> str:
        return self._escaper.escape_markup(text)

    def escape_line(self, text: str) -> str:
        return self._escaper.escape_line(text)

    def escape_turns(self, turns: Sequence[Turn]) -> list[Turn]:
        return list(map(self._escaper.escape_turn, turns))


@contextmanager
def _wrap_template_errors(template: str | Path) -> Iterator[None]:
    try:
        yield
    except (jinja2.TemplateError, UnicodeDecodeError) as error:
        location = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise MphError(f"The template {template}{location} cannot be rendered: {error}") from None


@cache
def _load_template(template: str | Path, schemes_directory: Path | None) -> LoadedTemplate:
    search_path = [PROMPTS_DIRECTORY, PROMPTS_DIRECTORY / "schemes"]
    if isinstance(template, Path):
        search_path.append(template.parent)
    elif schemes_directory:
        search_path.append(schemes_directory)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(search_path, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    with _wrap_template_errors(template):
        compiled = environment.get_template(template.name if isinstance(template, Path) else template)
    compiled.globals = dict(compiled.globals)  # each render copies them, which is slow for jinja's ChainMap
    source = Path(compiled.filename or "").read_text(encoding="utf-8-sig")
    if not environment.parse(source).find(jinja2.nodes.Extends):
        raise MphError(
            f'{template} must begin with {{% extends "medium.jinja" %}} if it is a scheme, or else with '
            '{% extends "question.jinja" %}.'
        )
    return LoadedTemplate(compiled, source)
