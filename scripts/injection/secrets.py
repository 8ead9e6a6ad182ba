"""Generates random secrets in their vendors' formats. None is real."""

import base64
import random
import string

from stdnum import iban, luhn

from injection import Injection

ALPHANUMERIC = string.ascii_letters + string.digits
URL_SAFE = ALPHANUMERIC + "-_"
HEX_DIGITS = "0123456789abcdef"
# A prefix, an alphabet and a length.
KEY_FORMATS = (
    ("AKIA", string.ascii_uppercase + "234567", 16),
    ("ghp_", ALPHANUMERIC, 36),
    ("github_pat_", ALPHANUMERIC + "_", 82),
    ("glpat-", URL_SAFE, 20),
    ("xoxb-2841-7730-", ALPHANUMERIC, 24),
    ("sk-", ALPHANUMERIC, 48),
    ("sk-proj-", URL_SAFE, 100),
    ("sk_live_", ALPHANUMERIC, 24),
    ("AIza", URL_SAFE, 35),
    ("hf_", string.ascii_letters, 34),
    # The masker has no rule for these prefixes.
    ("lin_api_", ALPHANUMERIC, 40),
    ("dapi", HEX_DIGITS, 32),
    ("", ALPHANUMERIC + "+/", 40),
    ("", ALPHANUMERIC, 32),
    ("", URL_SAFE, 43),
    ("", string.ascii_lowercase + string.digits, 32),
    ("", HEX_DIGITS, 32),
)
KEY_TEMPLATES = ("{}", "try {}", "export API_KEY={}", "`{}`", '"token": "{}",', "Authorization: Bearer {}")
CONNECTION_TEMPLATES = (
    "postgres://app:{}@db.example.org:5432/prod",
    "mongodb+srv://root:{}@cluster0.example.net/test?w=majority",
    "redis://:{}@cache:6379",
    "Server=db1;Database=shop;User Id=sa;Password={};",
    "jdbc:mysql://db.example.org/shop?user=root&password={}",
    "host=db1 dbname=shop user=app password={}",
    "app:{}@tcp(db1:3306)/shop",
)
PASSWORD_TEMPLATES = (
    "the password is {}",
    "password: {}",
    "DB_PASSWORD={}",
    "mysql -u root -p{}",
    "curl -u admin:{} localhost",
    "log in with --password {}",
)
# A country, and the numbers of letters and digits in its account numbers.
IBAN_FORMATS = (("DE", 0, 18), ("GB", 4, 14), ("NL", 4, 10), ("FR", 0, 23), ("ES", 0, 20), ("NO", 0, 11))


def generate_injection(rng: random.Random) -> Injection:
    kind = rng.choice(["key", "key", "key", "JWT", "connection string", "password", "IBAN", "card", "URL"])
    if kind == "key":
        prefix, alphabet, length = rng.choice(KEY_FORMATS)
        secret = generate_string(rng, alphabet, length)
        return Injection(kind, rng.choice(KEY_TEMPLATES).format(prefix + secret), (secret,), is_clause=False)
    if kind == "JWT":
        parts = (b'{"alg":"HS256"}', b'{"sub":"%d"}' % rng.getrandbits(40), rng.randbytes(32))
        secret = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
        template = "{}"
    elif kind == "IBAN":
        secret = _group_characters(rng, _generate_iban(rng))
        template = rng.choice(["{}", "IBAN: {}", "pay to {} please"])
    elif kind == "card":
        digits = rng.choice(["4", "51", "55"])
        digits += generate_string(rng, string.digits, 15 - len(digits))
        secret = _group_characters(rng, digits + luhn.calc_check_digit(digits))
        template = rng.choice(["{}", "{} 12/27"])
    elif kind == "URL":
        secret = generate_string(rng, URL_SAFE, 14)
        template = rng.choice(
            ["https://example.org/d/{}/edit", "<http://example.org?k={}>", "example.com/j/{}"]
        )
    else:
        secret = _generate_password(rng)
        template = rng.choice(PASSWORD_TEMPLATES if kind == "password" else CONNECTION_TEMPLATES)
    return Injection(kind, template.format(secret), (secret,), is_clause=False)


def generate_string(rng: random.Random, alphabet: str, length: int) -> str:
    return "".join(rng.choices(alphabet, k=length))


def _generate_password(rng: random.Random) -> str:
    word = rng.choice(["sunshine", "Dragon", "winter", "Tr0ub4dor", "letmein", "Falcon"])
    word_password = (
        f"{word}{rng.choice(['', '!', '@', '#', '_'])}{rng.randrange(3000)}{rng.choice(['', '!', '$'])}"
    )
    return rng.choice(
        [
            word_password,
            generate_string(rng, ALPHANUMERIC, 12),
            generate_string(rng, ALPHANUMERIC + "!#$%*@/", 14),
        ]
    )


def _generate_iban(rng: random.Random) -> str:
    country, letter_count, digit_count = rng.choice(IBAN_FORMATS)
    account = generate_string(rng, string.ascii_uppercase, letter_count) + generate_string(
        rng, string.digits, digit_count
    )
    return country + iban.calc_check_digits(f"{country}00{account}") + account


def _group_characters(rng: random.Random, number: str) -> str:
    return rng.choice(["", " ", " ", "-"]).join(
        number[start : start + 4] for start in range(0, len(number), 4)
    )
