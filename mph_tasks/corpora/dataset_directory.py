"""A dataset directory: a Parquet file per subset, the manifest that lists them, a card, and task files."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from mph_tasks.core.corpus import Language, Subset
from mph_tasks.core.rows import Row
from mph_tasks.corpora import get_built_in_subsets
from mph_tasks.corpora.subset_file import (
    Identifier,
    SubsetEntry,
    WindowSubsetEntry,
    read_subset_file,
    write_subset_file,
)
from mph_tasks.errors import MphError
from mph_tasks.prompts.grid import SCHEMES
from mph_tasks.questions import load_questions
from mph_tasks.task import iter_likelihood_tasks, list_generative_variants
from mph_tasks.utils.files import check_output_absent, lock_path, wrap_write_errors
from mph_tasks.utils.page_templates import render_page
from mph_tasks.utils.schema import StoredModel, check_format, open_stored_json

MANIFEST_FORMAT = 3
MANIFEST_FILE = "mph.json"
CARD_FILE = "README.md"
STAGING_NAME = ".partial"


class NotesEntry(StoredModel):
    """The manifest entry of one scheme's notes: the model that wrote them, and how many are defective."""

    author: str = Field(alias="author")
    template_number: int | None = Field(alias="template", default=None)
    empty_count: int | None = Field(alias="empty", default=None)
    cut_off_count: int | None = Field(alias="cut_off", default=None)


class Manifest(StoredModel):
    # 2 added subsets of stretches. 3 added the user's labels, and only a dataset with labels gets it.
    format: Literal[1, 2, 3] = Field(alias="format", default=2)
    name: Identifier = Field(alias="name")
    source: str = Field(alias="source")
    credit: str = Field(alias="credit", default="")
    licence: str = Field(alias="licence", default="")
    options: dict[str, int | bool] = Field(alias="options", default={})
    has_messages: bool = Field(alias="messages", default=True)  # false if published with --notes-only
    notes: dict[Identifier, NotesEntry] = Field(alias="notes", default={})  # by scheme
    language: Language = Field(alias="language", default="en")  # of the prompts for stretches
    is_built_in: bool = Field(alias="is_built_in", default=False)  # a published copy of a built-in corpus
    subsets: dict[Identifier, SubsetEntry] = Field(alias="subsets", default={})

    @property
    def window_subsets(self) -> dict[str, WindowSubsetEntry]:
        return {name: entry for name, entry in self.subsets.items() if isinstance(entry, WindowSubsetEntry)}


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST_FILE
    if not path.is_file():
        raise MphError(
            f"{directory} has no {MANIFEST_FILE}. Name a directory that `mph build` or `mph publish` wrote."
        )
    with open_stored_json(path) as content:
        check_format(content, MANIFEST_FORMAT)
        return Manifest.model_validate(content)


def read_rows(directory: Path, subset_name: str) -> list[Row]:
    return read_subset_file(directory / read_manifest(directory).subsets[subset_name].file_name)


def create_subsets(directory: Path, manifest: Manifest) -> list[Subset]:
    """Return a dataset's subsets. A published copy of a built-in subset inherits its hashes and tags."""
    built_in_subsets = get_built_in_subsets()
    subsets = []
    for name, entry in manifest.subsets.items():
        # A user's subset of stretches may be named like a built-in one. A subset of windows cannot be.
        if name in built_in_subsets and (manifest.is_built_in or isinstance(entry, WindowSubsetEntry)):
            subset = built_in_subsets[name]
        else:
            subset = _create_user_subset(name, entry, manifest)
        if not manifest.has_messages:
            subset = replace(subset, tags=(), standard_questions=())
        subsets.append(
            replace(
                subset,
                tags=(f"mph_{manifest.name}", *subset.tags),
                note_schemes=() if subset.has_stretches else tuple(manifest.notes),
                has_messages=manifest.has_messages,
                directory=directory.resolve(),
                file_name=entry.file_name,
            )
        )
    return subsets


def _create_user_subset(name: str, entry: SubsetEntry, manifest: Manifest) -> Subset:
    if isinstance(entry, WindowSubsetEntry):
        return Subset(name, manifest.name)
    excluded = tuple(question for question, count in entry.item_counts_by_question.items() if not count)
    return Subset(
        name, manifest.name, has_stretches=True, language=manifest.language, excluded_questions=excluded
    )


