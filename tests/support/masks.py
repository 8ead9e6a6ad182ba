"""Masks a text as if it came from a chat among the given people."""

from mph_tasks.core.tags import SPEAKER_TAGS
from mph_tasks.ingest.masking.lexicon import Lexicon
from mph_tasks.ingest.participants import Corrections, Participants
from mph_tasks.ingest.readers.records import RawPerson


def create_participants(*names, is_nickname=False, history=(), **corrections):
    """`history` has earlier texts, each by a different writer, with none of the named people present."""
    persons = {name: RawPerson(name, (name,), is_nickname=is_nickname) for name in names}
    participants = Participants(persons, Corrections(**corrections), Lexicon(history))
    for writer, text in enumerate(history):
        participants.masker.record_usage(text, str(writer), set())
    return participants


def mask_conversation(texts, *names, **options):
    """The named people take part, as [ALEX], [BENNY] and so on."""
    participants = create_participants(*names, **options)
    participants.masker.collect_secrets([texts])
    return [participants.mask_text(text, dict(zip(names, SPEAKER_TAGS, strict=False))) for text in texts]


def mask_text(text, *names, **options):
    return mask_conversation([text], *names, **options)[0]
