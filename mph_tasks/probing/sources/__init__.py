"""Creates the probe tasks of a source: a subset, a dataset, a corpus or a table."""

from collections.abc import Sequence
from pathlib import Path

from mph_tasks.corpora import load_dataset_subsets
from mph_tasks.corpora.dataset_directory import MANIFEST_FILE
from mph_tasks.errors import MphError
from mph_tasks.ingest.readers import wrap_read_errors
from mph_tasks.ingest.readers.ami import get_meeting_name
from mph_tasks.ingest.readers.sources import ReaderOptions, SourceFile, list_source_files
from mph_tasks.probing.sources.asr_errors import TranscriptPair, create_asr_error_tasks, read_earnings_call
from mph_tasks.probing.sources.senteval import is_senteval_file, read_senteval_task
from mph_tasks.probing.sources.spoken_turns import create_spoken_turn_tasks
from mph_tasks.probing.sources.subsets import create_subset_tasks
from mph_tasks.probing.sources.tables import COLUMN_NAMES_BY_ROLE, read_table_tasks
from mph_tasks.probing.sources.utterances import Utterance, read_ami_utterances
from mph_tasks.probing.tasks import ProbeTask
from mph_tasks.registry import TaskRegistry


def load_probe_tasks(
    source_name: str, options: ReaderOptions, datasets: Sequence[str] | None = None
) -> list[ProbeTask]:
    """`source_name` is a path, or the name of a subset that is built in or belongs to one of `datasets`."""
    options.check_roles(COLUMN_NAMES_BY_ROLE)
    path = Path(source_name)
    if (path / MANIFEST_FILE).exists():
        return [
            task
            for subset in load_dataset_subsets(source_name)
            if not subset.has_stretches
            for task in create_subset_tasks(subset)
        ]
    if not path.exists():
        subsets_by_name = TaskRegistry.from_environment(datasets).subsets
        if source_name not in subsets_by_name:
            subset_names = ", ".join(subsets_by_name)
            raise MphError(f"{source_name} is not a file, a directory, or one of the subsets {subset_names}.")
        return create_subset_tasks(subsets_by_name[source_name])
    tasks = _read_file_tasks(path, options)
    if not tasks:
        raise MphError(
            f"{source_name} contains no AMI meeting, Earnings-21 call or SentEval file. To read a table, "
            "pass its own path to --on."
        )
    return tasks


def _read_file_tasks(path: Path, options: ReaderOptions) -> list[ProbeTask]:
    tasks: list[ProbeTask] = []
    ami_utterances: list[Utterance] = []
    transcript_pairs: list[TranscriptPair] = []
    for file_path in list_source_files(path):
        with wrap_read_errors(SourceFile(file_path, options)) as source:
            if meeting_name := get_meeting_name(source):
                ami_utterances += read_ami_utterances(source, meeting_name)
            elif source.name.endswith(".nlp"):
                if transcript_pair := read_earnings_call(source):
                    transcript_pairs.append(transcript_pair)
            elif is_senteval_file(source):
                tasks.append(read_senteval_task(source))
            elif file_path is path:  # tables inside a directory or an archive are ignored
                tasks += read_table_tasks(source)
    if ami_utterances:
        tasks += create_spoken_turn_tasks(ami_utterances)
    if transcript_pairs:
        tasks += create_asr_error_tasks(transcript_pairs)
    return tasks
