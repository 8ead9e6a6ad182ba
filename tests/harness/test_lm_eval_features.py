"""lm-eval's own features, on our tasks."""

import json

import pytest
from support.tiny_models import evaluate_tasks, list_contexts, list_logprobs, run_command

from mph_tasks.errors import MphError
from mph_tasks.protocols.scoring_plan import create_scoring_plan


def write_group_config(directory, **overrides):
    config = {"group": "suite", "task": [{"task": "mph_ar_synth3", **overrides}]}
    (directory / "suite.yaml").write_text(json.dumps(config))
    return directory


def test_group_sets_task_alias(lm, tmp_path):
    results = evaluate_tasks(lm, "suite", write_group_config(tmp_path, task_alias="three"))
    assert results["results"]["mph_ar_synth3"]["alias"].endswith("three")


@pytest.mark.parametrize(
    "override", [{"description": "Be careful."}, {"metric_list": [{"metric": "acc"}]}, {"doc_to_text": "q"}]
)
def test_other_group_overrides_are_rejected(override, lm, tmp_path):
    with pytest.raises(MphError, match=f"mph_ar_synth3 .*{next(iter(override))}"):
        evaluate_tasks(lm, "suite", write_group_config(tmp_path, **override))


def test_wandb_logs_samples(tiny_model, tmp_path, monkeypatch):
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    command_line = (
        f"--tasks mph_ar_synth3,mph_rg_synth3_labelled --model hf --model_args pretrained={tiny_model} "
        "--limit 2"
    )
    command_line += " --log_samples --output_path out --wandb_args project=test"
    process = run_command("lm_eval", *command_line.split(), cwd=tmp_path)
    tables = [
        json.loads(path.read_text()) for path in sorted(tmp_path.rglob("mph_*_eval_results*.table.json"))
    ]
    assert [len(table["data"]) for table in tables] == [2, 2], process.stderr
    assert "acc" in tables[0]["columns"]


def test_chunking_preserves_scores_and_tokenizes_once(lm, monkeypatch):
    expected = evaluate_tasks(lm, "mph_ar_synth3,mph_rs_synth3", limit=4, apply_chat_template=True)
    monkeypatch.setattr("mph_tasks.protocols.plan_queue.CHUNK_TOKENS", 1)
    planned_requests = []

    def record_plan(backend, request):
        planned_requests.append(request)
        return create_scoring_plan(backend, request)

    monkeypatch.setattr("mph_tasks.protocols.likelihood.create_scoring_plan", record_plan)
    chunked = evaluate_tasks(lm, "mph_ar_synth3,mph_rs_synth3", limit=4, apply_chat_template=True)
    assert len(planned_requests) == 8
    assert list_contexts(chunked) == list_contexts(expected)
    assert list_logprobs(chunked) == pytest.approx(list_logprobs(expected), abs=1e-4)
