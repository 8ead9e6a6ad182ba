"""The user's own prompt for `speak`, from a YAML file. A request has its wording, and none of ours."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import jinja2
import jinja2.meta
import pydantic
import yaml
from jinja2.sandbox import ImmutableSandboxedEnvironment

from mph_tasks.core.conversation import Turn
from mph_tasks.core.prompt import ChatMessage, ChatPrompt
from mph_tasks.core.question import BINARY_ANSWERS, Item
from mph_tasks.errors import MphError, create_read_error, wrap_errors
from mph_tasks.prompts.escaping import get_token_escaper
from mph_tasks.prompts.speaker_names import assign_names
from mph_tasks.utils.hashing import compute_digest

MAX_FILE_BYTES = 1 << 20
TURN_VARIABLES = ("speaker", "addressee", "text", "assistant")
# As patterns, [NO REPLY] matches any one of its characters, and <|silent|> any < or >.
UNESCAPED_MARKER = re.compile(r"\^?(?:\[[^\W\d]{2}[\w -]+\]|<\|\w+\|>)\$?")
COMMENT_IN_TEXT = re.compile(r"[ \t]+#\S")  # such as a channel's name
_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
type Text = Annotated[str, pydantic.Field(pattern=r"\S")]


class BotPromptFile(pydantic.BaseModel, extra="forbid", frozen=True):
    """The file's keys."""

    assistant: Text
    system: str = ""
    turn: Text
    history: Literal["messages", "transcript"] = "messages"
    question: str = ""
    silent_pattern: Text | None = None
    json_field: Text | None = None

    @pydantic.field_validator("turn")
    @classmethod
    def _validate_turn(cls, source: str) -> str:
        try:
            variables = _find_variables(source)
        except jinja2.TemplateSyntaxError as error:
            raise ValueError(f"line {error.lineno}: {error.message}") from None
        if unknown_variables := variables - set(TURN_VARIABLES):
            raise ValueError(f"{min(unknown_variables)} is not one of {', '.join(TURN_VARIABLES)}")
        if "text" not in variables:
            raise ValueError("it must contain {{ text }}")
        return source

    @pydantic.field_validator("silent_pattern")
    @classmethod
    def _validate_pattern(cls, pattern: str) -> str:
        pattern = pattern.rstrip("\n")  # a YAML block ends with one, and a reply is stripped
        if UNESCAPED_MARKER.fullmatch(pattern):
            escaped_pattern = re.sub(r"[][|]", r"\\\g<0>", pattern)
            raise ValueError(f"{pattern} matches a single character. Write '{escaped_pattern}'")
        try:
            re.compile(pattern)
        except re.PatternError as error:
            raise ValueError(f"it is not a regular expression: {error}") from None
        return pattern

    @pydantic.model_validator(mode="after")
    def _validate_rule(self) -> Self:
        if (self.silent_pattern is None) == (self.json_field is None):
            raise ValueError("give exactly one of silent_pattern and json_field")
        return self


class BotPrompt:
    def __init__(self, file_name: str, content: BotPromptFile) -> None:
        self.file_name = file_name
        self.content = content
        self._template = _ENVIRONMENT.from_string(content.turn)
        self._shows_addressee = "addressee" in _find_variables(content.turn)

    @cached_property
    def hash(self) -> str:
        return compute_digest(self.content.model_dump(exclude_defaults=True))

    def render_request(
        self, item: Item, language: str, special_tokens: Iterable[str] = (), dropped_turns: int = 0
    ) -> ChatPrompt:
        """The member whom `item` asks about gets the bot's name, and the others get ordinary names."""
        content = self.content
        item = assign_names(item, language, fixed_names={item.details["member"]: content.assistant})
        escape_text = get_token_escaper(tuple(special_tokens))
        messages: list[ChatMessage] = [
            {
                "role": "assistant" if turn.speaker == content.assistant else "user",
                "content": self.render_turn(turn, escape_text(turn.text), item.has_typed_mentions),
            }
            for turn in item.conversation.turns[dropped_turns:]
        ]
        if content.history == "transcript":
            lines = (message["content"].removesuffix("\n") for message in messages)
            messages = [{"role": "user", "content": "\n".join(lines)}]
        if content.question:
            messages.append({"role": "user", "content": content.question})
        *history, last_message = messages
        return ChatPrompt(
            system=content.system,
            user=last_message["content"],
            answer="",
            continuations=tuple(f" {answer}" for answer in BINARY_ANSWERS),
            history=tuple(history),
            option_texts=(),
        )

    def render_turn(self, turn: Turn, text: str, has_typed_mentions: bool = False) -> str:
        """A mention that the dataset removed from `text` returns to its start, if the template omits it."""
        addressee = "" if turn.inferred else turn.addressee
        if addressee and not self._shows_addressee and not has_typed_mentions:
            text = f"@{addressee} {text}".rstrip()
        with wrap_errors(f"Cannot read {self.file_name}: turn"):
            return self._template.render(
                speaker=turn.speaker, addressee=addressee, text=text, assistant=self.content.assistant
            )


