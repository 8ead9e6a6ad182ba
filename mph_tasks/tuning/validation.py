"""Measures a model's perplexity on the held-out answers."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from tqdm import tqdm

from mph_tasks.analysis.text_prediction import to_perplexity
from mph_tasks.models.scoring.compute_mode import create_fastest_mode
from mph_tasks.models.scoring.model_access import Model, disable_dropout
from mph_tasks.report.formatting import format_number_interval
from mph_tasks.stats.intervals import estimate_ratio
from mph_tasks.tuning.passes import ForwardPass


def measure_perplexities(
    passes_by_sample: Sequence[Sequence[ForwardPass]], model: Model, *, use_bfloat16: bool
) -> dict[str, str]:
    """Return each objective's perplexity and its interval over the samples, as `mph-tuning.json` has them."""
    # Each maps an objective to its total in each sample.
    nlls: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(passes_by_sample)))
    token_counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(passes_by_sample)))
    autocast = torch.autocast(model.device.type, torch.bfloat16, enabled=use_bfloat16)
    with torch.no_grad(), disable_dropout(model), create_fastest_mode(model), autocast:
        for sample_index, passes in enumerate(tqdm(passes_by_sample, "Validating", unit="stretch", delay=2)):
            for forward_pass in passes:
                with forward_pass.use_attention(model):
                    pass_nlls = forward_pass.compute_nlls(model, model).tolist()
                for target, nll in zip(forward_pass.targets, pass_nlls, strict=True):
                    nlls[target.objective][sample_index] += nll
                    token_counts[target.objective][sample_index] += target.token_count
    return {name: _format_perplexity(nlls[name], token_counts[name]) for name in sorted(nlls)}


def _format_perplexity(nlls: np.ndarray, token_counts: np.ndarray) -> str:
    has_tokens = token_counts > 0
    nll_per_token = estimate_ratio(nlls[has_tokens], token_counts[has_tokens])
    return str(format_number_interval(to_perplexity(nll_per_token), 2))
