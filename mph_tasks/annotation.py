"""Generates a dataset's notes: a summary and a description of each conversation, in each scheme."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mph_tasks.core.conversation import Conversation
from mph_tasks.core.rows import NOTE_COLUMNS, deserialize_conversation
from mph_tasks.corpora.dataset_directory import (
    Manifest,
    NotesEntry,
    read_manifest,
    read_rows,
    write_dataset_directory,
)
from mph_tasks.errors import MphError
from mph_tasks.prompts.grid import SCHEMES
from mph_tasks.prompts.tagged_prompt import render_note_prompt

if TYPE_CHECKING:
    from mph_tasks.models.generation.completion import CompletionGenerator, CompletionOutput


def validate_dataset(directory: Path, manifest: Manifest) -> None:
    """Raise if the dataset has nothing to annotate."""
    if not manifest.has_messages:
        raise MphError(f"{directory} was published with notes only, so it has no messages to annotate.")
    if not manifest.window_subsets:
        raise MphError(f"Notes are for the subsets of 3 to 6 speakers, and {directory} has none.")


def count_notes(manifest: Manifest) -> int:
    """Return the number of notes in one scheme."""
    return len(NOTE_COLUMNS) * sum(subset.item_count for subset in manifest.window_subsets.values())


def list_finished_schemes(directory: Path, schemes: Sequence[str], author: str, template: int) -> list[str]:
    """Return the `schemes` that already have notes. Raise if their `author` or `template` differs."""
    entries = read_manifest(directory).notes
    finished_schemes = [scheme for scheme in schemes if scheme in entries]
    for scheme in finished_schemes:
        entry = entries[scheme]
        if entry.author != author or entry.template_number != template:
            raise MphError(
                f"{directory} has other {scheme} notes, by {entry.author}. Pass --force to replace them."
            )
    return finished_schemes


def annotate_dataset(
    directory: Path, generator: CompletionGenerator, scheme: str, template: int
) -> NotesEntry:
    """Generate the notes of one scheme, and then rewrite the dataset with them."""
    manifest = read_manifest(directory)
    rows_by_subset = {name: read_rows(directory, name) for name in manifest.subsets}
    rows = [row for name in manifest.window_subsets for row in rows_by_subset[name]]
    conversations = list(map(deserialize_conversation, rows))
    outputs = []
    for note_kind in NOTE_COLUMNS:
        notes = _generate_notes(generator, conversations, note_kind, scheme, template)
        for row, note in zip(rows, notes, strict=True):
            row[note_kind] = _sort_by_scheme((row[note_kind] or {}) | {scheme: note.text})
        outputs += notes
    if read_manifest(directory) != manifest:
        raise MphError(
            f"{directory} changed during annotation. Run the same command again: the notes so far are cached."
        )
    entry = NotesEntry(
        author=generator.backend.identity.name,
        template=template,
        empty=sum(not output.text for output in outputs),
        cut_off=sum(output.is_cut_off for output in outputs),
    )
    manifest = manifest.model_copy(update={"notes": _sort_by_scheme(manifest.notes | {scheme: entry})})
    write_dataset_directory(directory, manifest, rows_by_subset, force=True)
    return entry


def _generate_notes(
    generator: CompletionGenerator,
    conversations: Sequence[Conversation],
    note_kind: str,
    scheme: str,
    template: int,
) -> list[CompletionOutput]:
    """A note starts with the last line of its prompt's prefill. It is empty if the model added no text."""
    from mph_tasks.models.generation.completion import CompletionRequest  # imports torch

    requests = [
        CompletionRequest(
            partial(render_note_prompt, note_kind, scheme, template, conversation), len(conversation.turns)
        )
        for conversation in conversations
    ]
    prefix = requests[0].render_prompt((), 0).answer.rpartition("\n")[2]
    title = f"{note_kind.capitalize()}, {scheme}"
    outputs = generator.generate_texts(title, requests, stop=f"[/{note_kind.upper()}]")
    return [output._replace(text=f"{prefix} {output.text}") if output.text else output for output in outputs]


def _sort_by_scheme[Value](value_by_scheme: dict[str, Value]) -> dict[str, Value]:
    return {scheme: value_by_scheme[scheme] for scheme in SCHEMES if scheme in value_by_scheme}
