"""The `mph_rg` tasks, from which `mph reply` takes its items."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from support.built_in import compare_models, merge_model_runs
from support.tiny_models import evaluate_tasks, list_contexts, list_samples

from mph_tasks.report.single_model import create_model_report
from mph_tasks.results.lm_eval_output import convert_to_run
from mph_tasks.results.run_files import read_runs
from mph_tasks.stats.intervals import estimate_ratio

RUN_PATH = Path(__file__).parents[1] / "results" / "format-2.json"
LABELLED_TASK = "mph_rg_synth4_labelled"
OBSCURED_TASK = "mph_rg_synth4_obscured"


def list_report_rows(report):
    return [row for section in report.sections for table in section.tables for row in table.rows]


def test_metrics_match_lm_eval_loglikelihoods(lm):
    results = evaluate_tasks(lm, LABELLED_TASK, limit=12)
    samples = list_samples(results)
    pairs = [(context, reply) for ((context, (reply,)),) in (sample["arguments"] for sample in samples)]
    requests = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
    losses = -np.array([logprob for logprob, _ in lm.loglikelihood(requests)])
    token_counts = np.array([len(lm._encode_pair(context, reply)[1]) for context, reply in pairs])
    byte_count = sum(len(reply.encode()) for _, reply in pairs)
    has_degree_1 = np.array([sample["doc"]["degree"] == 1 for sample in samples])

    metrics = results["results"][LABELLED_TASK]
    assert metrics["perplexity,none"] == pytest.approx(math.exp(losses.sum() / token_counts.sum()), rel=1e-4)
    assert metrics["bits_per_byte,none"] == pytest.approx(losses.sum() / byte_count / math.log(2), rel=1e-5)
    assert metrics["perplexity_degree_1,none"] == pytest.approx(
        math.exp(losses[has_degree_1].sum() / token_counts[has_degree_1].sum()), rel=1e-4
    )
    assert 0 < metrics["perplexity_stderr,none"] < metrics["perplexity,none"]

    report = create_model_report(merge_model_runs(convert_to_run(results, results["samples"].get)))
    expected_prefix = f"{metrics['bits_per_byte,none']:.3f} ("
    assert any(cell.startswith(expected_prefix) for row in list_report_rows(report) for cell in row)


def test_ratio_interval_coverage():
    rng = np.random.default_rng(0)
    covered_count = 0
    for _ in range(2000):
        weights = rng.integers(1, 30, 60)
        estimate = estimate_ratio(weights * rng.normal(3, 1, 60), weights)
        covered_count += estimate.low < 3 < estimate.high
    assert covered_count / 2000 == pytest.approx(0.95, abs=0.022)


def test_paired_difference_detects_small_constant_gain():
    (run,) = read_runs([RUN_PATH])
    labelled = run.tasks[LABELLED_TASK]
    obscured = run.tasks[OBSCURED_TASK]
    byte_counts = run.facts[obscured.metadata_key].sizes
    improved_logprobs = [  # by 0.01 bits per byte
        [logprob + 0.01 * byte_count * math.log(2)]
        for (logprob,), byte_count in zip(obscured.scores.logprobs, byte_counts, strict=True)
    ]
    improved_scores = labelled.scores.model_copy(update={"logprobs": improved_logprobs})
    improved_tasks = run.tasks | {LABELLED_TASK: labelled.model_copy(update={"scores": improved_scores})}
    evaluation = merge_model_runs(run.model_copy(update={"tasks": improved_tasks}))

    report = create_model_report(evaluation)
    assert any({"−0.010", "help"} <= set(row) for row in list_report_rows(report))
    assert any("helps" in paragraph for paragraph in report.verdict)

    other_model = run.model.model_copy(update={"name": "other"})
    comparison = compare_models(evaluation, merge_model_runs(run.model_copy(update={"model": other_model})))
    assert any({"obscured", "+0.000"} <= set(row) for row in list_report_rows(comparison))


def test_both_views_drop_same_turns(tiny_model):
    def list_contexts_without_speakers(results):
        return [re.sub(r"\s+(\[\w+\]: )*", " ", context) for context in list_contexts(results)]

    lm = HFLM(tiny_model, device="cpu", max_length=150)
    labelled = evaluate_tasks(lm, "mph_rg_synth6_labelled", limit=12)
    obscured = evaluate_tasks(lm, "mph_rg_synth6_obscured", limit=12)
    assert labelled["results"]["mph_rg_synth6_labelled"]["trimmed,none"] == 1
    assert list_contexts_without_speakers(labelled) == list_contexts_without_speakers(obscured)
