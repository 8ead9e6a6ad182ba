"""Assigns a role, such as speaker or text, to a table's columns by their names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.ingest.readers.tabular.rows import normalize_column_name

# The recognized column names of each role, normalized, in order of precedence.
ROLE_HEADERS = {
    "speaker": "speakerid authorid senderid userid fromid speaker author sender username user from nick "
    "nickname speakername authorname sendername displayname realname fullname name participant who",
    "text": "text message content body utterance msg messagetext comment",
    "addressee": "addressee to recipient receiver addresseeid recipientid receiverid toid listener "
    "addresseename recipientname receivername toname",
    "reply_to": "replyto replytoid inreplyto inreplytoid replytomessageid parent parentid",
    "time": "timestamp datetime ts createdat sentat createdutc starttime start time date",
    "conversation": "conversationid conversation convid dialogueid dialogid dialogue chatid chat channelid "
    "channel channelname roomid room roomname chatname sessionid session meeting root threadid thread",
    "id": "id messageid msgid utteranceid commentid",
    "type": "subtype type",
    "bot": "isbot bot",
    "label": "",  # only by --column, since a column of that name can hold anything
}
REPEATABLE_ROLES = (
    "speaker",  # an id and names
    "conversation",  # a composite key
    "time",  # a date and a time of day
)
PERSON_PREFIX = "(?:speaker|author|sender|from|user|participant|member|poster|creator|person|profile|contact)"
FULL_NAME = "(?:(?:full|display|real|nick|screen|user|global)name|handle|login|nick|alias|email(?:address)?)"
NAME_PART = "(?:first|last|middle|given|family|sur|short)name"
SPEAKER_ID_COLUMN = re.compile(f"{PERSON_PREFIX}+name|{PERSON_PREFIX}*{FULL_NAME}")
SPEAKER_NAME_COLUMN = re.compile(
    f"{SPEAKER_ID_COLUMN.pattern}|{PERSON_PREFIX}*{NAME_PART}|speaker|author|sender"
)
ADDRESSEE_NAME_COLUMN = re.compile(
    f"(?:addressee|recipient|receiver|to)(?:user)?(?:name|{FULL_NAME}|{NAME_PART})"
)


class ColumnIndices(NamedTuple):
    """The indices of each role's columns in a header."""

    speaker: list[int]  # the first non-empty cell identifies the speaker
    text: list[int]
    addressee: list[int]
    reply_to: list[int]
    time: list[int]
    conversation: list[int]
    id: list[int]
    type: list[int]
    bot: list[int]
    label: list[int]
    speaker_names: list[int]  # more names to mask
    addressee_names: list[int]


def is_header(names: Sequence[str], options: ReaderOptions) -> bool:
    """Return whether `names` include a text column and a speaker column."""
    normalized_names = list(map(normalize_column_name, names))
    return all(_find_candidates(role, normalized_names, options) for role in ("text", "speaker"))


def resolve_columns(header: Sequence[str], options: ReaderOptions) -> ColumnIndices:
    """Raise `ValueError` if a role's column name is duplicated, or the text column is ambiguous."""
    normalized_names = list(map(normalize_column_name, header))
    indices_by_role = {}
    for role in ROLE_HEADERS:
        indices = _find_candidates(role, normalized_names, options)
        candidate_names = [normalized_names[index] for index in indices]
        if len(set(candidate_names)) < len(candidate_names):
            raise ValueError(f"two columns are named {header[indices[0]]!r}. Rename one")
        if role == "text" and len(indices) > 1 and candidate_names[0] != "text":
            alternatives = " and ".join(header[index] for index in indices)
            raise ValueError(f"{alternatives} could each be the text column. Pass --column text=NAME")
        if role == "speaker" or role in options.columns:
            indices_by_role[role] = indices
        elif role == "time" and len(indices) > 1 and candidate_names[-1] == "date":
            indices_by_role[role] = [indices[0], indices[-1]]
        else:
            indices_by_role[role] = indices[:1]
    used_indices = {index for indices in indices_by_role.values() for index in indices}
    unused_columns = [
        (index, name) for index, name in enumerate(normalized_names) if index not in used_indices
    ]
    return ColumnIndices(
        **indices_by_role,
        speaker_names=[index for index, name in unused_columns if SPEAKER_NAME_COLUMN.fullmatch(name)],
        addressee_names=[index for index, name in unused_columns if ADDRESSEE_NAME_COLUMN.fullmatch(name)],
    )


def _find_candidates(role: str, normalized_names: list[str], options: ReaderOptions) -> list[int]:
    """Return the indices of the columns that could have `role`, in order of precedence."""
    if role in options.columns:
        accepted_names = [normalize_column_name(name) for name in options.get_column_names(role)]
    else:
        default_names = ROLE_HEADERS[role].split()
        if role == "speaker" and set(default_names).isdisjoint(normalized_names):
            default_names = list(dict.fromkeys(filter(SPEAKER_ID_COLUMN.fullmatch, normalized_names)))
        reserved_names = {
            normalize_column_name(name)
            for other_role in options.columns
            for name in options.get_column_names(other_role)
        }
        accepted_names = [name for name in default_names if name not in reserved_names]
    return [
        index
        for accepted_name in accepted_names
        if accepted_name in normalized_names
        for index, name in enumerate(normalized_names)
        if name == accepted_name
    ]
