"""The stored records of a task's items and of a model's responses, from which answers are computed."""

import json
from collections.abc import Mapping, Sequence, Sized
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from mph_tasks.core.corpus import Subset
from mph_tasks.core.question import Item, Question
from mph_tasks.utils.hashing import compute_digest
from mph_tasks.utils.schema import StoredModel

MAX_MAGNITUDE = 10**9  # far above any real count or score, and low enough that no sum overflows

SingleLineText = Annotated[str, Field(pattern=r"^[^\p{Cc}]*$", max_length=300)]
Identifier = Annotated[str, Field(pattern=r"^\w+$")]
Index = Annotated[int, Field(ge=0, le=MAX_MAGNITUDE)]
Count = Annotated[int, Field(ge=1, le=MAX_MAGNITUDE)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Logprob = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=0)]
Number = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
# An item in lm-eval's log: for each name rotation, an entry per candidate, or one entry with the pick.
LoggedResponse = Sequence[Sequence[Mapping[str, Any]]]


class StrictRecord(StoredModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ItemMetadata(StrictRecord):
    """The properties of a question's items that do not depend on a model. Every list is parallel to `ids`."""

    # This and the next three fields are copied from the question.
    title: SingleLineText = Field(alias="title")
    rule: SingleLineText | None = Field(alias="rule")
    picks_people: bool = Field(alias="picks_people")
    is_yes_or_no: bool = Field(alias="is_yes_or_no", default=False)
    ids: list[SingleLineText] = Field(alias="ids", min_length=1)
    # None if each item is the only one from its source
    sources: list[SingleLineText] | None = Field(alias="sources", default=None)
    stretches: list[SingleLineText] | None = Field(alias="stretches", default=None)  # each item's stretch id
    # sampling weights, if the items are not a representative sample
    weights: list[Annotated[float, Field(ge=0, le=MAX_MAGNITUDE)]] | None = Field(
        alias="weights", default=None
    )
    candidates: list[Count] = Field(alias="candidates")
    gold: list[Index] = Field(alias="gold")
    chance: list[Fraction] = Field(alias="chance")  # the accuracy of a guess among all candidates
    # the indices of the candidates that can never be correct, if any
    decoys: list[list[Index]] | None = Field(alias="decoys", default=None)
    sizes: list[Count] | None = Field(alias="sizes", default=None)  # the byte count of a text to predict
    measures: dict[Identifier, list[Number]] = Field(alias="measures")
    rules: dict[SingleLineText, list[bool]] = Field(alias="rules")  # whether each rule is correct

    @classmethod
    def from_items(cls, question: Question, items: Sequence[Item], subset: Subset | None) -> Self:
        items = sorted(items, key=lambda item: item.id)
        rule_set = question.get_rules(subset)
        rules = dict(rule_set.by_name)
        if items[0].conversation.full_conversation:
            rules |= question.stretch_rules
        sources = [item.conversation.source or item.id for item in items]
        stretch_ids = [stretch.id for item in items if (stretch := item.conversation.full_conversation)]
        item_measures = [question.measures(item) for item in items]
        sizes = None
        if not question.is_choice:
            sizes = [count_scored_bytes(item.candidates[item.gold]) for item in items]
        return cls(
            title=question.title,
            rule=rule_set.strongest,
            picks_people=question.picks_people,
            is_yes_or_no=question.is_yes_or_no,
            ids=[item.id for item in items],
            stretches=stretch_ids or None,
            weights=[item.weight for item in items] if question.is_yes_or_no else None,
            sources=sources if any(item.conversation.source for item in items) else None,
            candidates=[len(item.candidates) for item in items],
            gold=[item.gold for item in items],
            chance=[item.chance for item in items],
            decoys=[list(item.decoys) for item in items] if any(item.decoys for item in items) else None,
            sizes=sizes,
            measures={name: [measures[name] for measures in item_measures] for name in item_measures[0]},
            rules={name: [rule(item) == item.gold for item in items] for name, rule in rules.items()},
        )

    @model_validator(mode="after")
    def _validate_columns(self) -> Self:
        columns: list[Sized | None] = [
            self.ids,
            self.sources,
            self.stretches,
            self.weights,
            self.candidates,
            self.gold,
            self.chance,
            self.decoys,
            self.sizes,
        ]
        columns += [*self.measures.values(), *self.rules.values()]
        if {len(column) for column in columns if column is not None} != {len(set(self.ids))}:
            raise ValueError("every list in facts needs one value for each distinct id")
        for gold, count in zip(self.gold, self.candidates, strict=True):
            if gold >= count:
                raise ValueError(f"gold={gold} is out of range for {count} candidates")
        for decoys, gold, count in zip(self.decoys or (), self.gold, self.candidates, strict=False):
            if not set(decoys) <= set(range(count)) - {gold}:
                raise ValueError(f"decoys={decoys} must be below {count} and exclude gold={gold}")
        if self.is_yes_or_no and (not self.weights or set(self.candidates) != {2} or self.rule is None):
            raise ValueError("is_yes_or_no requires two candidates for each item, weights and a rule")
        if self.rule is None and not self.sizes:
            raise ValueError("sizes is required if rule is null")
        if self.rule is not None and self.rule not in self.rules:
            raise ValueError(f"rule={self.rule!r} is not a key of rules")
        return self

    @property
    def hash(self) -> str:
        """A hash of every field that affects a score, independent of the order of the keys."""
        content = self.model_dump()
        del content["title"]
        for key in ("decoys", "is_yes_or_no", "stretches", "weights"):
            if not content[key]:
                del content[key]
        return compute_digest(json.dumps(content, sort_keys=True))


class Usage(StrictRecord):
    """The token usage and the duration of each generated reply."""

    tokens_in: list[Index | None] = Field(alias="tokens_in")
    tokens_out: list[Index | None] = Field(alias="tokens_out")
    seconds: list[Annotated[float, Field(ge=0, le=MAX_MAGNITUDE)]] = Field(alias="seconds")
    messages: list[Count] = Field(alias="messages")
    joined: list[bool] = Field(alias="joined")
    # Whether the first reply was unparsed, so that the option alone was requested.
    followed_up: list[bool] | None = Field(alias="followed_up", default=None)


class Responses(StrictRecord):
    """A model's output for each item: every candidate's score under each name rotation, or else its pick."""

    ids: list[SingleLineText] = Field(alias="ids", min_length=1)
    logprobs: list[list[Logprob]] | None = Field(alias="logprobs", default=None)
    # the log-probabilities after the prior's prompt, if the form has one
    priors: list[list[Logprob]] | None = Field(alias="priors", default=None)
    tokens: list[list[Count]] | None = Field(alias="tokens", default=None)
    # the scored byte count of each text to predict, if any was truncated
    sizes: list[Count] | None = Field(alias="sizes", default=None)
    # None for an item with no single answer
    picks: list[Index | None] | None = Field(alias="picks", default=None)
    # "answered", or why there is no pick.
    statuses: list[Identifier] | None = Field(alias="statuses", default=None)
    # For each item, the picks of the requests after the first, if it was asked several times.
    repeat_picks: list[list[Index | None]] | None = Field(alias="repeat_picks", default=None)
    usage: Usage | None = Field(alias="usage", default=None)
    # the skip reason of each skipped item, by id; those are not in `ids`
    unasked: dict[SingleLineText, Identifier] = Field(alias="unasked", default={})
    # By item id: a written reply, and then any reply to the follow-up. They can quote the chat, so they are
    # never serialized with the rest.
    reply_texts: dict[str, list[str]] = Field(alias="reply_texts", default_factory=dict, exclude=True)

    @classmethod
    def from_logged(cls, logged_responses: Mapping[str, LoggedResponse]) -> Self:
        """`logged_responses` is keyed by item id."""
        skip_reasons = {
            item_id: rotations[0][0]["unasked"]
            for item_id, rotations in sorted(logged_responses.items())
            if "unasked" in rotations[0][0]
        }
        ids = sorted(logged_responses.keys() - skip_reasons.keys())
        if not ids:
            raise ValueError("no item was asked")
        rows = [[entry for rotation in logged_responses[item_id] for entry in rotation] for item_id in ids]
        entry_keys = rows[0][0].keys()

        def get_pick_column(key: str) -> list[Any]:
            return [entry[key] for (entry,) in rows]

        def get_score_column(key: str) -> list[list[Any]] | None:
            return [[entry[key] for entry in row] for row in rows] if key in entry_keys else None

        if "pick" in entry_keys:
            usage = None
            if Usage.get_stored_keys() - {"followed_up"} <= entry_keys:
                usage_keys = Usage.get_stored_keys() & entry_keys
                usage = Usage.model_validate({key: get_pick_column(key) for key in usage_keys})
            return cls(
                ids=ids,
                picks=get_pick_column("pick"),
                statuses=get_pick_column("status"),
                repeat_picks=get_pick_column("repeat_picks") if "repeat_picks" in entry_keys else None,
                usage=usage,
                reply_texts={
                    item_id: texts
                    for item_id, (entry,) in zip(ids, rows, strict=True)
                    if (texts := _list_reply_texts(entry))
                },
                unasked=skip_reasons,
            )
        is_truncated = any(len(row) == 1 and row[0].get("shortened") for row in rows)
        return cls(
            ids=ids,
            logprobs=get_score_column("logprob"),
            priors=get_score_column("prior"),
            tokens=get_score_column("tokens"),
            unasked=skip_reasons,
            sizes=[count_scored_bytes(row[0]["candidate"]) for row in rows] if is_truncated else None,
        )

    @model_validator(mode="after")
    def _validate_columns(self) -> Self:
        columns = (self.logprobs, self.tokens) if self.picks is None else (self.picks, self.statuses)
        lengths = {len(column or ()) for column in columns}
        lengths |= {
            len(column)
            for column in (self.ids, self.priors, self.sizes, self.repeat_picks)
            if column is not None
        }
        lengths |= {len(column) for _, column in self.usage or () if column is not None}
        if lengths != {len(set(self.ids) - self.unasked.keys())}:
            raise ValueError(
                "every list in scores needs one entry for each distinct id that is not in unasked"
            )
        if self.repeat_picks and (
            self.picks is None or len(set(map(len, self.repeat_picks))) > 1 or not self.repeat_picks[0]
        ):
            raise ValueError(
                "repeat_picks requires picks, and the same positive number of entries for each item"
            )
        for pick, status in zip(self.picks or (), self.statuses or (), strict=False):
            if (pick is None) == (status == "answered"):
                raise ValueError(f'pick={pick} with status={status!r}: "answered", and only that, has a pick')
        return self


def _list_reply_texts(entry: Mapping[str, Any]) -> list[str]:
    """A server can send half of a surrogate pair, which no file can hold."""
    texts = (entry.get("reply"), entry.get("follow_up_reply"))
    return [text.encode(errors="replace").decode() for text in texts if isinstance(text, str)]


def count_scored_bytes(text: str) -> int:
    """Return the UTF-8 length of `text` as it is scored: on one line, with a leading space."""
    return 1 + len(" ".join(text.split()).encode())
