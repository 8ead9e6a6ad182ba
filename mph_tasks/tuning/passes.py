"""Groups the targets of a training step into forward passes, and computes the loss of each pass."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property

import torch

from mph_tasks.models.scoring import plain
from mph_tasks.models.scoring.model_access import Model
from mph_tasks.models.scoring.prefix_tree import PrefixTree, PrefixTreeBuilder
from mph_tasks.models.scoring.requests import argsort_contexts
from mph_tasks.models.scoring.tree_pass import TreePass
from mph_tasks.tuning.targets import TrainingTarget

# A pass takes no further target once it has this many tokens. A stretch's prompts seldom need more, unless
# a short context window truncates each of them at a different turn.
DEFAULT_PASS_TOKENS = 3072


@dataclass
class ForwardPass:
    targets: list[TrainingTarget]
    loss_weights: list[float]  # by target
    prefix_tree: PrefixTree | None  # None if the model runs on each request separately

    def use_attention(self, model: Model) -> AbstractContextManager[None]:
        """Return the context in which `compute_nlls` and `compute_loss` must be called."""
        return self._tree_pass.use_attention(model) if self._tree_pass else nullcontext()

    def compute_nlls(self, model: Model, wrapped_model: Model) -> torch.Tensor:
        """Return each target's negative log-likelihood. `wrapped_model` is `model` with any DDP wrapper."""
        requests = [request for target in self.targets for request in target.requests]
        answers = [request.continuations[0] for request in requests]
        if self._tree_pass:
            token_logprobs = self._tree_pass.compute_logprobs(model, wrapped_model)
            logprobs = [values.sum() for values in token_logprobs.split(list(map(len, answers)))]
        else:
            logprobs = [
                plain.sum_token_logprobs(
                    plain.compute_logits(model, request.context, answer, wrapped_model), answer
                )
                for request, answer in zip(requests, answers, strict=True)
            ]
        logprobs_by_target = torch.stack(logprobs).split([len(target.requests) for target in self.targets])
        return torch.stack(
            list(map(TrainingTarget.compute_nll, self.targets, logprobs_by_target, strict=True))
        )

    def compute_loss(self, model: Model, wrapped_model: Model) -> torch.Tensor:
        nlls = self.compute_nlls(model, wrapped_model)
        return (nlls * nlls.new_tensor(self.loss_weights)).sum()

    @cached_property
    def _tree_pass(self) -> TreePass | None:
        return None if self.prefix_tree is None else TreePass.from_tree(self.prefix_tree)


def create_passes(
    targets_by_sample: Sequence[Sequence[TrainingTarget]],
    *,
    share_prefixes: bool,
    max_tokens: int = DEFAULT_PASS_TOKENS,
) -> list[ForwardPass]:
    """Return passes whose losses sum to the mean of the samples' losses, however the targets are grouped."""
    targets: list[TrainingTarget] = []
    loss_weights = []
    for sample_targets in targets_by_sample:
        divisor = len(targets_by_sample) * sum(target.token_count for target in sample_targets)
        targets += sample_targets
        loss_weights += [target.loss_weight / divisor for target in sample_targets]
    if not share_prefixes:
        return [
            ForwardPass([target], [weight], None)
            for target, weight in zip(targets, loss_weights, strict=True)
        ]

    groups: list[tuple[list[int], PrefixTreeBuilder]] = []
    for index in argsort_contexts([target.requests[0].context for target in targets]):
        if not groups or len(groups[-1][1]) >= max_tokens:
            groups.append(([], PrefixTreeBuilder()))
        indices, builder = groups[-1]
        indices.append(index)
        for request in targets[index].requests:
            builder.add_request(request)
    return [
        ForwardPass(
            [targets[index] for index in indices],
            [loss_weights[index] for index in indices],
            builder.build_tree(),
        )
        for indices, builder in groups
    ]
