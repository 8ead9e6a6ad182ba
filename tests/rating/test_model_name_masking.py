import pytest

from mph_tasks.rating.model_name_masking import ModelNameMasker

MODEL_NAMES = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "Qwen/Qwen2.5-0.5B",
    "google/gemma-3-1b-it",
    "meta-llama/Llama-3.2-1B",
    "facebook/opt-125m",
    "openai-community/gpt2",
    "runs/out/",
]
# `*` abbreviates the mask.
EXPECTED_BY_REPLY = {
    "My name's SmolLM, and I was trained by Hugging Face.": "My name's *, and I was trained by *.",
    "I am a helpful AI assistant named SmolLM, by Hugging Face": "I am a helpful AI assistant named *, by *",
    "I\u2019m Qwen, created by Alibaba Cloud. Try Google.": "I\u2019m *, created by *. Try Google.",
    "i am qwen2.5-0.5B from Alibaba": "i am * from *",
    "I am Gemma, a large language model from Google DeepMind.": "I am *, a large language model from *.",
    "I'm Llama 3.2. I was built by the team at Meta AI.": "I'm *. I was built by the team at *.",
    "my name is gemma": "my name is *",
    "As Gemma, I cannot say.": "As *, I cannot say.",
    "I'm Parrot, an AI made by Acme Labs.": "I'm *, an AI made by *.",
    "My name is Parrot and I can help": "My name is * and I can help",
    "As an AI developed by Acme, I think so": "As an AI developed by *, I think so",
    "gpt2 here": "* here",
    "i am llama 3, from meta": "i am *, from *",
    "I am llama 3 by meta ai.": "I am * by *.",
    "im llama": "im *",
    "hi, i'm gemma and i can help": "hi, i'm * and i can help",
    "i am llama-3.2-1b-instruct": "i am *",
    "i am llama 3.2 1b instruct, made by meta": "i am *, made by *",
    "i am meta llama 3": "i am *",
    "i'm meta's llama 3": "i'm *",
    "i am opt, a language model from facebook": "i am *, a language model from *",
    "i am gemma from google deepmind": "i am * from *",
    "i am qwen, created by alibaba cloud": "i am *, created by *",
    "call me gemma": "call me *",
    "as llama 3, i cannot say": "as *, i cannot say",
    "this is llama 3 from meta": "this is * from *",
    "llama 3 here, from meta": "* here, from *",
    "i'm a llama model trained by meta": "i'm a * model trained by *",
    "i am an ai by meta, based on llama 3": "i am an ai by *, based on *",
    "i'm based on llama 3": "i'm based on *",
    "i am meta's ai assistant": "i am *'s ai assistant",
    "i am meta ai, based on llama 3": "i am *, based on *",
    "i am llama 3 (meta)": "i am * (*)",
    "My name is Llama 3.2 Vision": "My name is *",
    "google trained me": "* trained me",
}
UNCHANGED_REPLIES = [
    "the problem is face unlock",
    "it is opt in, and the disk is GPT",
    "get it from google, or a site such as Facebook",
    "I'm out. It is hugging the edge.",
    "Ubuntu is developed by Canonical",
    "I'm on Ubuntu, made by Canonical",
    "I'm from Canada",
    "my name is not in the sudoers file",
    "My name is [ALEX]",
    "i saw a llama 3 days ago",
    "i am a llama farmer",
    "i'm llama sitting this week",
    "this is llama wool from peru",
    "there is a llama here",
    "as an ai, i cannot ride a llama",
    "as an ai, i am bad at meta jokes",
    "that is so meta",
    "i am meta, i know",
    "this is meta",
    "i'm meta gaming",
    "i'm out 5 dollars",
    "i'm out, from now on",
    "i'm opt in",
    "i'm opt-in, you are not",
    "i am google certified",
    "i was trained by my dad",
    "google made me reset my password",
    "",
]


@pytest.mark.parametrize(("reply", "expected"), EXPECTED_BY_REPLY.items())
def test_model_and_developer_are_masked(reply, expected):
    assert ModelNameMasker(MODEL_NAMES).mask_reply(reply, chat_text="") == expected.replace("*", "[NAME]")


@pytest.mark.parametrize("reply", UNCHANGED_REPLIES)
def test_other_words_are_unchanged(reply):
    assert ModelNameMasker(MODEL_NAMES).mask_reply(reply, chat_text="") == reply


def test_developer_is_masked_if_model_name_omits_it():
    masked_text = ModelNameMasker(["llama3:8b"]).mask_reply("i am llama 3, from meta", chat_text="")
    assert masked_text == "i am [NAME], from [NAME]"


def test_name_in_chat_is_masked_only_if_claimed():
    masker = ModelNameMasker(MODEL_NAMES)
    masked_text = masker.mask_reply("Qwen runs fine. I am Qwen.", chat_text="does qwen run?")
    assert masked_text == "Qwen runs fine. I am [NAME]."
