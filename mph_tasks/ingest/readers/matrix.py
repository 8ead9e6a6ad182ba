"""Reads a Matrix room's events, as Element's "Export chat" writes them in JSON."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from mph_tasks.ingest.readers.json_decoding import JsonObject, RawArray, RawObject, decode_elements
from mph_tasks.ingest.readers.records import (
    REASON_BOT,
    REASON_DELETED,
    REASON_MEDIA,
    REASON_NOTICE,
    ExportOrigin,
    RawMessage,
    RawPerson,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import SourceFile

REASON_NOT_DECRYPTED = "not decrypted"
REASON_EDIT = "edits, each put in its message's place"
TEXT_MESSAGE_TYPES = ("m.text", "m.emote")
USER_URI = r"""(?:https://matrix\.to/#/(?:@|%40)|matrix:u/)(?P<user>[^\s"'/?<>()]{1,255})"""
HTML_PILL = re.compile(rf"""<a (?:[^<>]{{0,200}} )?href=["']{USER_URI}[^<>]*>(?P<label>[^<>]{{1,255}})</a>""")
# Element X writes a mention as a Markdown link in `body`. A label may contain brackets: `[Bo [away]](...)`.
MARKDOWN_PILL = re.compile(
    rf"\[(?P<label>(?:\\.|[^\[\]\\\n]|\[[^\[\]\n]{{0,50}}\]){{0,255}}+)\]\({USER_URI}(?:\?[^\s()]*)?\)"
)
USER_ID = re.compile(r"(?<![\w.])(@[\w.=/+-]{1,255}):[a-z\d-]+(?:\.[a-z\d-]+)+(?::\d+)?")
REPLY_FALLBACK = re.compile(r"(?:>(?: .*)?\n)++\n?")


class MatrixPill(NamedTuple):
    """A mention, written as a link to a user."""

    user_id: str
    label: str


class MatrixEventReference(msgspec.Struct):
    event_id: str = ""


class MatrixRelation(MatrixEventReference):
    rel_type: str | None = None
    in_reply_to: MatrixEventReference | None = msgspec.field(name="m.in_reply_to", default=None)
    is_falling_back: bool = False  # `in_reply_to` is only for clients without thread support


class MatrixMentions(msgspec.Struct):
    user_ids: list[str] = []


class MatrixContent(msgspec.Struct):
    msgtype: str | None = None
    body: str | None = None
    formatted_body: str | None = None
    filename: str | None = None
    displayname: str | None = None
    relation: MatrixRelation | None = msgspec.field(name="m.relates_to", default=None)
    mentions: MatrixMentions | None = msgspec.field(name="m.mentions", default=None)
    new_content: MatrixContent | None = msgspec.field(name="m.new_content", default=None)  # set in an edit

    @property
    def mentioned_ids(self) -> list[str]:
        return self.mentions.user_ids if self.mentions else []


class MatrixUnsignedData(msgspec.Struct):
    prev_content: MatrixContent | None = None


class MatrixEvent(msgspec.Struct):
    type: str
    sender: str
    event_id: str = ""
    room_id: str | None = None
    origin_server_ts: float | None = None
    state_key: str | None = None
    content: MatrixContent = msgspec.field(default_factory=MatrixContent)
    unsigned: MatrixUnsignedData | None = None


def are_events(sample: Sequence[JsonObject]) -> bool:
    return any(str(record.get("type")).startswith("m.room.") and "sender" in record for record in sample)


def list_metadata_names(export: RawObject) -> list[str]:
    """Return the names that `export` contains outside its events."""
    values = (export[key] for key in ("room_creator", "exported_by") if key in export)
    return [name for value in values if (name := msgspec.json.decode(value, type=str | None))]


def read_events(source: SourceFile, elements: RawArray, metadata_names: Sequence[str] = ()) -> RecordIterator:
    yield ExportOrigin("a Matrix export")
    yield from (RawPerson(f"contact {name}", (_strip_server_names(name),)) for name in metadata_names)
    default_room_id = ""
    edits: dict[tuple[str, str], MatrixContent] = {}  # by the editor and the id of the edited event
    for event in filter(None, decode_elements(source, elements, MatrixEvent | None)):
        default_room_id = default_room_id or event.room_id or ""
        if event.content.relation and event.content.new_content:
            edits[event.sender, event.content.relation.event_id] = event.content.new_content
    time = 0.0
    for event in filter(None, decode_elements(source, elements, MatrixEvent | None)):
        content = edits.get((event.sender, event.event_id), event.content)
        time = event.origin_server_ts or time
        relation = event.content.relation or MatrixRelation()
        reply_to = relation.in_reply_to.event_id if relation.in_reply_to else ""
        body = _get_body(content, is_reply=bool(reply_to) and content is event.content)
        pills = _find_pills(body, content.formatted_body or "")
        yield from _iter_people(event, content, pills)
        text = _strip_server_names(_normalize_mentions(body, pills))
        mentioned_ids = content.mentioned_ids
        if in_thread := relation.rel_type == "m.thread" and (relation.is_falling_back or not reply_to):
            reply_to = "" if pills or mentioned_ids else relation.event_id  # the thread's first message
        yield RawMessage(
            ("matrix", event.room_id or default_room_id or str(source.path)),
            event.sender,
            text,
            event.event_id,
            time,
            addressee=mentioned_ids[0] if len(mentioned_ids) == 1 and not reply_to and not pills else "",
            reply_to=reply_to,
            in_thread=in_thread,
            exclusion_reason=_get_exclusion_reason(event, content, text),
        )


def _iter_people(
    event: MatrixEvent, content: MatrixContent, pills: Sequence[MatrixPill]
) -> Iterator[RawPerson]:
    names_by_id: dict[str, list[str | None]] = {
        user_id: [] for user_id in (event.sender, *content.mentioned_ids)
    }
    for pill in pills:
        names_by_id.setdefault(pill.user_id, []).append(pill.label)
    if event.type == "m.room.member" and event.state_key:
        previous_content = event.unsigned.prev_content if event.unsigned else None
        previous_name = previous_content.displayname if previous_content else None
        names_by_id[event.state_key] = [content.displayname, previous_name]
    for user_id, names in names_by_id.items():
        local_names = (_strip_server_names(name).lstrip("@") for name in (user_id, *names) if name)
        yield RawPerson(user_id, tuple(local_names))


def _get_body(content: MatrixContent, *, is_reply: bool) -> str:
    """Return the plain text, without the quotation that older clients put before a reply."""
    body = content.body or ""
    if content.msgtype not in TEXT_MESSAGE_TYPES and content.filename in (None, body):
        return ""  # `body` is a file name, not a caption
    if is_reply and body.startswith(("> <@", "> * <@")) and (quotation := REPLY_FALLBACK.match(body)):
        return body[quotation.end() :]
    return body


def _find_pills(body: str, formatted_body: str) -> list[MatrixPill]:
    html_links = HTML_PILL.finditer(formatted_body.rpartition("</mx-reply>")[2])
    pills = [MatrixPill(f"@{unquote(link['user'])}", html.unescape(link["label"])) for link in html_links]
    return pills + [_parse_markdown_pill(link) for link in MARKDOWN_PILL.finditer(body)]


def _parse_markdown_pill(link: re.Match[str]) -> MatrixPill:
    user_id = f"@{unquote(link['user'])}"
    return MatrixPill(user_id, re.sub(r"\\(\W|_)", r"\1", link["label"]).strip() or user_id)


def _normalize_mentions(body: str, pills: Sequence[MatrixPill]) -> str:
    """Rewrite each of `pills` in `body`, whether a Markdown link or a bare label, as `@label`."""
    if not pills:
        return body

    def format_mention(match: re.Match[str]) -> str:
        label = _parse_markdown_pill(match).label if match["user"] else match[0]
        return f"@{label.removeprefix('@')}"

    labels = "|".join(re.escape(pill.label) for pill in sorted(pills, key=lambda pill: -len(pill.label)))
    return re.sub(rf"@?{MARKDOWN_PILL.pattern}|(?<![\w@])(?:{labels})(?!\w)", format_mention, body)


def _strip_server_names(text: str) -> str:
    """Shorten `@bo:example.org` to `@bo`, so that the server's words do not count as parts of a name."""
    return USER_ID.sub(r"\1", text) if "@" in text else text


def _get_exclusion_reason(event: MatrixEvent, content: MatrixContent, text: str) -> str:
    if event.type == "m.room.encrypted" or content.msgtype == "m.bad.encrypted":
        return REASON_NOT_DECRYPTED
    if event.type == "m.sticker" or "poll" in event.type or event.type.startswith("m.call."):
        return REASON_MEDIA
    if event.type != "m.room.message":
        return REASON_NOTICE
    if event.content.new_content:
        return REASON_EDIT
    if not event.content.msgtype:
        return REASON_DELETED
    if content.msgtype == "m.notice":
        return REASON_BOT
    return "" if text or content.msgtype in TEXT_MESSAGE_TYPES else REASON_MEDIA