def check_output_directory(directory: Path, *, force: bool) -> None:
    """Raise `MphError` if `directory` is not empty, unless `force`. A stale staging directory is ignored."""
    check_output_absent(directory, force=force, ignored_names={STAGING_NAME})


def write_dataset_directory(
    directory: Path, manifest: Manifest, rows_by_subset: Mapping[str, Iterable[Row]], *, force: bool = False
) -> Manifest:
    """Write a dataset atomically, and return a copy of `manifest` with the entries of its subsets.

    Data files are named by their hashes, so replacing the manifest switches to all of them at once.
    """
    directory = directory.resolve()
    with lock_path(directory), wrap_write_errors(directory):
        check_output_directory(directory, force=force)
        if directory.exists():
            staging_directory = directory / STAGING_NAME
        else:
            staging_directory = directory.with_name(f".{directory.name}{STAGING_NAME}")
        shutil.rmtree(staging_directory, ignore_errors=True)  # a killed process may have left one
        try:
            manifest = _write_files(staging_directory, manifest, rows_by_subset)
            if directory.exists():
                _replace_dataset_files(staging_directory, directory)
            else:
                staging_directory.rename(directory)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
    return manifest


def _write_files(
    directory: Path, manifest: Manifest, rows_by_subset: Mapping[str, Iterable[Row]]
) -> Manifest:
    for subdirectory in ("data", "tasks"):
        (directory / subdirectory).mkdir(parents=True)
    manifest = manifest.model_copy()
    manifest.subsets = {
        name: write_subset_file(directory, name, rows) for name, rows in rows_by_subset.items()
    }
    for file_name, text in _render_text_files(directory, manifest).items():
        (directory / file_name).write_text(text, encoding="utf-8", newline="\n")
    return manifest


def _render_text_files(directory: Path, manifest: Manifest) -> dict[str, str]:
    """Return the manifest, the card and the task files, by their paths relative to `directory`."""
    questions = load_questions(with_plugins=False).values()
    tasks = list(iter_likelihood_tasks(questions, create_subsets(directory, manifest), SCHEMES))
    tasks += [variant for task in tasks for variant in list_generative_variants(task)]
    # The template reads the manifest by its stored keys, so renaming a field cannot change the card.
    card = render_page("card.md", manifest=manifest.model_dump(), tasks=tasks)
    return {
        MANIFEST_FILE: manifest.model_dump_json(indent=2) + "\n",
        CARD_FILE: card,
        **{f"tasks/{task.name}.yaml": task.render_yaml() + "data: ..\n" for task in tasks},
    }


def _replace_dataset_files(staging_directory: Path, directory: Path) -> None:
    """Move the staged files into `directory`, and delete the previous dataset's. Other files remain."""
    previous_texts: dict[str, str] = {}
    stale_paths: set[Path] = set()
    with suppress(MphError):  # `directory` may hold no readable dataset
        previous_manifest = read_manifest(directory)
        previous_texts = _render_text_files(directory, previous_manifest)
        data_files = [entry.file_name for entry in previous_manifest.subsets.values()]
        stale_paths = {directory / file_name for file_name in [*previous_texts, *data_files]}
    _back_up_edited_card(directory / CARD_FILE, previous_texts.get(CARD_FILE, ""))
    # The data files go first, so that the manifest never names a missing one.
    for pattern in ("data/*", MANIFEST_FILE, CARD_FILE, "tasks/*"):
        for source in list(staging_directory.glob(pattern)):
            target = directory / source.relative_to(staging_directory)
            target.parent.mkdir(exist_ok=True)
            source.replace(target)
            stale_paths.discard(target)
    for path in stale_paths:
        path.unlink(missing_ok=True)


def _back_up_edited_card(path: Path, generated_text: str) -> None:
    """Copy the card at `path` to README-before-HASH.md if it differs from `generated_text`."""
    if path.exists() and (content := path.read_bytes()) != generated_text.encode():
        path.with_name(f"README-before-{hashlib.sha256(content).hexdigest()[:8]}.md").write_bytes(content)
