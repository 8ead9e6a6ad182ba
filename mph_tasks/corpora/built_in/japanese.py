"""Japanese: small talk among three people, who could mark an addressee with @name."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from mph_tasks.core.conversation import rename_people
from mph_tasks.core.corpus import Corpus, Subset
from mph_tasks.core.stretch import Stretch
from mph_tasks.corpora.downloads import PinnedRepository
from mph_tasks.ingest.stretches import LabelledMessage, StretchConfig, create_stretch

REPOSITORY = PinnedRepository(
    "nu-dialogue/multi-relational-multi-party-chat-corpus",
    "e6e39cb896df88781c7a2e0451226a527c5f1e2e",
    "japanese",
)
DEVELOPMENT_STRIDE = 4  # every fourth dialogue is development data
STRETCH_COUNT = 50
# Shorter than the default, because Japanese text takes more tokens.
STRETCH_CONFIG = StretchConfig(context_turns=10, asked_turns=18, max_bytes=1900)


def load_subset(subset: Subset) -> Iterator[Stretch]:
    return load_stretches(subset.name, STRETCH_COUNT, is_development=False)


def load_stretches(id_prefix: str, stretch_count: int, *, is_development: bool) -> Iterator[Stretch]:
    """Yield the stretches with the most stated addressees, one per dialogue. Most turns state none."""
    paths = [
        path
        for index, path in enumerate(REPOSITORY.checksums)
        if (index % DEVELOPMENT_STRIDE == 0) == is_development
    ]
    dialogues = (json.loads(path.read_bytes()) for path in REPOSITORY.fetch_files(paths))
    best_stretches = [
        max(_iter_stretches(id_prefix, dialogue), key=_count_stated_addressees) for dialogue in dialogues
    ]
    yield from sorted(best_stretches, key=_count_stated_addressees, reverse=True)[:stretch_count]


def _count_stated_addressees(stretch: Stretch) -> int:
    return sum(not stretch.turns[index].inferred for index in stretch.asked)


def _iter_stretches(id_prefix: str, dialogue: Mapping[str, Any]) -> Iterator[Stretch]:
    messages = [message for message in map(_parse_utterance, dialogue["utterances"]) if message.text]
    source = dialogue["dialogue_id"]
    spans = list(STRETCH_CONFIG.iter_spans([message.text for message in messages]))
    for span in spans[:-1]:  # the last span has no later turns to take false responses from
        yield create_stretch(f"{id_prefix}-{source}", source, messages, span, rename_people)


def _parse_utterance(utterance: Mapping[str, Any]) -> LabelledMessage:
    speaker = utterance["interlocutor_id"]
    match utterance["mention_to"]:
        case [addressee] if addressee != speaker:
            mention_pattern = rf"@{re.escape(addressee)}\s*(?:さん[はも、,]?)?"
            text = re.sub(mention_pattern, "", utterance["text"])
            return LabelledMessage(speaker, text.strip(), stated_addressee=addressee)
        case _:
            return LabelledMessage(speaker, utterance["text"].strip())


CORPUS = Corpus(
    name="japanese",
    subsets=(
        Subset(
            "japanese",
            "japanese",
            has_stretches=True,
            language="ja",
            excluded_questions=("thread",),
            standard_questions=("rs", "speak"),
            strongest_rules={"ar": "last partner"},
            data_hash="ed86385f64fa397c",
            facts_hashes={
                "ar": "4fa4759b94b80d42",
                "next": "0027a72386671bba",
                "rs": "0d81ac8b6b4c9e80",
                "said": "d18cceeabf2baaa7",
                "speak": "99b898bf0eab0293",
            },
        ),
    ),
    load=load_subset,
    source="github.com/nu-dialogue/multi-relational-multi-party-chat-corpus, with nicknames replaced. Its "
    "makers ask that nobody use it to identify or impersonate a speaker",
    credit="Tsuda, Yamashita, Inoue, Kawahara and Higashinaka, Constructing a Multi-Party Conversational "
    "Corpus Focusing on Interlocutor Relationships (SemDial 2025)",
    licence="CC BY-SA 4.0",
    bibtex="""
@inproceedings{tsuda2025multiparty,
  title = {Constructing a Multi-Party Conversational Corpus Focusing on Interlocutor Relationships},
  author = {Tsuda and Yamashita and Inoue and Kawahara and Higashinaka},
  booktitle = {SemDial},
  year = {2025}
}""",
)
