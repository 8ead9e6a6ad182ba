"""Creates an export's participants from its person records and a sample of its messages."""

import re
from collections.abc import Iterator, Mapping, Sequence

from mph_tasks.ingest.masking.account_names import find_full_names
from mph_tasks.ingest.masking.lexicon import Lexicon
from mph_tasks.ingest.normalization import normalize_text
from mph_tasks.ingest.participants import (
    ADDRESSEE_PUNCTUATION,
    NO_SINGLE_ADDRESSEE,
    Corrections,
    Participants,
)
from mph_tasks.ingest.readers.records import RawMessage, RawPerson

BLOCK_LENGTH = 250  # messages; the speaker of any of them counts as present for all
USAGE_SAMPLE_SIZE = 60_000  # messages from which the masker learns how the chat uses its words
LANGUAGE_SAMPLE_SIZE = 2_000  # messages


def create_participants(
    listed_persons: Mapping[str, RawPerson],
    conversations: Sequence[list[RawMessage]],
    corrections: Corrections,
) -> Participants:
    """Return the participants, with a masker that has recorded how the chat uses their names."""
    blocks = list(_sample_blocks(conversations))
    texts = [message.text for block in blocks for message in block]
    lexicon = Lexicon(texts[:: len(texts) // LANGUAGE_SAMPLE_SIZE + 1])
    persons = dict(listed_persons)
    account_names = {
        id: person.names for id, person in persons.items() if not person.is_nickname and not person.is_bot
    }
    for id, full_name in find_full_names(account_names, texts, lexicon):
        persons[id] = merge_persons(RawPerson(id, (full_name,)), persons[id])
    participants = Participants(persons, corrections, lexicon)
    addressee_cells = {message.addressee for messages in conversations for message in messages}
    if silent_persons := _find_silent_addressees(participants, addressee_cells):
        participants = Participants(persons | silent_persons, corrections, lexicon)
    for block in blocks:
        present = {message.speaker for message in block}
        for message in block:
            if not message.exclusion_reason and message.speaker not in participants.bot_ids:
                participants.masker.record_usage(normalize_text(message.text), message.speaker, present)
    return participants


def merge_persons(first: RawPerson, second: RawPerson) -> RawPerson:
    names = tuple(dict.fromkeys(filter(None, first.names + second.names)))
    return RawPerson(
        first.id,
        names,
        first.is_bot or second.is_bot,
        first.is_nickname and second.is_nickname,
        first.is_relayed or second.is_relayed,
    )


def _sample_blocks(conversations: Sequence[list[RawMessage]]) -> Iterator[list[RawMessage]]:
    """Yield evenly spaced blocks of consecutive messages, about USAGE_SAMPLE_SIZE messages in total."""
    sampling_rate = USAGE_SAMPLE_SIZE / max(sum(map(len, conversations)), 1)
    quota = 0.0
    for messages in conversations:
        for start in range(0, len(messages), BLOCK_LENGTH):
            length = min(BLOCK_LENGTH, len(messages) - start)
            quota += sampling_rate * length
            if quota > 0:
                quota -= length
                yield messages[start : start + BLOCK_LENGTH]


def _find_silent_addressees(participants: Participants, addressee_cells: set[str]) -> dict[str, RawPerson]:
    """Return the people who appear only in an addressee field, since their names must be masked too."""
    if addressee_cells <= {"", *participants.persons}:
        return {}
    listed_names = set(participants.persons).union(*participants.aliases.values())
    names = {
        name.strip(ADDRESSEE_PUNCTUATION)
        for cell in addressee_cells - listed_names
        for name in re.split("[,;]", cell)
    }
    return {
        name: RawPerson(name, (name,))
        for name in sorted(names - listed_names)
        if not NO_SINGLE_ADDRESSEE.fullmatch(name)
    }
