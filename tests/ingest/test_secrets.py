"""Values that resemble secrets are assembled at run time, so that secret scanners do not report them."""

import random

import pytest
from injection import secrets
from support.chats import build_dataset, generate_chat, read_window_rows, save_csv
from support.masks import create_participants, mask_text

from mph_tasks.corpora import dataset_directory
from mph_tasks.ingest.mentions import find_mentions
from mph_tasks.ingest.quotations import QuotationRemover

PASSWORD = "hunter" + "22"
KEY_TYPE = "RSA PRIVATE " + "KEY"


def generate_value(length, alphabet=secrets.ALPHANUMERIC):
    return secrets.generate_string(random.Random(length), alphabet, length)


@pytest.mark.parametrize(("prefix", "alphabet", "length"), secrets.KEY_FORMATS)
def test_api_key_is_masked(prefix, alphabet, length):
    assert mask_text(f"try {prefix}{generate_value(length, alphabet)}, ok") == "try [SECRET], ok"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *((template, PASSWORD) for template in secrets.PASSWORD_TEMPLATES),
        ("Server=db1;User Id=sa;Password={};Pooling=true", "sun" + "shine"),
        ('{{"client_secret": "{}", "a": 1}}', generate_value(12)),
        ('the wifi password is "{}".', "open " + "sesame"),
        ("Authorization: Bearer {}", generate_value(14)),
        (
            "it was {} then",
            ".".join(["ey" + "J" + generate_value(17), generate_value(30), generate_value(43)]),
        ),
        (
            "{} ok",
            f"-----BEGIN {KEY_TYPE}----- {generate_value(64)} ab== -----END {KEY_TYPE}-----",
        ),
        ("пароль: {}", PASSWORD),
        ("the PIN is {}, on pin 13", "4821"),
        ("cvv {}", "731"),
        ("curl --user ann:{} localhost", "sun" + "shine"),
        ("app:{}@tcp(db1:3306)/shop", PASSWORD),
    ],
)
def test_labelled_secret_is_masked_without_label(template, secret):
    assert mask_text(template.format(secret)) == template.format("[SECRET]")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            f"postgres://app:{PASSWORD}@db.example.org:5432/prod",
            "postgres://[SECRET]@db.example.org:5432/[PATH]",
        ),
        (f"redis://:p@ss/{PASSWORD}@cache:6379", "redis://[SECRET]@cache:6379"),
        ("(see https://example.org/a/b?c=d#e).", "(see https://example.org/[PATH])."),
        ("https://example.org?q=1 https://example.org/", "https://example.org?[PATH] https://example.org/"),
        ("example.com/u/x, www.example.de/y", "example.com/[PATH], www.example.de/[PATH]"),
        ("https://example.org/@someone/x@y.org", "https://example.org/[PATH]"),
        ("ann [at] example [dot] org, or bo at mail dot example dot de", "[EMAIL], or [EMAIL]"),
        ("hw 00:1A:2B:3C:4D:5E at 10:30", "hw [MAC] at 10:30"),
        ("git@example.org:someone/repo.git", "git@example.org:[PATH]"),
        ("http://10.1.2.3:80/admin", "http://[IP]:80/[PATH]"),
        ("file:///home/someone/a.txt", "file:///[PATH]"),
        ("请发到ana@example.com谢谢 ?e=b%40c.org", "请发到[EMAIL]谢谢 ?e=[EMAIL]"),
        ("1.415.555.0132 or 4155550132,4155550133", "[PHONE] or [PHONE],[PHONE]"),
    ],
)
def test_url_is_masked_except_host(text, expected):
    assert mask_text(text) == expected


