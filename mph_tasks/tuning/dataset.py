"""Training samples as a torch dataset."""

from collections.abc import Sequence

import torch

from mph_tasks.models.backends.huggingface import HuggingFaceBackend
from mph_tasks.models.scoring import packed
from mph_tasks.models.scoring.requests import find_longest_request
from mph_tasks.tuning.passes import DEFAULT_PASS_TOKENS, ForwardPass, create_passes
from mph_tasks.tuning.targets import TrainingTarget, create_target
from mph_tasks.tuning.training_set import TrainingSample


class TrainingDataset(torch.utils.data.Dataset):
    """Tokenizes each sample on access. An element is the sample's targets."""

    def __init__(
        self, samples: Sequence[TrainingSample], backend: HuggingFaceBackend, *, use_chat_template: bool
    ) -> None:
        self._samples = samples
        self._backend = backend
        self._use_chat_template = use_chat_template
        largest_sample = max(samples, key=_count_text_bytes)
        longest_request = find_longest_request(
            request for target in self.create_targets(largest_sample) for request in target.requests
        )
        # A model that is verified for the scorer's packed strategy can attend over a prefix tree.
        self.shares_prefixes = backend.select_strategy(longest_request) == packed.NAME
        self.max_request_length = longest_request.length  # of the largest sample
        self.max_pass_tokens = DEFAULT_PASS_TOKENS

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> list[TrainingTarget]:
        return self.create_targets(self._samples[index])

    def collate_batch(
        self, targets_by_sample: Sequence[list[TrainingTarget]]
    ) -> dict[str, list[ForwardPass]]:
        """Return a batch of `MultiPassTrainer`. Several samples share a pass if they fit."""
        passes = create_passes(
            targets_by_sample, share_prefixes=self.shares_prefixes, max_tokens=self.max_pass_tokens
        )
        return {"passes": passes}

    def create_passes(self, sample: TrainingSample) -> list[ForwardPass]:
        return self.collate_batch([self.create_targets(sample)])["passes"]

    def create_targets(self, sample: TrainingSample) -> list[TrainingTarget]:
        return [
            create_target(example, self._backend, use_chat_template=self._use_chat_template)
            for example in sample.examples
        ]


def _count_text_bytes(sample: TrainingSample) -> int:
    return sum(len(text.encode()) for text in sample.texts)
