"""Channels: IRC logs of #ubuntu, #rust and #ubuntu-meeting, with Kummerfeld et al.'s reply links.

Nicknames are replaced by fixed rules. `mph build`'s masking reads dictionaries that change between releases.
"""

from collections.abc import Iterator
from pathlib import Path

from mph_tasks.core.corpus import Corpus, Subset
from mph_tasks.core.stretch import THREAD_START, Stretch
from mph_tasks.corpora.built_in.nicknames import NicknameMatcher
from mph_tasks.corpora.downloads import PinnedRepository
from mph_tasks.ingest.name_matching import ORDINARY_WORDS
from mph_tasks.ingest.stretches import (
    LabelledMessage,
    StretchConfig,
    create_stretch,
    resolve_link_addressees,
    select_evenly,
)

REPOSITORY = PinnedRepository(
    "jkkummerfeld/irc-disentanglement", "82ed04f9627a45d0d6f2ec3c8683c88eb408a0d5", "channels"
)
TEST_DIRECTORIES = ("data/test/", "data/new-domains/")
DEVELOPMENT_DIRECTORIES = ("data/dev/",)
STRETCHES_PER_LOG = 5
# Nicknames in these logs that are more often meant as words. The list is model-written.
AMBIGUOUS_NICKNAMES = frozenset(Path(__file__).with_suffix(".txt").read_text().split())


def load_subset(subset: Subset) -> Iterator[Stretch]:
    return load_stretches(subset.name, STRETCHES_PER_LOG, is_development=False)


def load_stretches(id_prefix: str, stretches_per_log: int, *, is_development: bool) -> Iterator[Stretch]:
    directories = DEVELOPMENT_DIRECTORIES if is_development else TEST_DIRECTORIES
    paths = REPOSITORY.fetch_files(path for path in REPOSITORY.checksums if path.startswith(directories))
    log_paths = [path for path in paths if ".annotation." not in path.name]
    for log_index, path in enumerate(log_paths):
        messages, nicknames = _read_log(path)
        first_linked_index = next(
            index for index, message in enumerate(messages) if message.parent_index is not None
        )
        texts = [message.text for message in messages]
        # The last span has no later turns to take false responses from.
        spans = list(StretchConfig().iter_spans(texts, first_linked_index))[:-1]
        source = path.name.rsplit(".", 2)[0]
        for span_index in select_evenly(stretches_per_log, len(spans)):
            stretch_id = f"{id_prefix}-{log_index:02}{span_index:02}"
            yield create_stretch(stretch_id, source, messages, spans[span_index], nicknames.mask_text)


def _read_log(path: Path) -> tuple[list[LabelledMessage], NicknameMatcher]:
    from mph_tasks.ingest.readers import read_records  # slow to import
    from mph_tasks.ingest.readers.records import RawMessage
    from mph_tasks.ingest.readers.sources import ReaderOptions

    raw_messages = [
        record
        for record in read_records([path], ReaderOptions(), [])
        if isinstance(record, RawMessage) and record.text.strip() and not record.exclusion_reason
    ]
    nicknames = NicknameMatcher(
        (message.speaker for message in raw_messages), ORDINARY_WORDS | AMBIGUOUS_NICKNAMES
    )
    indices_by_id = {message.id: index for index, message in enumerate(raw_messages)}
    messages = []
    for index, message in enumerate(raw_messages):
        addressee, text = nicknames.split_addressee(message.text.strip(), message.speaker)
        parent_index = indices_by_id.get(message.reply_to)
        if parent_index == index:  # the corpus links a thread's first message to itself
            parent_index = THREAD_START
        messages.append(LabelledMessage(message.speaker, text, addressee, parent_index=parent_index))
    return resolve_link_addressees(messages), nicknames


CORPUS = Corpus(
    name="channels",
    subsets=(
        Subset(
            "channels",
            "channels",
            has_stretches=True,
            standard_questions=("ar", "next", "rs", "speak", "thread"),
            data_hash="4916915ec70eb0e5",
            facts_hashes={
                "ar": "0f50928b15d89d01",
                "next": "7590237ed45082b5",
                "rs": "d1fc89f9334dd22f",
                "said": "46b70a5025e2d30f",
                "speak": "27ba5f7feb5f3b1f",
                "thread": "a4a98ba7e6899207",
            },
        ),
    ),
    load=load_subset,
    source="IRC logs from github.com/jkkummerfeld/irc-disentanglement, with nicknames replaced",
    credit="Kummerfeld et al., A Large-Scale Corpus for Conversation Disentanglement (ACL 2019), who "
    "labelled the reply links",
    licence="CC BY 4.0",
    bibtex="""
@inproceedings{kummerfeld2019disentanglement,
  title = {A Large-Scale Corpus for Conversation Disentanglement},
  author = {Kummerfeld, Jonathan K. and Gouravajhala, Sai R. and Peper, Joseph J. and Athreya, Vignesh
    and Gunasekara, Chulaka and Ganhotra, Jatin and Patel, Siva Sankalp and Polymenakos, Lazaros C.
    and Lasecki, Walter},
  booktitle = {Proceedings of the 57th Annual Meeting of the Association for Computational Linguistics},
  pages = {3846--3856},
  year = {2019},
  doi = {10.18653/v1/P19-1374}
}""",
)
