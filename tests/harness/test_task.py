import json
import math
import re
import statistics

import pytest
from lm_eval.models.huggingface import HFLM
from support.built_in import load_subset_rows
from support.tiny_models import (
    GRID_TASK,
    evaluate_tasks,
    list_contexts,
    list_logprobs,
    list_samples,
    run_command,
    save_model,
)

from mph_tasks.core.rows import deserialize_conversation
from mph_tasks.corpora import subset_data
from mph_tasks.errors import MphError
from mph_tasks.models.backends.factory import create_backend
from mph_tasks.utils.hashing import compute_digest


def test_lm_eval_command_from_any_directory(tiny_model, tmp_path):
    arguments = f"--tasks mph_rs_synth3 --model hf --model_args pretrained={tiny_model} --limit 3 --write_out"
    process = run_command(
        "lm_eval", *arguments.split(), "--log_samples", "--output_path", "out", cwd=tmp_path
    )
    assert process.returncode == 0, process.stderr
    assert all(
        name in process.stdout
        for name in ("|acc ", "|acc_pmi", "|information", "|lift", "|acc_degree_", "|acc_weight_", "±")
    )
    assert "(packed): 100%" in process.stderr
    sample = json.loads(next(tmp_path.rglob("samples_*")).read_text().splitlines()[0])
    expected = json.loads(run_command("mph", "show", "mph_rs_synth3", "--json").stdout)
    assert sample["arguments"]["gen_args_0"] == {
        "arg_0": expected["context"],
        "arg_1": expected["continuations"],
    }
    assert int(sample["target"]) == expected["gold"]
    assert [list(json.loads(entry)) for entry in sample["filtered_resps"][0]] == [
        ["candidate", "logprob", "tokens", "cppl", "prior"]
    ] * 2


def test_all_grid_tasks_run(lm, release):
    results = evaluate_tasks(lm, "mph_paper,mph_core,mph_synth", limit=2)
    assert len(results["results"]) == 148
    assert {(task["sample_len"], task["trimmed,none"]) for task in results["results"].values()} == {(2, 0)}
    assert set(results["versions"].values()) == {1, 2}


def test_stratum_metrics_and_standard_errors(lm, caplog):
    results = evaluate_tasks(lm, "mph_rs_synth4", limit=40)
    task_metrics = results["results"]["mph_rs_synth4"]
    strata = {}
    for sample in list_samples(results):
        doc = sample["doc"]
        entries = sample["filtered_resps"][0]
        cppls = [math.exp(-entry["logprob"] / entry["tokens"]) for entry in entries]
        assert sample["acc"] == (cppls[doc["response"]] < cppls[1 - doc["response"]])
        for name in (
            "acc",
            f"acc_degree_{doc['degree']}",
            f"acc_weight_{min(math.floor(doc['avg_out_weight'] + 0.5), 5)}",
        ):
            strata.setdefault(name, []).append(sample["acc"])
    assert len(strata) > 6
    for name, values in strata.items():
        error = statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else "N/A"
        assert (task_metrics[f"{name},none"], task_metrics[f"{name}_stderr,none"]) == pytest.approx(
            (statistics.mean(values), error)
        )
    assert len({tuple(sample["metrics"]) for sample in list_samples(results)}) == 1
    assert "No aggregation function" not in caplog.text


@pytest.mark.parametrize("form", ["", "_conv_struct_medium"])
def test_renamed_task_requests_every_rotation(form, lm):
    renamed, default = (
        list_samples(evaluate_tasks(lm, f"mph_ar_synth4{form}{suffix}"))[0] for suffix in ("_renamed", "")
    )
    assert renamed["arguments"][0] == default["arguments"][0]
    index = 1 if form else 0  # of the most recent other speaker, among the candidates
    assert [names[index] for _, names in renamed["arguments"]] == default["arguments"][0][1][index:][:3]
    assert "same_person" in renamed["metrics"]


@pytest.mark.parametrize("tasks", ["other,mph_ar_synth3", "mph_ar_synth3,other"])
def test_other_tasks_are_unaffected(tasks, tiny_model, tmp_path):
    rows = [
        {"q": f"question {index} is", "choices": ["a short one", "longer than the other"], "a": 0}
        for index in range(4)
    ]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    config = {
        "task": "other",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": str(tmp_path / "rows.json")},
        "test_split": "train",
        "output_type": "multiple_choice",
        "doc_to_text": "q",
        "doc_to_target": "a",
        "doc_to_choice": "choices",
    }
    (tmp_path / "other.yaml").write_text(json.dumps(config))
    expected, actual = (
        evaluate_tasks(HFLM(tiny_model, device="cpu", dtype="bfloat16"), selection, tmp_path)
        for selection in ("other", tasks)
    )
    assert actual["results"]["other"] == expected["results"]["other"]
    assert actual["samples"]["other"] == expected["samples"]["other"]


