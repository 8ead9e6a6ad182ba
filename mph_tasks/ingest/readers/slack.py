"""Reads a Slack export: users.json, and one directory per channel with one file per day."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from mph_tasks.errors import create_read_error
from mph_tasks.ingest.readers.json_decoding import JsonObject, RawArray, decode_elements, decode_json
from mph_tasks.ingest.readers.records import (
    REASON_BOT,
    REASON_NOTICE,
    REASON_UNKNOWN_SPEAKER,
    ExportOrigin,
    RawMessage,
    RawPerson,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import ReaderOptions, SourceFile, SourcePath

USER_MESSAGE_SUBTYPES = {None, "thread_broadcast", "reply_broadcast", "me_message", "file_share"}
MARKUP = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")  # the sigil, the target and the label
DAY_FILE_NAME = re.compile(r"\d{4}-\d\d-\d\d\.json")
CHANNEL_LIST_FILE_NAMES = ("channels.json", "groups.json", "mpims.json", "dms.json")
SLACKBOT_ID = "USLACKBOT"  # users.json does not mark it as a bot


class SlackNames(msgspec.Struct):
    """The fields that identify a person."""

    name: str | None = None
    real_name: str | None = None
    display_name: str | None = None
    first_name: str | None = None
    last_name: str | None = None
    email: str | None = None
    skype: str | None = None


class SlackProfile(SlackNames):
    bot_id: str | None = None
    api_app_id: str | None = None


class SlackUser(SlackNames, kw_only=True):
    id: str
    is_bot: bool | None = None
    is_workflow_bot: bool | None = None
    profile: SlackProfile | None = None

    @property
    def is_app(self) -> bool:
        if self.profile and (self.profile.bot_id or self.profile.api_app_id):
            return True
        return bool(self.is_bot or self.is_workflow_bot or self.id == SLACKBOT_ID)


class SlackChannel(msgspec.Struct):
    id: str = ""
    name: str | None = None  # None for direct messages, whose directory is named by `id`


class SlackMessage(msgspec.Struct):
    ts: str
    user: str | None = None
    text: str | None = None
    subtype: str | None = None
    bot_id: str | None = None
    thread_ts: str | None = None
    user_profile: SlackNames | None = None
    file: msgspec.Raw = msgspec.Raw()  # only in old exports, in which `text` just announces the upload


class SlackChannelIndex:
    """Identifies channels by id, since workspaces can share a name and exports can share a channel."""

    def __init__(self) -> None:
        self._channel_ids_by_workspace: dict[str, dict[str, str]] = {}

    def get_conversation_key(self, source: SourceFile) -> tuple[str, ...]:
        if not DAY_FILE_NAME.fullmatch(source.name):
            return ("slack", str(source.path))
        absolute_path = source.path.absolute() if isinstance(source.path, Path) else source.path
        day_file = SourceFile(absolute_path, source.options)
        channel_name = day_file.directory.name
        workspace = str(day_file.grandparent_directory)
        if workspace not in self._channel_ids_by_workspace:
            channel_ids = _read_channel_ids(day_file.grandparent_directory, source.options)
            self._channel_ids_by_workspace[workspace] = channel_ids
        return (
            "slack",
            channel_name,
            self._channel_ids_by_workspace[workspace].get(channel_name) or workspace,
        )


def are_users(source: SourceFile, sample: Sequence[JsonObject]) -> bool:
    return source.name in ("users.json", "org_users.json") and isinstance(sample[0].get("id"), str)


def are_messages(source: SourceFile, sample: Sequence[JsonObject]) -> bool:
    """Records that have a `channel` key are read as a table, unless `source` is named after a day."""
    keys = {key for record in sample for key in record}
    if "ts" not in keys or keys.isdisjoint(("user", "bot_id", "subtype")):
        return False
    if DAY_FILE_NAME.fullmatch(source.name):
        return True
    return sample[0].get("type") == "message" and "channel" not in keys


def read_users(source: SourceFile, elements: RawArray) -> RecordIterator:
    for user in decode_elements(source, elements, SlackUser):
        yield RawPerson(user.id, (user.id, *_list_names(user), *_list_names(user.profile)), user.is_app)


def read_messages(source: SourceFile, elements: RawArray, conversation: tuple[str, ...]) -> RecordIterator:
    yield ExportOrigin("a Slack export")
    for message in decode_elements(source, elements, SlackMessage):
        text = message.text or ""
        if message.user:
            names = (message.user, *_list_names(message.user_profile))
            yield RawPerson(message.user, names, is_bot=message.user == SLACKBOT_ID)
        for sigil, target, label in MARKUP.findall(text):
            if sigil == "@":
                yield RawPerson(target, (target, label), is_bot=False)
        yield RawMessage(
            conversation,
            message.user or "",
            html.unescape(MARKUP.sub(_format_markup, text)),
            id=message.ts,
            time=float(message.ts),
            # `thread_ts` is the thread's first message, so a mention identifies the addressee better.
            reply_to="" if "<@" in text else message.thread_ts or "",
            in_thread=True,
            exclusion_reason=_get_exclusion_reason(message),
        )


def _read_channel_ids(workspace_directory: SourcePath, options: ReaderOptions) -> dict[str, str]:
    """Map the name of each channel's directory to the channel's id."""
    channel_ids: dict[str, str] = {}
    for file_name in CHANNEL_LIST_FILE_NAMES:
        if (path := workspace_directory / file_name).exists():
            source = SourceFile(path, options, is_only_file=False)
            try:
                channels = decode_json(source, list[SlackChannel])
            except (ValueError, msgspec.MsgspecError) as error:
                raise create_read_error(source, error) from None
            channel_ids |= {channel.name or channel.id: channel.id for channel in channels}
    return channel_ids


def _get_exclusion_reason(message: SlackMessage) -> str:
    if message.bot_id:
        return REASON_BOT
    if message.subtype not in USER_MESSAGE_SUBTYPES or len(message.file) > 0:
        return REASON_NOTICE
    return "" if message.user else REASON_UNKNOWN_SPEAKER


def _list_names(names: SlackNames | None) -> list[str]:
    return [name for field in SlackNames.__struct_fields__ if (name := getattr(names, field, None))]


def _format_markup(markup: re.Match[str]) -> str:
    """Return the plain text of a user mention, a channel link, a broadcast such as `<!here>`, or a URL."""
    sigil, target, label = markup.groups()
    match sigil:
        case "@":
            return f"@{target}"
        case "#":
            return f"#{label or target}"
        case "!":
            return label or f"@{target}"
        case _:
            return label or target
