"""Reads DiscordChatExporter's JSON and CSV, which have one file per channel or per part of a channel."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import chain

import msgspec
import regex
from msgspec.structs import replace

from mph_tasks.ingest.readers.json_decoding import RawArray, RawObject, decode_elements
from mph_tasks.ingest.readers.person_ids import get_person_id
from mph_tasks.ingest.readers.records import (
    REASON_NOTICE,
    REASON_UNKNOWN_SPEAKER,
    ExportOrigin,
    RawMessage,
    RawPerson,
    ReaderRemark,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import SourceFile
from mph_tasks.ingest.readers.tabular.rows import Rows, format_cell, normalize_column_name, replay_rows
from mph_tasks.ingest.readers.tabular.tables import read_table

FORMAT_NAME = "a Discord export"
DELETED_USER_NAME = "Deleted User"  # all deleted accounts appear as this one user
CSV_COLUMNS = {"authorid", "date", "content", "attachments", "reactions"}
FULL_NAME_MENTION = regex.compile(r"(?<!\w)@(\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+)\b")
# The CSV has no type column, so only the text identifies a notice.
NOTICE_TEXT = re.compile(
    r"(?:Joined the server|Pinned a message|Started a thread|Left the group|Changed the channel (?:icon|name)"
    r"|(?:Added|Removed) a recipient|Added .{1,40} to the group|Removed .{1,40} from the group"
    r"|Started a call that lasted [\d,]+ minutes)\.|Changed the channel name: .*"
)
MENTION_MARKUP = re.compile(r"<@!?(\d+)>")
CUSTOM_EMOJI_MARKUP = re.compile(r"<a?(:\w+:)\d+>")


class DiscordUser(msgspec.Struct, rename="camel"):
    id: str
    name: str = ""
    nickname: str | None = None
    is_bot: bool = False
    discriminator: str | int | None = None

    @property
    def is_webhook(self) -> bool:
        """A bot account has a nonzero discriminator, and a webhook does not."""
        has_name = self.name not in ("", DELETED_USER_NAME)
        return self.is_bot and self.discriminator in ("0000", "0", 0) and has_name


class DiscordReaction(msgspec.Struct):
    users: list[DiscordUser] = []


class DiscordReference(msgspec.Struct, rename="camel"):
    message_id: str | None = None


class DiscordMessage(msgspec.Struct):
    id: str
    timestamp: datetime
    author: DiscordUser
    type: str = "Default"
    content: str = ""
    mentions: list[DiscordUser] = []
    reactions: list[DiscordReaction] = []
    reference: DiscordReference | None = None


def read_json_export(source: SourceFile, export: RawObject) -> RecordIterator:
    yield ExportOrigin(FORMAT_NAME)
    conversation = ("discord", str(msgspec.json.decode(export["channel"], type=dict)["id"]))
    names_by_webhook = defaultdict[str, set[str]](set)
    elements = msgspec.json.decode(export["messages"], type=RawArray)
    for message in decode_elements(source, elements, DiscordMessage):
        reacting_users = (user for reaction in message.reactions for user in reaction.users)
        for user in (message.author, *message.mentions, *reacting_users):
            yield from _create_people(user)
        if message.author.is_webhook:
            names_by_webhook[message.author.id].add(message.author.name)
        yield _convert_message(conversation, message)
    for webhook_id, names in names_by_webhook.items():
        if len(names) > 1:
            yield from (RawPerson(_get_persona_id(name), (name,), is_relayed=True) for name in sorted(names))
            yield ReaderRemark(
                f"The Discord webhook {webhook_id} posts under several names, as a bridge does. Each counts "
                f"as a bot, so its messages are left out. Pass --human NAME, or --human {webhook_id} for all."
            )


def read_discord_or_generic_table(source: SourceFile, rows: Rows, sheet_name: str = "") -> RecordIterator:
    """Read any table. If its header has `CSV_COLUMNS`, also remove Discord's notices and markup."""
    if (first_row := next(rows, None)) is None:
        return iter(())
    header, _ = first_row
    rows = chain([first_row], rows)
    if not CSV_COLUMNS.issubset(map(normalize_column_name, header)):
        return read_table(source, rows, sheet_name=sheet_name)
    if "speaker" not in source.options.columns:
        rows = _clear_webhook_ids(source, rows)
    return _postprocess_csv_records(read_table(source, rows, FORMAT_NAME, sheet_name))


