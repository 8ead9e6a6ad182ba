"""Sources of conversations: the built-in corpora, and datasets in a directory or on the Hub."""

from mph_tasks.core.corpus import Corpus, Subset
from mph_tasks.core.plugins import discover_definitions
from mph_tasks.errors import MphError


def load_corpora() -> dict[str, Corpus]:
    """Return the built-in corpora and those of MPH_PLUGINS by name, with the synthetic ones last."""
    corpora = discover_definitions("CORPUS", Corpus, f"{__name__}.built_in").values()
    return {corpus.name: corpus for corpus in sorted(corpora, key=lambda corpus: corpus.is_synthetic)}


def get_built_in_subsets() -> dict[str, Subset]:
    """Return the subsets of `load_corpora()` by name."""
    subsets: dict[str, Subset] = {}
    for corpus in load_corpora().values():
        for subset in corpus.subsets:
            existing = subsets.setdefault(subset.name, subset)
            if existing is not subset:
                raise MphError(
                    f"The corpora {existing.corpus} and {corpus.name} both hold {subset.name}. "
                    "Rename one of the subsets."
                )
    return subsets


def load_dataset_subsets(source: str) -> list[Subset]:
    """Return the subsets of the dataset `source`: a directory, or OWNER/NAME@REVISION on the Hub."""
    # Imported here because pyarrow and pydantic are slow to import, and absent when the wheel is built.
    from mph_tasks.corpora.dataset_directory import create_subsets, read_manifest
    from mph_tasks.corpora.hub import fetch_dataset

    directory = fetch_dataset(source)
    return create_subsets(directory, read_manifest(directory))
