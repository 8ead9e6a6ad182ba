import pytest
from support.tiny_models import CHAT_TEMPLATE

from mph_tasks.core.prompt import Prompt
from mph_tasks.errors import MphError
from mph_tasks.models.backends.factory import create_backend

PROMPT = Prompt("Rules.", "Turns.", "[ANSWER]: [ALEX] to", (" [CAM]",))
WITH_SYSTEM_MESSAGE = "<s><|start|>system\nRules.<|end|>\n<|start|>user\nTurns.<|end|>\n<|start|>assistant\n"
WITH_MERGED_SYSTEM_MESSAGE = "<s><|start|>user\nRules.\n\nTurns.<|end|>\n<|start|>assistant\n"


def create_reasoning_template(tags):
    return CHAT_TEMPLATE.replace("{{ m.content", f"{{{{ '{tags}' if m.role == 'assistant' }}}}{{{{ m.content")


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (CHAT_TEMPLATE, WITH_SYSTEM_MESSAGE),
        (
            "{{ raise_exception('no') if messages[0].role == 'system' }}" + CHAT_TEMPLATE,
            WITH_MERGED_SYSTEM_MESSAGE,
        ),
        (
            CHAT_TEMPLATE.replace("in messages", "in messages if m.role != 'system'"),
            WITH_MERGED_SYSTEM_MESSAGE,
        ),
        (CHAT_TEMPLATE + "{{ '<|start|>assistant\n<think>' if add_generation_prompt }}", WITH_SYSTEM_MESSAGE),
        (create_reasoning_template("<think>\n"), WITH_SYSTEM_MESSAGE + "<think>\n</think>\n\n"),
        (create_reasoning_template("<think></think>"), WITH_SYSTEM_MESSAGE + "<think></think>"),
        ("{{ strftime_now('%d %b %Y') }}" + CHAT_TEMPLATE, "01 Jan 2025" + WITH_SYSTEM_MESSAGE),
    ],
    ids=["trims", "rejects system", "drops system", "generation tag", "open tag", "closed tags", "dated"],
)
def test_template_ends_with_prefill(template, expected, lm):
    lm.tokenizer.chat_template = template
    assert (
        create_backend(lm).format_context(PROMPT, use_chat_template=True) == expected + "[ANSWER]: [ALEX] to"
    )


def test_prompt_has_one_bos(lm):
    for context in (create_backend(lm).format_context(PROMPT, use_chat_template=True), PROMPT.text):
        request = create_backend(lm).encode_request(context, PROMPT.continuations).token_ids
        assert [*request.context, *request.continuations[0]].count(lm.tokenizer.bos_token_id) == 1


def test_missing_template_is_rejected(lm):
    lm.tokenizer.chat_template = None
    with pytest.raises(MphError, match="--apply_chat_template"):
        create_backend(lm).format_context(PROMPT, use_chat_template=True)
