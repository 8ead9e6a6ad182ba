import pytest
from support.built_in import TASKS, load_task_items

from mph_tasks.harness.run_config import RunConfig
from mph_tasks.harness.run_description import describe_item_requests, describe_run_config
from mph_tasks.harness.runner import Runner
from mph_tasks.models.generation.options import GenerationOptions
from mph_tasks.models.identity import ModelIdentity
from mph_tasks.protocols import ItemRequest


@pytest.fixture
def config():
    return RunConfig(
        tasks=[TASKS["mph_rs_synth3"], TASKS["mph_ar_synth3"]],
        backend="hf",
        base_url=None,
        api_key_env=None,
        batch_size="auto",
        use_chat_template=None,
        limit=2,
        num_fewshot=0,
        gen_kwargs={},
        system_instruction="Be brief.",
        use_cache=False,
    )


def test_weights_are_hashed_once(config, tiny_model, monkeypatch):
    """Each `ModelIdentity` hashes the weights once."""
    identities = []
    original_init = ModelIdentity.__init__

    def record_identity(identity, *args, **kwargs):
        identities.append(identity)
        original_init(identity, *args, **kwargs)

    monkeypatch.setattr(ModelIdentity, "__init__", record_identity)
    results = Runner(config).evaluate_model(tiny_model, "")
    assert len(results["samples"]["mph_ar_synth3"]) == 2
    assert len(identities) == 1


def test_run_config_description_is_stable(config):
    assert list(describe_run_config(config).items()) == [
        ("tasks", ["mph_ar_synth3", "mph_rs_synth3"]),
        ("limit", 2),
        ("num_fewshot", 0),
        ("gen_kwargs", {}),
        ("system_instruction", "Be brief."),
    ]


def test_item_request_description_is_stable():
    task = TASKS["mph_ar_synth3_generative"]
    item = load_task_items(task)[0]
    request = ItemRequest(task, item, instruction="Be brief.", generation=GenerationOptions({"top_p": 0.5}))
    assert describe_item_requests([request]) == [[task.name, item.id, "Be brief.", {"top_p": 0.5}]]
