"""The BibTeX of the software, the papers and the data behind some runs."""

import tomllib
from collections.abc import Sequence

from mph_tasks import __version__
from mph_tasks.analysis.question_lookup import find_question
from mph_tasks.corpora import get_built_in_subsets, load_corpora
from mph_tasks.report.document import Quote, Section
from mph_tasks.results.merging import MergedRun
from mph_tasks.utils.resources import TEMPLATES_DIRECTORY


def create_bibtex(merged_runs: Sequence[MergedRun]) -> str:
    references = tomllib.loads(
        (TEMPLATES_DIRECTORY / "pages" / "references.toml").read_text(encoding="utf-8")
    )
    records = [result.record for merged_run in merged_runs for result in merged_run.results]
    entries = [
        references["software"].replace("VERSION", __version__),
        references["harness"],
        references["paper"],
    ]
    entries += [find_question(name).bibtex for name in dict.fromkeys(record.kind for record in records)]
    for subset_name, data_hash in dict.fromkeys((record.subset, record.data_hash) for record in records):
        subset = get_built_in_subsets().get(subset_name)
        if subset and subset.data_hash in (data_hash, None):  # a user's subset may have the same name
            entries.append(load_corpora()[subset.corpus].bibtex)
    return "\n\n".join(filter(None, dict.fromkeys(map(str.strip, entries)))) + "\n"


def create_section(merged_runs: Sequence[MergedRun]) -> Section:
    text = "The software, the papers and the public data behind these results."
    return Section("Citing", text, quotes=[Quote("BibTeX", create_bibtex(merged_runs))], is_collapsed=True)