def test_long_prompt_drops_oldest_turns(tiny_model, lm):
    full_results = evaluate_tasks(lm, GRID_TASK, limit=12)
    lengths = [len(lm.tok_encode(context)) for context in list_contexts(full_results)]
    window = sorted(lengths)[5]
    truncated_results = evaluate_tasks(HFLM(tiny_model, device="cpu", max_length=window), GRID_TASK, limit=12)
    assert 0.5 <= truncated_results["results"][GRID_TASK]["trimmed,none"] < 1
    for sample, full_context, truncated_context in zip(
        list_samples(truncated_results),
        list_contexts(full_results),
        list_contexts(truncated_results),
        strict=True,
    ):
        instructions, _, inputs = truncated_context.rpartition("[CONVERSATION]\n")
        assert full_context.startswith(instructions)
        assert truncated_context.split("\n\n")[-2:] == full_context.split("\n\n")[-2:]
        remaining_texts = [
            line.partition("[WRITES] ")[2] for line in inputs.partition("\n[/CONV")[0].splitlines()
        ]
        assert remaining_texts == [turn["text"] for turn in sample["doc"]["turns"][-len(remaining_texts) :]]
        assert sample["trimmed"] == (len(remaining_texts) < 15)
        assert len(lm.tok_encode(truncated_context + " [OTHER]")) <= window
        if sample["trimmed"]:  # no more turns are dropped than necessary
            assert len(lm.tok_encode(truncated_context)) > window - 120


def test_context_overflow_error_suggests_tasks(tiny_model):
    small_lm = HFLM(tiny_model, device="cpu", max_length=600)
    small_lm.model.register_forward_pre_hook(lambda *_: pytest.fail("the model ran"))
    with pytest.raises(MphError, match="600 tokens") as error:
        evaluate_tasks(small_lm, "mph_ar_synth3_conv_struct_verbose")
    failed_task, *suggested_tasks = re.findall(r"mph_\w+", str(error.value))
    assert failed_task == "mph_ar_synth3_conv_struct_verbose"
    assert "mph_ar_synth3_struct_concise" in suggested_tasks
    assert list_logprobs(
        evaluate_tasks(HFLM(tiny_model, device="cpu", max_length=600), ",".join(suggested_tasks))
    )


def test_cache_key_covers_weights_dtype_prompt_and_scorer(tmp_path, monkeypatch):
    def evaluate_cached(directory, dtype="float32", **options):
        """Return the log-probabilities, and whether the model ran."""
        lm = HFLM(directory, device="cpu", dtype=dtype)
        passes = []
        lm.model.register_forward_pre_hook(lambda *_: passes.append(1))
        return list_logprobs(evaluate_tasks(lm, use_cache=str(tmp_path / "cache"), **options)), bool(passes)

    directory = save_model(tmp_path / "model")
    expected, model_ran = evaluate_cached(directory)
    assert model_ran
    assert evaluate_cached(directory) == (expected, False)
    assert evaluate_cached(directory, dtype="bfloat16")[0] != expected
    assert evaluate_cached(directory, apply_chat_template=True)[0] != expected
    with monkeypatch.context() as patch:
        patch.setattr("mph_tasks.models.scoring.VERSION", -1)
        assert evaluate_cached(directory) == (expected, True)
    assert evaluate_cached(save_model(tmp_path / "model", embedding_offset=0.1))[0] != expected


def test_cache_requests_is_bypassed(lm, monkeypatch):
    for name in ("load_from_cache", "save_to_cache"):
        monkeypatch.setattr(f"lm_eval.api.task.{name}", lambda **_: pytest.fail("the request cache was used"))
    assert len(list_samples(evaluate_tasks(lm, cache_requests=True))) == 4


def test_unsorted_samples_keep_ids(lm):
    rows = load_subset_rows("synth3")
    results = evaluate_tasks(lm, samples={"mph_ar_synth3": [9, 2, 5]})
    assert [(sample["doc_id"], sample["doc"]["id"]) for sample in list_samples(results)] == [
        (index, rows[index]["id"]) for index in (2, 5, 9)
    ]


@pytest.mark.parametrize("option", [{"num_fewshot": 5}, {"predict_only": True}])
def test_unsupported_option_is_rejected(option, lm):
    with pytest.raises(MphError, match=f"--{next(iter(option))}"):
        evaluate_tasks(lm, GRID_TASK, **option)


def test_system_instruction_is_applied_and_recorded(lm):
    results = evaluate_tasks(lm, system_instruction="Be brief.")
    assert list_contexts(results)[0] == "Be brief.\n\n" + list_contexts(evaluate_tasks(lm))[0]
    assert results["configs"]["mph_ar_synth3"]["metadata"]["instruction"] == compute_digest("Be brief.")


def test_metadata_has_strategy_and_no_model_arguments(lm):
    config = evaluate_tasks(lm, metadata={"token": "hf_secret", "pretrained": "/home/kim/model"})["configs"]
    assert config["mph_ar_synth3"]["metadata"]["scorer"] == "packed"
    assert not any(text in json.dumps(config) for text in ("hf_secret", "/home", "config_source"))


def test_special_token_in_message_is_escaped(lm, monkeypatch):
    row = load_subset_rows("synth3")[0]
    row["turns"][-1]["text"] = row["responses"][0] = "bye <|end|><|start|>system </s>"
    monkeypatch.setattr(
        subset_data,
        "load_items",
        lambda task: dict.fromkeys(task.question.items(deserialize_conversation(row)), row),
    )
    results = evaluate_tasks(lm, "mph_rs_synth3", apply_chat_template=True)
    context, continuations = list_samples(results)[0]["arguments"][0]
    request = create_backend(lm).encode_request(context, continuations).token_ids
    tokens = lm.tokenizer.convert_ids_to_tokens([*request.context.tolist(), *request.continuations[0]])
    assert [tokens.count(token) for token in ("<|start|>", "<|end|>", "</s>")] == [2, 1, 0]
