"""The development data, as a corpus. Questions and suites are chosen on it, never on a built-in subset.

MPH_PLUGINS=scripts/development.py mph run MODEL --tasks 'mph_*_dev'
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from mph_tasks.core.corpus import Corpus, Subset
from mph_tasks.core.stretch import Stretch
from mph_tasks.corpora.built_in import channels, japanese, ladder, meetings

CORPUS_NAME = "development"  # also the prefix of the stretches' ids, and the ladder's seed
LADDER_SHORT = ladder.CORPUS.subsets[1]
BUILT_IN_SUBSETS = (
    *channels.CORPUS.subsets,
    *meetings.CORPUS.subsets,
    *japanese.CORPUS.subsets,
    LADDER_SHORT,
)


def load_subset(subset: Subset) -> Iterator[Stretch]:
    match subset.name:
        case "channels_dev":
            return channels.load_stretches(CORPUS_NAME, stretches_per_log=2, is_development=True)
        case "meetings_dev":
            return meetings.load_stretches(CORPUS_NAME, stretches_per_meeting=4, is_development=True)
        case "japanese_dev":
            return japanese.load_stretches(CORPUS_NAME, stretch_count=14, is_development=True)
        case "ladder_dev":
            return islice(ladder.generate_subset(LADDER_SHORT, seed=CORPUS_NAME), None, None, 4)
    raise ValueError(f"{subset.name!r} is not a development subset.")


def create_development_subset(built_in_subset: Subset) -> Subset:
    """Return an unpinned copy of `built_in_subset` that is in no suite."""
    return replace(
        built_in_subset,
        name=f"{built_in_subset.corpus}_dev",
        corpus=CORPUS_NAME,
        standard_questions=(),
        data_hash=None,
        facts_hashes={},
    )


CORPUS = Corpus(
    name=CORPUS_NAME,
    subsets=tuple(map(create_development_subset, BUILT_IN_SUBSETS)),
    load=load_subset,
    source="what the built-in corpora set aside",
    credit="as theirs",
)
