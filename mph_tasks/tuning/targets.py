"""Tokenizes a training example exactly as its task does in a run, and defines its loss."""

from typing import NamedTuple

import torch

from mph_tasks.errors import MphError
from mph_tasks.models.backends.huggingface import HuggingFaceBackend
from mph_tasks.models.scoring.requests import Request
from mph_tasks.protocols import ItemRequest
from mph_tasks.protocols.scoring_plan import create_scoring_plan
from mph_tasks.questions import load_questions
from mph_tasks.tuning.training_set import TrainingExample


class TrainingTarget(NamedTuple):
    """One answer to learn."""

    objective: str
    # Each request has one continuation. The first is the gold answer, and any others are negatives.
    requests: list[Request]

    @property
    def is_contrastive(self) -> bool:
        return len(self.requests) > 1

    @property
    def token_count(self) -> int:
        """The length of the answer. A contrastive target counts as one token."""
        return 1 if self.is_contrastive else len(self.requests[0].continuations[0])

    @property
    def loss_weight(self) -> int:
        """The number of candidates. With a weight of 1, replies' many tokens would dominate a choice."""
        return len(self.requests)

    def compute_nll(self, logprobs: torch.Tensor) -> torch.Tensor:
        """Return the answer's negative log-likelihood. `logprobs` has one value for each request."""
        return logprobs.logsumexp(0) - logprobs[0] if self.is_contrastive else -logprobs[0]


def create_target(
    example: TrainingExample, backend: HuggingFaceBackend, *, use_chat_template: bool
) -> TrainingTarget:
    objective, task, item = example
    plan = create_scoring_plan(backend, ItemRequest(task, item, use_chat_template=use_chat_template))
    requests = [scoring_request.token_ids for scoring_request in plan.requests]
    if not plan.fits and task.question.is_choice:
        truncatable_names = [name for name, question in load_questions().items() if not question.is_choice]
        raise MphError(
            f"The prompts of --on {objective} do not fit the model's context window of "
            f"{backend.context_window} tokens. Tune with --on {','.join(truncatable_names)} or, if the model "
            "accepts more tokens, set max_length= in --model-args."
        )
    if plan.candidate_prefixes:
        gold_request = requests.pop(item.gold)
        return TrainingTarget(objective, [gold_request, *requests])

    answer_index = sum(map(len, item.scored_texts[: item.gold])) if item.scored_texts else item.gold
    context = requests[0].context
    answer = requests[0].continuations[answer_index]
    if not plan.fits:  # the answer is too long even with no turn before it
        max_length = (backend.context_window - 1) // 2
        context = context[-max_length:]
        answer = answer[:max_length]
    if not task.question.is_choice:  # so that the model learns to stop
        answer = (*answer, backend.lm.eot_token_id)[: backend.context_window]
    return TrainingTarget(objective, [Request(context, (answer,))])
