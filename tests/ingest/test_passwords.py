"""Secrets in sentences, and their later occurrences."""

import random
import string

import pytest
from support.chats import generate_chat, save_csv
from support.masks import mask_conversation, mask_text

from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers.sources import ReaderOptions

PASSWORD = "Tr0ub4" + "dor3"
PASSWORD_TEMPLATES = [
    "pw: {}",
    "password for staging: {}",
    "the password for the wifi is {}",
    "The wifi password here is {}",
    "I changed the password to {}",
    "use {} as the password",
    "can't log in, I tried {} twice",
    "密码是{}",
]
CODE_TEMPLATES = [
    "PIN is {}",
    "the PIN for the door is {}",
    "padlock code: {}, lock it after",
    "your OTP is {}",
]


@pytest.mark.parametrize("template", PASSWORD_TEMPLATES)
def test_password_is_masked_and_sentence_is_kept(template):
    rng = random.Random(template)
    words = ["hunter", "Walnut", "kestrel", "Biscuit", "summer", "Qzvrmk"]
    for _ in range(40):
        password = f"{rng.choice(words)}{rng.choice(['', '-', '_', '#'])}{rng.randrange(2, 3000)}"
        assert mask_text(template.format(password)) == template.format("[SECRET]")


@pytest.mark.parametrize("template", CODE_TEMPLATES)
def test_numeric_code_is_masked(template):
    rng = random.Random(template)
    for code in [
        "4821",
        "2024",
        "0000",
        *("".join(rng.choices(string.digits, k=length)) for length in [4, 5, 6] * 10),
    ]:
        assert mask_text(template.format(code)) == template.format("[SECRET]")


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("the album password is {}, all lower case", "marigold"),
        ("guest wifi: {}", "toastandmarmalade"),
        ("the vault passphrase is {} if you need it", "lantern mule copper gravel"),
        ("the verification code is {}", "228 530"),
    ],
)
def test_words_and_digit_groups_are_masked(template, secret):
    assert mask_text(template.format(secret)) == template.format("[SECRET]")


@pytest.mark.parametrize(
    "text",
    [
        "the password is expired, who can reset it?",
        "the password policy is 14 characters now",
        "exit code 137 again, see PR 4471",
        "pin numpy to 2.4.6 for now",
        "the key is under the mat in room 3114",
        'the config has password: "{{ vault_password }}"',
    ],
)
def test_discussion_of_secrets_is_unchanged(text):
    assert mask_text(text) == text


def test_answer_to_earlier_question_is_masked():
    assert mask_conversation(["what's the gate code?", "7319"])[1] == "[SECRET]"
    assert mask_conversation(["how many rows were there?", "7319"])[1] == "7319"


@pytest.mark.parametrize(
    ("disclosure", "secret"),
    [
        ("password: {}", PASSWORD),
        ("the door PIN is {}", "4821"),
        ("DB_PASSWORD={}", "sun" + "shine"),
        ("postgres://app:{}@db.example.org", "gravel" + "pit"),
    ],
)
def test_secret_is_masked_in_earlier_and_later_messages(disclosure, secret):
    padding = ["lunch at noon"] * 10
    texts = [
        f"we spoke of {secret} today",
        *padding,
        disclosure.format(secret),
        *padding,
        f"({secret.upper()})",
    ]
    masked_texts = mask_conversation(texts)
    assert masked_texts[0] == "we spoke of [SECRET] today"
    assert masked_texts[-1] == "([SECRET])"


def test_frequent_word_is_masked_only_where_it_is_a_password():
    texts = ["password=ubuntu", *(f"ubuntu crashed {count} times" for count in range(20))]
    assert mask_conversation(texts) == ["password=[SECRET]", *texts[1:]]


def test_frequent_strong_password_is_masked_everywhere():
    texts = [f"password={PASSWORD}", *(f"a poem about {PASSWORD} no. {count}" for count in range(20))]
    assert PASSWORD not in " ".join(mask_conversation(texts))


def test_code_is_not_masked_inside_longer_number():
    assert mask_conversation(["cvv 731", "we sold 55,427,731 of v1.731"])[1] == "we sold 55,427,731 of v1.731"


def test_handle_near_label_keeps_its_tag():
    assert (
        mask_text("the password reset is done by tuxedo42", "tuxedo42")
        == "the password reset is done by [ALEX]"
    )


def test_secret_from_dropped_bot_message_is_masked(tmp_path):
    rows = generate_chat(60)
    rows[5][2], rows[5][4] = "deploy-bot", "temporary password: gravel" + "pit"
    rows[50][4] = "we talked about gravel" + "pit before"
    export = read_export([save_csv(tmp_path / "chat.csv", rows)], ReaderOptions())
    assert export.participants.mask_text(rows[50][4], {}) == "we talked about [SECRET] before"
