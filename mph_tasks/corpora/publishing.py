"""The pipeline of `mph publish`, which copies a dataset or a built-in corpus to a directory or the Hub."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mph_tasks.core.corpus import Subset
from mph_tasks.core.rows import Row
from mph_tasks.corpora import get_built_in_subsets, load_corpora
from mph_tasks.corpora.dataset_directory import (
    MANIFEST_FILE,
    Manifest,
    NotesEntry,
    create_subsets,
    read_manifest,
    write_dataset_directory,
)
from mph_tasks.corpora.hub import fetch_dataset, push_dataset
from mph_tasks.corpora.redaction import remove_messages
from mph_tasks.corpora.subset_data import load_rows
from mph_tasks.errors import MphError


@dataclass(frozen=True, kw_only=True)
class PublishConfig:
    source: str  # a built-in subset or corpus, a dataset directory, or OWNER/NAME@REVISION
    output_directory: Path | None = None  # exactly one of this and `repo_id` is required
    repo_id: str | None = None
    is_public: bool = False
    notes_only: bool = False
    credit: str | None = None  # overrides the source's, as does `licence`
    licence: str | None = None
    force: bool = False


class PublishResult(NamedTuple):
    manifest: Manifest
    revision: str | None = None  # the commit's hash, if the dataset was pushed to the Hub


def publish_dataset(config: PublishConfig) -> PublishResult:
    """Validate `config`, load its source, remove the messages if asked to, and write or push the dataset."""
    _validate_destination(config)
    manifest, subsets = _resolve_source(config.source)
    if config.notes_only:
        rows_by_subset = _load_notes_only_rows(config.source, manifest, subsets)
        manifest.has_messages = False
    else:
        rows_by_subset = {subset.name: load_rows(subset) for subset in subsets}
    manifest.credit = config.credit or manifest.credit
    manifest.licence = config.licence or manifest.licence
    return _write_to_destination(manifest, rows_by_subset, config)


def _validate_destination(config: PublishConfig) -> None:
    if (config.repo_id is None) == (config.output_directory is None):
        raise MphError("Give either --repo OWNER/NAME or --out DIR.")
    directory = config.output_directory
    if (
        directory
        and _is_dataset_directory(config.source)
        and Path(config.source).expanduser().resolve() == directory.resolve()
    ):
        raise MphError(f"--out {directory} is the dataset itself. Name another directory.")


def _is_dataset_directory(source: str) -> bool:
    return (Path(source).expanduser() / MANIFEST_FILE).exists()


def _resolve_source(source: str) -> tuple[Manifest, list[Subset]]:
    """Return the manifest and subsets of `source`. A dataset directory shadows a built-in name."""
    subsets = [subset for subset in get_built_in_subsets().values() if source in (subset.name, subset.corpus)]
    if subsets and not _is_dataset_directory(source):
        return _create_built_in_manifest(source, subsets[0]), subsets
    directory = fetch_dataset(source)
    manifest = read_manifest(directory)
    return manifest, create_subsets(directory, manifest)


def _create_built_in_manifest(name: str, subset: Subset) -> Manifest:
    corpus = load_corpora()[subset.corpus]
    return Manifest(
        name=name,
        source=corpus.source,
        credit=corpus.credit,
        licence=corpus.licence,
        notes={scheme: NotesEntry(author=corpus.notes_author) for scheme in subset.note_schemes},
        language=subset.language,
        is_built_in=True,
    )


def _load_notes_only_rows(source: str, manifest: Manifest, subsets: Sequence[Subset]) -> dict[str, list[Row]]:
    """Return the rows of the subsets of windows, without their messages. Stretches have no notes."""
    if not manifest.notes:
        raise MphError(
            f"{source} has no notes to publish. `mph annotate` writes them to a dataset directory."
        )
    rows_by_subset = {subset.name: load_rows(subset) for subset in subsets if not subset.has_stretches}
    if not manifest.has_messages:
        return rows_by_subset
    return {name: list(map(remove_messages, rows)) for name, rows in rows_by_subset.items()}


def _write_to_destination(
    manifest: Manifest, rows_by_subset: dict[str, list[Row]], config: PublishConfig
) -> PublishResult:
    if config.output_directory:
        write_dataset_directory(config.output_directory, manifest, rows_by_subset, force=config.force)
        return PublishResult(manifest)
    revision = push_dataset(
        config.repo_id or "", manifest, rows_by_subset, is_public=config.is_public, force=config.force
    )
    return PublishResult(manifest, revision)
