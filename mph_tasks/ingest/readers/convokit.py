"""Reads a ConvoKit corpus: utterances.jsonl is a table, and speakers.json may contain more names."""

from collections.abc import Iterator

from mph_tasks.ingest.readers.json_decoding import JsonObject
from mph_tasks.ingest.readers.person_ids import get_person_id
from mph_tasks.ingest.readers.records import RawPerson, RecordIterator
from mph_tasks.ingest.readers.sources import SourceFile
from mph_tasks.ingest.readers.tabular.columns import SPEAKER_NAME_COLUMN
from mph_tasks.ingest.readers.tabular.rows import Rows, normalize_column_name
from mph_tasks.ingest.readers.tabular.tables import read_table

UTTERANCE_FILE_NAMES = ("utterances.jsonl", "utterances.json")
SPEAKER_FILE_NAMES = ("speakers.json", "users.json")


def read_utterances(source: SourceFile, rows: Rows) -> RecordIterator:
    """Many corpora are from public forums, so an ASCII name without a space counts as a nickname."""
    for record in read_table(source, rows, "a ConvoKit corpus"):
        if isinstance(record, RawPerson):
            is_nickname = all(name.isascii() and " " not in name for name in record.names)
            record = record._replace(is_nickname=is_nickname)
        yield record


def read_speakers(speakers: JsonObject) -> Iterator[RawPerson]:
    for speaker_id, speaker in speakers.items():
        metadata = speaker.get("meta", speaker) if isinstance(speaker, dict) else None
        if not isinstance(metadata, dict):
            continue
        for key, value in metadata.items():
            if _is_name_key(key) and isinstance(value, str) and value not in ("", speaker_id):
                yield RawPerson(get_person_id(speaker_id), (value,))


def _is_name_key(key: str) -> bool:
    normalized_key = normalize_column_name(key)
    return normalized_key in ("name", "charactername") or bool(SPEAKER_NAME_COLUMN.fullmatch(normalized_key))
