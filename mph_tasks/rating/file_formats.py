"""The schemas of a rating study's files. Every later release must read them."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt

from mph_tasks.utils.files import write_text
from mph_tasks.utils.schema import StoredModel, check_format, open_stored_json

NEWEST_FORMAT = 1


class RatingStudyFile(StoredModel):
    description: ClassVar[str]  # completes "Cannot read PATH as ..."

    format: Literal[1] = Field(alias="format", default=1)

    @classmethod
    def read_file(cls, path: Path) -> Self:
        with open_stored_json(path, f"{path} as {cls.description}") as content:
            if isinstance(content, dict) and "tasks" in content:
                raise ValueError("it is a run file")
            check_format(content, NEWEST_FORMAT)
            return cls.model_validate(content)

    def write_file(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=1) + "\n")


class StoredTurn(StoredModel):
    speaker: str = Field(alias="speaker")
    text: str = Field(alias="text")


class StoredReply(StoredModel):
    task: str = Field(alias="task")
    id: str = Field(alias="id")  # of the item
    turns: list[StoredTurn] = Field(alias="turns")
    reply: str = Field(alias="reply")
    cut_off: bool = Field(alias="cut_off")  # generation stopped at the token limit
    true_reply: str = Field(alias="true_reply")


class ReplyFile(RatingStudyFile):
    """The output of `mph reply`."""

    description = "replies"

    model: str = Field(alias="model")
    tuned: str | None = Field(alias="tuned", default=None)  # "from BASE_MODEL ...", after `mph tune`
    replies: list[StoredReply] = Field(alias="replies")


class RatingKeyEntry(StoredModel):
    id: str = Field(alias="id")  # of the item
    models: list[NonNegativeInt] = Field(alias="models")  # by side, an index into `RatingKey.models`


class RatingKey(RatingStudyFile):
    """Maps a page's entries to their items and models. Raters must not get it."""

    description = "a rating key"

    page: str = Field(alias="page")  # the page's random id
    mode: Literal["pairwise", "single"] = Field(alias="mode")
    models: list[str] = Field(alias="models")
    entries: list[RatingKeyEntry] = Field(alias="entries")


class RatingFile(RatingStudyFile):
    """The file that a rater saves from the page."""

    description = "ratings"

    page: str = Field(alias="page")  # equals `RatingKey.page`
    rater: str = Field(alias="rater")
    browser: str = Field(alias="browser")  # the random id of the browser that saved the file
    saved: int = Field(alias="saved")  # Unix time in milliseconds
    # By entry index and criterion, the index of the chosen side or quality level.
    answers: dict[NonNegativeInt, dict[str, NonNegativeInt]] = Field(alias="answers")