@pytest.mark.parametrize(
    ("kind", "contact"),
    [("EMAIL", "o'neil+x@mail.example.co.uk"), ("EMAIL", "иван@пример.рф")]
    + [("IP", address) for address in ("10.0.0.1", "192.168.001.020", "2001:db8::ff00:42", "::ffff:10.1.2.3")]
    + [
        ("PHONE", number)
        for number in ("+44 20 7946 0958", "(555) 010-4477", "555.010.4477", "06 12 34 56 78", "555-0104")
    ]
    + [("IBAN", separator.join(["GB82", "WEST", "1234", "5698", "7654", "32"])) for separator in ("", " ")]
    + [
        ("ADDRESS", street)
        for street in ("221B Baker Street", "12 W 34th St", "Lindenstraße 5", "8 rue de Lille")
    ]
    + [("IBAN", "de89" + "370400440532013000"), ("IBAN", "DE00 " + "3704 0044 0532 0130 00")]
    + [("CARD", separator.join(["4111", *["1111"] * 3])) for separator in ("", " ", "-")],
)
def test_contact_and_account_details_are_masked(kind, contact):
    assert mask_text(f"try {contact} and 见{contact}吧") == f"try [{kind}] and 见[{kind}]吧"


@pytest.mark.parametrize(
    "text",
    [
        "@property @staticmethod @app.route('/') @types/node",
        "@5pm or @14:00 @home @_@",
        "lodash@4.17.21 icon@2x.png",
        "12.03.24 14:00, on 2024-01-05 10:30:15 in 2019-2020",
        "1920 1080 or 1366 768, 1 000 000, 1048576 and 73400321 bytes",
        "linux 4.15.0-112.113, 1.2.3.4.5, 120.0.6099.109, 3.14159265",
        "4096 2010-08-29, driver 173.14.16, 2 Hard Drives down the Road",
        "std::fs::read on 127.0.0.1",
        "the password is wrong, token = get_token(), key=value, PASSWORD=$PASSWORD",
        "AbstractSingletonProxyFactoryBean in /usr/lib/x86_64-linux-gnu/libstdc++.so.6",
        f"commit {generate_value(40, secrets.HEX_DIGITS)} of 123e4567-e89b-12d3-a456-426614174000",
        f"{generate_value(32, secrets.HEX_DIGITS)} ubuntu-15.10-desktop-amd64.iso",
        "CVE-2014-0224",
        "node.js/express and/or TCP/IP",
    ],
)
def test_look_alike_is_unchanged(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    "unit",
    [
        *("a", "aA", "a1", "1 ", "1.", "a.", "a-", "a:", "a\u0301", "@a", "a@a.", "%40", "://", "http://a:"),
        *("password=", 'pass:"', "key=a;", "eyJ", "sk-", "mysql ", "DE12", "/home/"),
        *("1 Aa ", "Aa", "a@a", "a at a dot ", "u/"),
        *("alice", "Alice: ", "@Alice ", "mark green ", "田", "> a\n", "[quote]", "```quote\n"),
    ],
)
def test_text_after_long_repetition_is_masked(unit):
    """On each `unit`, a pattern that backtracks would take minutes."""
    participants = create_participants("Alice Moreau", "Mark Green", "田中太郎")
    remover = QuotationRemover()
    directory = participants.build_directory(participants.persons)
    remover.remove_quotations(0, "an earlier message")
    text, _ = remover.remove_quotations(1, unit * (50_000 // len(unit)) + "x@y:/ 123 so @Mark ask Moreau")
    assert find_mentions(participants, text, directory, directory)[-1][2] == "Mark Green"
    assert participants.mask_text(text, {}).endswith("ask [OTHER]")


def test_very_long_message_is_masked_and_not_a_distractor(tmp_path):
    rows = generate_chat(300)
    rows[150][3:] = [148, f"password={PASSWORD} Okafor " * 3000]
    directory = build_dataset(
        save_csv(tmp_path / "chat.csv", rows), tmp_path / "out", "--overlap", "--no-balance"
    )
    items = read_window_rows(directory)
    (text,) = {turn["text"][:17] for item in items for turn in item["turns"] if len(turn["text"]) > 1000}
    assert text == "password=[SECRET]"
    stretches = dataset_directory.read_rows(directory, "team")
    assert "password=[SECRET]" in str(stretches)
    assert PASSWORD not in str([items, stretches])
    assert "Okafor" not in str([items, stretches])
    assert max(len(response) for item in items for response in item["responses"]) < 1000
