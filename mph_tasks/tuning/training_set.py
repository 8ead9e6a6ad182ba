"""Training samples. Each is a stretch of chat, with all of its items whose answers the model is to learn."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from mph_tasks.core.corpus import Subset
from mph_tasks.core.question import Item
from mph_tasks.core.stretch import Stretch
from mph_tasks.ingest.export import Export, PostFlag
from mph_tasks.ingest.sampling import StretchStart, create_stretch_at, find_stretch_starts, is_japanese
from mph_tasks.ingest.stretches import StretchConfig
from mph_tasks.task import Task
from mph_tasks.tuning.objectives import create_tasks, load_objectives
from mph_tasks.utils.hashing import shuffle_by_hash

LANGUAGE_SAMPLE_SIZE = 20  # stretches from which the language is detected
_ANNOTATION_FLAGS = int(PostFlag.TO_ALL | PostFlag.THREAD_START)  # only an annotated corpus sets these


class TrainingExample(NamedTuple):
    objective: str
    task: Task
    item: Item


class TrainingSample(NamedTuple):
    stretch: Stretch
    examples: list[TrainingExample]

    @property
    def texts(self) -> list[str]:
        """The texts that the model is trained on. The stretch's later turns only serve as false responses."""
        return [turn.text for turn in self.stretch.turns[: self.stretch.asked.stop]]


@dataclass(frozen=True)
class TrainingSet:
    """The samples of an export. An epoch has one for each stretch that gives an example."""

    export: Export
    objectives: Sequence[str]
    context_turns: int  # before a stretch's first answer
    seed: int

    def take_samples(self, max_count: int | None = None) -> list[TrainingSample]:
        """Return the samples of the first epoch, up to `max_count`."""
        return list(islice(self._iter_epoch(0), max_count))

    def repeat_samples(self, count: int) -> list[TrainingSample]:
        """Return `count` samples, from as many epochs as that takes, or none if the first epoch is empty.

        A stretch has another id in each epoch, which changes its speakers' names and its questions' draws.
        """
        samples = self.take_samples(count)
        epoch = 1
        while 0 < len(samples) < count:
            samples += islice(self._iter_epoch(epoch), count - len(samples))
            epoch += 1
        return samples

    def _iter_epoch(self, epoch: int) -> Iterator[TrainingSample]:
        stretch_config = StretchConfig(context_turns=self.context_turns)

        def get_stretch_id(start: StretchStart) -> str:
            return f"{self.seed}-{epoch}-{start.conversation_index}-{start.post_index}"

        def create_stretch(start: StretchStart) -> Stretch:
            return create_stretch_at(self.export, start, stretch_config, get_stretch_id(start))

        starts = shuffle_by_hash(find_stretch_starts(self.export, stretch_config), get_stretch_id)
        language_sample = [create_stretch(start) for start in starts[:LANGUAGE_SAMPLE_SIZE]]
        subset = Subset(
            "tuning", "tuning", has_stretches=True, language="ja" if is_japanese(language_sample) else "en"
        )
        # If only part of a corpus is annotated, that part comes first, because it gives the most examples.
        starts.sort(key=lambda start: not self._is_annotated(start))
        # The offset `epoch` changes which view each position gets.
        for sample_index, stretch in enumerate(map(create_stretch, starts), epoch):
            examples = [
                TrainingExample(objective, task, item)
                for objective, task in create_tasks(self.objectives, subset, sample_index).items()
                for item in task.question.to_learn(stretch)
            ]
            if examples:
                yield TrainingSample(stretch, examples)

    def _is_annotated(self, start: StretchStart) -> bool:
        end = start.post_index + StretchConfig.asked_turns
        post_flags = self.export.flags[start.conversation_index][start.post_index : end]
        return any(flags & _ANNOTATION_FLAGS for flags in post_flags)


def count_examples_by_objective(samples: Sequence[TrainingSample]) -> Counter[str]:
    return Counter(example.objective for sample in samples for example in sample.examples)


def filter_supported_objectives(names: Sequence[str], samples: Sequence[TrainingSample]) -> list[str]:
    """Return those of `names` whose question has an example in `samples`, in any view."""
    objectives = load_objectives()
    supported_questions = {example.task.question for sample in samples for example in sample.examples}
    return [name for name in names if objectives[name].question in supported_questions]
