"""Decodes JSON and JSON Lines, tolerating the defects that are common in exports."""

import codecs
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from pydantic_core import from_json

from mph_tasks.ingest.readers.sources import SourceFile

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
CHUNK_BYTES = 1 << 20
# In both patterns, group 1 matches what must not be replaced.
LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+")|NaN')

JsonObject = dict[str, Any]
RawObject = dict[str, msgspec.Raw]  # an object whose values are not yet decoded
RawArray = list[msgspec.Raw]


def decode_json(source: SourceFile, schema: Any) -> Any:
    """Decode the whole of `source` as the msgspec type `schema`."""
    content = source.read_bytes()
    if source.options.encoding != "utf-8" or not content.isascii():
        content = _convert_to_utf8(source, content)
    # A truncated message can end in half of an emoji's surrogate pair.
    if any(not match[1] for match in LONE_SURROGATE.finditer(content)):
        content = LONE_SURROGATE.sub(lambda match: match[1] or b"", content)
    if b": NaN" in content or b":NaN" in content:  # Python writes it for a missing value
        content = STRING_OR_NAN.sub(lambda match: match[1] or b"null", content)
    start = len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0
    try:
        return msgspec.json.decode(memoryview(content)[start:], type=schema)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError as error:
        offset_match = re.search(r"\(byte (\d+)\)", str(error))
        offset = int(offset_match[1]) if offset_match else len(content.rstrip())
        source.position = content.count(b"\n", 0, offset) + 1
        if b"\0" in content[:4]:
            raise ValueError(source.describe_encoding_error()) from None
        if "trailing char" in str(error):
            raise ValueError(f"{error}. If the file has one object per line, rename it to .jsonl") from None
        raise ValueError(str(error)) from None


def decode_elements(source: SourceFile, elements: RawArray, schema: Any) -> Iterator[Any]:
    """Decode `elements` one at a time, to limit memory, and set `source.position` to each one's number."""
    decoder = msgspec.json.Decoder(schema, strict=False)
    source.position_unit = "record"
    for source.position, element in enumerate(elements, 1):
        yield decoder.decode(element)
    source.position = 0


def decode_json_lines(source: SourceFile, schema: Any) -> Iterator[Any]:
    """Decode each non-blank line as `schema`. Unlike msgspec's parser, pydantic's accepts NaN."""
    for line in source.iter_lines():
        if line.strip():
            yield msgspec.convert(from_json(line), schema, strict=False)


def _convert_to_utf8(source: SourceFile, content: bytes) -> bytes:
    """Decode in chunks, because one `str` can take four times the memory of `content`."""
    chunks = (content[start : start + CHUNK_BYTES] for start in range(0, len(content), CHUNK_BYTES))
    decoded_chunks = codecs.iterdecode(chunks, source.options.encoding)
    try:
        if source.options.encoding != "utf-8":
            return b"".join(chunk.encode() for chunk in decoded_chunks)
        for _ in decoded_chunks:  # only validates
            pass
    except UnicodeError:
        raise ValueError(source.describe_encoding_error()) from None
    return content
