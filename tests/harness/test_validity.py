"""The validity of the default tasks, tested through lm-eval on tiny models."""

import math
import statistics

import pytest
import torch
from lm_eval.models.huggingface import HFLM
from support.built_in import TASKS, load_subset_rows, load_task_items
from support.families import create_model
from support.tiny_models import SMOL_MODEL_NAME, evaluate_tasks, list_contexts, list_logprobs, list_samples
from transformers import AutoTokenizer

from mph_tasks.core.rows import deserialize_conversation
from mph_tasks.corpora import subset_data

PAIRED_TASKS = "mph_ar_synth4,mph_rs_synth4"


def create_random_model(seed):
    """Use a real tokenizer, so that names and words have realistic token counts."""
    tokenizer = AutoTokenizer.from_pretrained(SMOL_MODEL_NAME)
    model = create_model("llama", vocab_size=len(tokenizer), max_position_embeddings=2048)
    torch.manual_seed(seed)
    for weight in model.parameters():
        if weight.dim() == 2:
            torch.nn.init.normal_(weight, std=0.05)
    return HFLM(model, tokenizer=tokenizer, device="cpu")


@pytest.mark.parametrize("seed", [0, 1])
def test_random_model_scores_chance(seed, release):
    results = evaluate_tasks(create_random_model(seed), "mph_ar_ubuntu4,mph_rs_ubuntu4", limit=400)["results"]
    for question, metric, chance in [("ar", "acc", 1 / 3), ("rs", "acc", 1 / 2), ("rs", "acc_pmi", 1 / 2)]:
        task_metrics = results[f"mph_{question}_ubuntu4"]
        assert abs(task_metrics[f"{metric},none"] - chance) < 3 * task_metrics[f"{metric}_stderr,none"]


@pytest.mark.parametrize("subset", ["channels", "meetings", "japanese", "ladder_short"])
def test_random_model_scores_chance_on_stretches(subset, release):
    tasks = [
        task
        for task in TASKS.values()
        if task.subset.name == subset and task.form.is_log and task.protocol == "likelihood"
    ]
    results = evaluate_tasks(create_random_model(2), ",".join(task.name for task in tasks), limit=150)[
        "results"
    ]
    for task in tasks:
        task_metrics = results[task.name]
        chance = statistics.mean(item.chance for item in load_task_items(task)[:150])
        for metric in ["acc", "acc_pmi"] if task.has_prior else ["acc"]:
            assert abs(task_metrics[f"{metric},none"] - chance) < 3 * task_metrics[f"{metric}_stderr,none"], (
                task.name
            )


def test_metrics_match_logged_scores(lm):
    for sample in list_samples(evaluate_tasks(lm, PAIRED_TASKS, limit=8)):
        entries = sample["filtered_resps"][0]
        total_gains = [entry["logprob"] - entry.get("prior", 0) for entry in entries]
        gains = [gain / entry["tokens"] for gain, entry in zip(total_gains, entries, strict=True)]
        gold_probability = math.exp(gains[sample["target"]]) / sum(map(math.exp, gains))
        assert sample["information"] == pytest.approx(math.log2(gold_probability * len(gains)))
        assert sample.get("acc_pmi", sample["acc_sum"]) == (max(total_gains) == total_gains[sample["target"]])


@pytest.mark.parametrize("shots", [0, 2])
def test_item_score_is_independent_of_other_items(shots, lm):
    def score_last_item(**options):
        results = evaluate_tasks(lm, "mph_rs_synth4", num_fewshot=shots, **options)
        assert results["n-shot"] == {"mph_rs_synth4": shots}
        return [
            entry[key]
            for entry in list_samples(results)[-1]["filtered_resps"][0]
            for key in ("logprob", "prior")
        ]

    assert score_last_item(samples={"mph_rs_synth4": [5]}) == pytest.approx(
        score_last_item(limit=6), abs=1e-3
    )


def count_forward_tokens(lm, tasks, **options):
    """Return the number of tokens that the model processes, and the length of each context."""
    evaluate_tasks(lm, tasks, **options)  # the first run also verifies the scoring strategy
    counts = []
    embeddings = lm.model.get_input_embeddings()
    with embeddings.register_forward_pre_hook(lambda _, inputs: counts.append(inputs[0].numel())):
        results = evaluate_tasks(lm, tasks, **options)
    return sum(counts), [len(lm.tok_encode(context)) for context in list_contexts(results)]


def test_questions_share_log_prefix_across_chunks(lm, monkeypatch):
    monkeypatch.setattr("mph_tasks.protocols.plan_queue.CHUNK_TOKENS", 5000)
    single_task_count, lengths = count_forward_tokens(lm, "mph_rs_synth4", limit=30)
    paired_count, _ = count_forward_tokens(lm, PAIRED_TASKS, limit=30)
    assert single_task_count < paired_count < single_task_count + sum(lengths) / 3


def test_few_shot_prefix_is_computed_once(lm):
    zero_shot_count, _ = count_forward_tokens(lm, "mph_ar_synth4", limit=30)
    one_shot_count, lengths = count_forward_tokens(lm, "mph_ar_synth4", limit=30, num_fewshot=1)
    assert one_shot_count - zero_shot_count < (sum(lengths) - zero_shot_count) / 3


@pytest.mark.parametrize("task", ["mph_rs_synth3", "mph_rg_synth3_labelled", "mph_ar_synth3_conv_concise"])
def test_long_message_trims_only_one_item(task, tiny_model, monkeypatch):
    def evaluate_task():
        return evaluate_tasks(HFLM(tiny_model, device="cpu", max_length=1500), task, limit=3)

    baseline = evaluate_task()
    rows = load_subset_rows("synth3")[:3]
    rows[0]["turns"][-1]["text"] = rows[0]["responses"][rows[0]["response"]] = "a pasted log line " * 5000
    monkeypatch.setattr(
        subset_data,
        "load_items",
        lambda task: {
            task.question.add_decoys(item) if task.form.has_decoys else item: row
            for row in rows
            for item in task.question.items(deserialize_conversation(row))
        },
    )
    with_long_message = evaluate_task()
    assert [sample["trimmed"] for sample in list_samples(with_long_message)] == [1, 0, 0]
    second_item_start = len(list_logprobs(baseline)) // 3
    assert list_logprobs(with_long_message)[second_item_start:] == pytest.approx(
        list_logprobs(baseline)[second_item_start:], abs=1e-3
    )
