"""The pipeline of `mph build`, which turns chat exports into a dataset directory."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mph_tasks.core.question import Question
from mph_tasks.core.stretch import Stretch
from mph_tasks.corpora.dataset_directory import (
    Manifest,
    check_output_directory,
    read_rows,
    write_dataset_directory,
)
from mph_tasks.corpora.subset_data import iter_shuffled_rows
from mph_tasks.corpora.subset_file import StretchSubsetEntry
from mph_tasks.errors import MphError
from mph_tasks.ingest.checklist import write_checklist
from mph_tasks.ingest.export import Export, pause_garbage_collection, read_export
from mph_tasks.ingest.labels import add_labelled_stretches
from mph_tasks.ingest.participants import Corrections
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.ingest.sampling import (
    distribute_quiet_weight,
    find_assistant_id,
    is_japanese,
    sample_stretches,
)
from mph_tasks.ingest.stretches import StretchConfig
from mph_tasks.ingest.windows import REMEDY_BY_FILTER, WindowConfig, WindowSampler
from mph_tasks.questions import load_questions
from mph_tasks.utils.files import check_output_absent

# A dataset with one of these names would collide with a built-in tag or subset.
RESERVED_NAMES = ("ubuntu", "synth", "core", "paper", "standard")


@dataclass(frozen=True, kw_only=True)
class BuildConfig:
    name: str
    export_paths: Sequence[Path]
    output_directory: Path
    reader_options: ReaderOptions
    corrections: Corrections
    window_config: WindowConfig
    max_stretches: int
    checklist_path: Path | None = None
    force: bool = False

    @property
    def has_labels(self) -> bool:
        return bool(self.reader_options.get_column_names("label"))


@dataclass(frozen=True)
class BuildSummary:
    stretch_entry: StretchSubsetEntry | None  # None if the export gave no stretch
    choice_item_count: int  # the items that count towards an accuracy, in all subsets
    unsupported_questions: list[Question]  # those whose `data_requirement` the stretches do not meet
    replaced_name_counts: Counter[str]


@pause_garbage_collection()
def build_dataset(
    config: BuildConfig,
    *,
    on_export_read: Callable[[Export], None],
    on_windows_sampled: Callable[[WindowSampler], None],
) -> BuildSummary:
    """Validate `config`, read the exports, sample stretches and windows, and write the dataset.

    The callbacks run as their stages end, so a caller can report the counts even if a later stage raises.
    """
    _validate_config(config)
    export = read_export(config.export_paths, config.reader_options, config.corrections)
    on_export_read(export)
    stretches = _sample_stretches(export, config)
    windows = WindowSampler(export, config.window_config)
    on_windows_sampled(windows)
    _check_not_empty(stretches, windows)
    manifest = _write_dataset(export, stretches, windows, config)
    summary = _summarize_build(export, manifest)
    if config.checklist_path:
        texts = _iter_stored_texts(config.output_directory, manifest)
        write_checklist(config.checklist_path, export.participants, texts)
    return summary


def _validate_config(config: BuildConfig) -> None:
    """Raise `MphError` for a bad name or output path, before the slow stages run."""
    _validate_dataset_name(config.name)
    if config.has_labels and not config.corrections.assistant:
        raise MphError("--column label= needs --assistant NAME: the bot that should have answered, or not.")
    check_output_directory(config.output_directory, force=config.force)
    if not (path := config.checklist_path):
        return
    if path.resolve().is_relative_to(config.output_directory.resolve()):
        raise MphError(
            f"--check writes the private values, so its file must lie outside {config.output_directory}."
        )
    if any(path.resolve().is_relative_to(export_path.resolve()) for export_path in config.export_paths):
        raise MphError(f"--check must name a file outside the exports, not {path}.")
    check_output_absent(path, force=config.force, option="--check")


def _validate_dataset_name(name: str) -> None:
    is_reserved = re.fullmatch(rf"(?:{'|'.join(RESERVED_NAMES)})\d?", name)
    if is_reserved or not re.fullmatch(r"[a-z][a-z0-9_]{0,49}", name):
        raise MphError(
            f"--name {name!r} is not valid in a task name. Use up to 50 lower-case letters, digits and _, "
            f"beginning with a letter. These names are reserved: {', '.join(RESERVED_NAMES)}."
        )


def _sample_stretches(export: Export, config: BuildConfig) -> list[Stretch]:
    stretch_config = StretchConfig(context_turns=config.window_config.window)
    assistant = config.corrections.assistant
    member = find_assistant_id(export, assistant, must_speak=not config.has_labels) if assistant else ""
    stretches = list(sample_stretches(export, config.name, config.max_stretches, stretch_config, member))
    if config.has_labels:
        return add_labelled_stretches(stretches, export, config.name, stretch_config, member)
    return distribute_quiet_weight(stretches)


def _check_not_empty(stretches: Sequence[Stretch], windows: WindowSampler) -> None:
    """If nothing was sampled, raise `MphError` with the remedies for the filters that were decisive."""
    if stretches or any(windows.selected_windows.values()):
        return
    if not windows.posts:
        raise MphError("Every message was excluded, so nothing was written. The table shows the reasons.")
    last_filter = next(reason for reason in reversed(REMEDY_BY_FILTER) if windows.removed_counts[reason])
    largest_filter, _ = windows.removed_counts.most_common(1)[0]
    remedies = "".join(
        f"\n  {reason}: try {REMEDY_BY_FILTER[reason]}"
        for reason in dict.fromkeys((last_filter, largest_filter))
    )
    raise MphError(f"Every window was removed, so nothing was written. The decisive filters:{remedies}")


def _write_dataset(
    export: Export, stretches: Sequence[Stretch], windows: WindowSampler, config: BuildConfig
) -> Manifest:
    licences = [origin.licence for origin in export.origins]
    manifest = Manifest(
        format=3 if config.has_labels else 2,
        name=config.name,
        source=_join_distinct(origin.source for origin in export.origins),
        credit=_join_distinct(origin.credit for origin in export.origins),
        licence=_join_distinct(licences) if all(licences) else "",
        options=config.window_config.serialize(),
        language="ja" if is_japanese(stretches) else "en",
    )
    rows_by_subset = {config.name: iter_shuffled_rows(stretches)} if stretches else {}
    for speaker_count, selected_windows in windows.selected_windows.items():
        if selected_windows:
            conversations = windows.iter_conversations(config.name, speaker_count)
            rows_by_subset[f"{config.name}{speaker_count}"] = iter_shuffled_rows(conversations)
    return write_dataset_directory(config.output_directory, manifest, rows_by_subset, force=config.force)


def _join_distinct(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))


def _summarize_build(export: Export, manifest: Manifest) -> BuildSummary:
    replaced_name_counts = Counter[str]()
    for (label, word), count in export.participants.replacement_counts.items():
        if not label:  # only a participant's name has no label
            replaced_name_counts[word.lower().lstrip("@")] += count
    window_count = sum(entry.item_count for entry in manifest.window_subsets.values())
    stretch_entry = manifest.subsets.get(manifest.name)
    if not isinstance(stretch_entry, StretchSubsetEntry):
        return BuildSummary(None, window_count, [], replaced_name_counts)
    questions = load_questions(with_plugins=False).values()
    item_counts = stretch_entry.item_counts_by_question
    return BuildSummary(
        stretch_entry,
        window_count + sum(item_counts[question.name] for question in questions if question.is_choice),
        [question for question in questions if question.data_requirement and not item_counts[question.name]],
        replaced_name_counts,
    )


def _iter_stored_texts(directory: Path, manifest: Manifest) -> Iterator[str]:
    """Yield every turn's text and every response, as they were written to `directory`."""
    for subset_name in manifest.subsets:
        for row in read_rows(directory, subset_name):
            yield from (turn["text"] for turn in row["turns"])
            yield from row.get("responses", ())