def _convert_message(conversation: tuple[str, ...], message: DiscordMessage) -> RawMessage:
    author = message.author
    text = _strip_markup(message.content)
    for user in message.mentions:
        if user.is_webhook:  # its id does not identify the persona
            text = text.replace(f"@{user.id}", f"@{user.name}")
    if message.type not in ("Default", "Reply"):
        exclusion_reason = REASON_NOTICE
    else:
        exclusion_reason = REASON_UNKNOWN_SPEAKER if author.name == DELETED_USER_NAME else ""
    parent_id = message.reference.message_id if message.reference else None
    return RawMessage(
        conversation,
        _get_persona_id(author.name) if author.is_webhook else author.id,
        text,
        message.id,
        message.timestamp.timestamp(),
        reply_to=parent_id or "",
        exclusion_reason=exclusion_reason,
    )


def _get_persona_id(name: str) -> str:
    """A webhook sets a name per message, and one persona may post through several webhooks."""
    return f"webhook {get_person_id(name)}"


def _create_people(user: DiscordUser) -> Iterator[RawPerson]:
    if user.is_webhook:
        # `nickname` is looked up by `id`, so it may be the name of another persona.
        for name in filter(None, (user.name, user.nickname)):
            yield RawPerson(_get_persona_id(name), (user.id, name), is_bot=True)
    else:
        names = () if user.name == DELETED_USER_NAME else (user.name, user.nickname or "")
        yield RawPerson(user.id, (user.id, *names), user.is_bot)


def _clear_webhook_ids(source: SourceFile, rows: Rows) -> Rows:
    """Clear each AuthorID that has several Author values, so that Author identifies the speaker."""
    buffered_rows = [(source.position, header, list(row)) for header, row in rows]
    _, header, _ = buffered_rows[0]
    normalized_names = [normalize_column_name(name) for name in header]
    if "author" in normalized_names:
        id_index = normalized_names.index("authorid")
        name_index = normalized_names.index("author")
        rows_by_id = defaultdict[str, list[list[str]]](list)
        for _, _, row in buffered_rows:
            if len(row) > max(id_index, name_index):
                rows_by_id[format_cell(row[id_index])].append(row)
        for author_rows in rows_by_id.values():
            if len({get_person_id(format_cell(row[name_index])) for row in author_rows} - {""}) > 1:
                for row in author_rows:
                    row[id_index] = ""
    yield from replay_rows(source, buffered_rows, final_position=0)


def _postprocess_csv_records(records: RecordIterator) -> RecordIterator:
    """Exclude notices, strip markup, and add mentioned non-authors. People must precede messages."""
    author_names: set[str] = set()
    for record in records:
        if isinstance(record, RawPerson):
            author_names.update(name.lower() for name in record.names)
        elif isinstance(record, RawMessage):
            mentioned_names = FULL_NAME_MENTION.findall(record.text) if "@" in record.text else []
            for name in mentioned_names:
                if name.split()[0].lower() not in author_names and name.lower() not in author_names:
                    yield RawPerson(f"@{name}", (name,))  # the CSV does not map a nickname to its account
            exclusion_reason = (
                REASON_NOTICE if NOTICE_TEXT.fullmatch(record.text) else record.exclusion_reason
            )
            record = replace(record, text=_strip_markup(record.text), exclusion_reason=exclusion_reason)
        yield record


def _strip_markup(content: str) -> str:
    """Convert `<@123>` to `@123`, and `<:wave:456>` to `:wave:`."""
    return CUSTOM_EMOJI_MARKUP.sub(r"\1", MENTION_MARKUP.sub(r"@\1", content))