def read_bot_prompt(path: Path) -> BotPrompt:
    """Raise `MphError`, with the key at fault, if the file is invalid."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise MphError(f"{path} is too large for a prompt: the limit is {MAX_FILE_BYTES:,} bytes.")
    try:
        prompt = BotPrompt(path.name, BotPromptFile.model_validate(_parse_yaml(path.read_bytes())))
    except pydantic.ValidationError as error:
        raise create_read_error(path, ValueError(_describe_validation_error(error))) from None
    except ValueError as error:
        raise create_read_error(path, error) from None
    for is_inferred in (False, True):
        prompt.render_turn(Turn("Anna", "Brian", is_inferred), "text")
    return prompt


def _find_variables(template_source: str) -> set[str]:
    return jinja2.meta.find_undeclared_variables(_ENVIRONMENT.parse(template_source))


def _parse_yaml(source: bytes) -> dict[str, object]:
    """Every scalar stays a string, so that the pattern NO is not read as false."""
    try:
        root = yaml.compose(source, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line_index = error.problem_mark.line if error.problem_mark else 0
        keys = re.findall(rb"(?m)^(\w+):", b"\n".join(source.splitlines()[: line_index + 1]))
        location = f"line {line_index + 1}" + (f", in {keys[-1].decode()}" if keys else "")
        raise ValueError(
            f"{location}: {error.problem}. Put a value that has a colon, a brace or a backslash "
            "in single quotes"
        ) from None
    except yaml.YAMLError as error:
        raise ValueError(f"{' '.join(str(error).split())}. Save it as UTF-8") from None
    if not isinstance(root, yaml.MappingNode):
        raise ValueError(f"it must be a YAML mapping with the keys {', '.join(BotPromptFile.model_fields)}")
    content = {}
    key_counts = Counter(str(key.value) for key, _ in root.value)
    for key, value in root.value:
        if key_counts[str(key.value)] > 1:
            raise ValueError(f"{key.value} is given twice")
        if not isinstance(value, yaml.ScalarNode):
            raise ValueError(f"{key.value} must be a text. Put one that starts with {{ or [ in single quotes")
        is_plain = value.style is None
        if is_plain and COMMENT_IN_TEXT.match(value.end_mark.buffer or "", value.end_mark.pointer):
            raise ValueError(
                f"{key.value} would end at its #, which starts a comment. Put it in single quotes"
            )
        if not (is_plain and value.value in ("null", "~")):
            content[str(key.value)] = value.value
    return content


def _describe_validation_error(error: pydantic.ValidationError) -> str:
    """An unknown key comes first, because a misspelt one also makes another key missing."""
    detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    key = "".join(map(str, detail["loc"][:1]))
    messages_by_type = {
        "extra_forbidden": f"{key} is not one of the keys {', '.join(BotPromptFile.model_fields)}",
        "missing": f"the key {key} is missing",
        "string_pattern_mismatch": f"{key} is empty",
    }
    message = detail["msg"].removeprefix("Value error, ")
    return messages_by_type.get(detail["type"], f"{key}: {message}" if key else message)
