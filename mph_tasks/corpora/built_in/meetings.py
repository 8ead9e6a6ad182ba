"""Meetings: four people design a remote control, in the AMI corpus's transcripts.

No turn states an addressee. The corpus's authors labelled whom a turn is for, and which turn it answers.
"""

from collections.abc import Iterator
from pathlib import Path

from mph_tasks.core.conversation import EVERYONE
from mph_tasks.core.corpus import Corpus, Subset
from mph_tasks.core.stretch import Stretch
from mph_tasks.corpora.downloads import PinnedRepository
from mph_tasks.ingest.stretches import LabelledMessage, StretchConfig, create_stretch, select_evenly

REPOSITORY = PinnedRepository(
    "ColingPaper2018/DialogueAct-Tagger", "4307e9899ed9058e80d0861530de124d4f134317", "meetings"
)
DEVELOPMENT_SERIES = "IS1008"
STRETCHES_PER_MEETING = 3


def load_subset(subset: Subset) -> Iterator[Stretch]:
    return load_stretches(subset.name, STRETCHES_PER_MEETING, is_development=False)


def load_stretches(id_prefix: str, stretches_per_meeting: int, *, is_development: bool) -> Iterator[Stretch]:
    paths = REPOSITORY.fetch_files(
        path for path in REPOSITORY.checksums if (DEVELOPMENT_SERIES in path) == is_development
    )
    for path in paths:
        if not path.name.endswith(".A.dialog-act.xml"):  # the reader finds a meeting's other files from this
            continue
        meeting = path.name.partition(".")[0]
        messages = _read_meeting(path)
        # The last span has no later turns to take false responses from.
        spans = list(StretchConfig().iter_spans([message.text for message in messages]))[:-1]
        for span_index in select_evenly(stretches_per_meeting, len(spans)):
            stretch_id = f"{id_prefix}-{meeting}{span_index:02}"
            yield create_stretch(stretch_id, meeting, messages, spans[span_index], lambda text, _: text)


def _read_meeting(path: Path) -> list[LabelledMessage]:
    from mph_tasks.ingest.readers import read_records  # slow to import
    from mph_tasks.ingest.readers.records import ADDRESSEE_EVERYONE, RawMessage
    from mph_tasks.ingest.readers.sources import ReaderOptions

    raw_messages = [
        record
        for record in read_records([path], ReaderOptions(), [])
        if isinstance(record, RawMessage) and not record.exclusion_reason
    ]
    indices_by_id = {message.id: index for index, message in enumerate(raw_messages)}
    return [
        LabelledMessage(
            message.speaker,
            message.text,
            labelled_addressee=EVERYONE
            if message.addressee == ADDRESSEE_EVERYONE
            else (message.addressee or None),
            parent_index=indices_by_id.get(message.reply_to),
        )
        for message in raw_messages
    ]


CORPUS = Corpus(
    name="meetings",
    subsets=(
        Subset(
            "meetings",
            "meetings",
            has_stretches=True,
            standard_questions=("next", "rs", "speak"),
            strongest_rules={"rs": "longer candidate", "speak": "you spoke last"},
            data_hash="78fb1ab518b31bf8",
            facts_hashes={
                "ar": "8ef68afa99af1dfa",
                "next": "903d817e2f02ae01",
                "rs": "77a75d99bf61ca87",
                "said": "52154847539ed310",
                "speak": "b0e865a0401598e2",
                "thread": "b10ea12f04c55831",
            },
        ),
    ),
    load=load_subset,
    source="the AMI Meeting Corpus's manual annotations, without backchannels, stalls and fragments",
    credit="Carletta et al., The AMI Meeting Corpus: A Pre-announcement (MLMI 2005); labelled by the AMI "
    "project",
    licence="CC BY 4.0",
    bibtex="""
@inproceedings{carletta2005ami,
  title = {The {AMI} Meeting Corpus: A Pre-announcement},
  author = {Carletta, Jean and Ashby, Simone and Bourban, Sebastien and Flynn, Mike and others},
  booktitle = {Machine Learning for Multimodal Interaction},
  pages = {28--39},
  year = {2005},
  doi = {10.1007/11677482_3}
}""",
)
