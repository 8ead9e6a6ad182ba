import json
import shutil
from importlib.resources import files

import pytest
from lm_eval.models.huggingface import HFLM
from support.chats import run_mph
from support.families import create_model

from mph_tasks.core.prompt import Prompt
from mph_tasks.models.backends.factory import create_backend

PROMPT = Prompt("Rules.", "Turns , é\nmore.", "[ANSWER]: [ALEX] to", (" [CAM]",))


@pytest.fixture(scope="module")
def mistral_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mistral")
    create_model("mistral, sliding", vocab_size=131072, max_position_embeddings=4096).save_pretrained(
        directory
    )
    shutil.copy(files("mistral_common") / "data" / "tekken_240911.json", directory / "tekken.json")
    return str(directory)


def test_mistral_tokens_match_native_chat_format(mistral_directory):
    lm = HFLM(mistral_directory, device="cpu")
    assert type(lm.tokenizer).__name__ == "MistralCommonBackend"
    backend = create_backend(lm)
    messages = {"system": PROMPT.system, "user": PROMPT.user, "assistant": PROMPT.answer + " [CAM]"}
    expected = {
        True: lm.tokenizer.apply_chat_template(
            [{"role": role, "content": text} for role, text in messages.items()], continue_final_message=True
        )["input_ids"],
        False: lm.tok_encode(PROMPT.text + " [CAM]"),
    }
    for use_chat_template, expected_ids in expected.items():
        request = backend.encode_request(
            backend.format_context(PROMPT, use_chat_template), PROMPT.continuations
        ).token_ids
        assert [*request.context, *request.continuations[0]] == expected_ids
    assert "[INST]" in backend.special_tokens


def test_mistral_tokenizer_enables_chat_template(mistral_directory, tmp_path):
    run_mph("run", mistral_directory, "--tasks", "mph_ar_synth3", "--limit", 1, "--out", tmp_path)
    assert json.loads(next(tmp_path.glob("*.json")).read_text())["model"]["chat"] is True


def test_add_bos_token_false_omits_bos(tiny_model):
    backend = create_backend(HFLM(tiny_model, device="cpu", add_bos_token=False))
    request = backend.encode_request("is it", [" on"]).token_ids
    assert 1 not in request.context
