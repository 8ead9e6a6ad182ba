"""Generates values that resemble a name or a secret, and must not be masked."""

import random
import uuid

from injection import Injection

# Names that are also ordinary words. The real text supplies their uses as words.
GIVEN_NAMES = (
    "will mark bill grace hope max may rose faith chase drew grant art joy dawn miles pat sue ray rich sunny"
)
SURNAMES = (
    "page price long white green young black brown best good small short strong little case key day power "
    "wall ball bell field house hall cross read root swift bridge chip light love free sharp post mount "
    "driver"
)
HANDLE_TEMPLATES = ("{a}", "{A}", "{A}{B}", "{a}_{b}", "The{A}{B}", "{a}{b}42", "{A} {B}")
CODE_SNIPPETS = (
    "@property",
    "@staticmethod",
    "@Override",
    "@pytest.fixture",
    "@media (max-width: 600px)",
    "@types/node",
    "@app.route('/')",
    "getUserAccountSettingsById",
    "AbstractSingletonProxyFactoryBean",
    "x86_64-unknown-linux-gnu",
    "/usr/lib/python3.11/site-packages",
    "libgtk2.0-0_2.24.30-1ubuntu1_amd64.deb",
    "token = get_token()",
    "password = os.environ['PASSWORD']",
    "API_KEY=$API_KEY",
    "the password is wrong",
    "std::fs::read",
    "max_retries",
    "icon@2x.png",
    "node.js/express",
)
EMOTICONS = (":D", ":-)", ":P", ":/", "^_^", "@_@", "o_O", "<3", ":+1:", "xD", "8-)", r"¯\_(ツ)_/¯")
SCREEN_SIZES = ((1920, 1080), (1366, 768), (2560, 1440), (1280, 1024), (3840, 2160), (1440, 900))


def generate_injection(rng: random.Random) -> Injection:
    randint = rng.randint
    time = f"{randint(0, 23):02}:{randint(0, 59):02}"
    day = randint(1, 28)
    month = randint(1, 12)
    version = f"{randint(0, 20)}.{randint(0, 30)}.{randint(0, 40)}"
    texts_by_kind = {
        "code": [
            *CODE_SNIPPETS,
            f"commit {rng.getrandbits(160):040x}",
            str(uuid.UUID(int=rng.getrandbits(128))),
        ],
        "version": [
            f"lodash@{version}",
            f"v{version}",
            f"{version}-rc.{randint(1, 9)}",
            f"{randint(2, 6)}.{randint(0, 19)}.0-{randint(10, 150)}-generic",
            f"{randint(80, 130)}.0.{randint(4000, 6999)}.{randint(10, 200)}",
        ],
        "time": [
            f"@{randint(1, 12)}pm",
            f"@{time}",
            f"{day:02}.{month:02}.{randint(10, 30)} {time}",
            f"20{randint(10, 30)}-{month:02}-{day:02} {time}:{randint(10, 59)}",
            f"{month}/{day}/20{randint(10, 30)}",
            f"20{randint(10, 30)}{month:02}{day:02}",
            f"{time}-{randint(10, 23)}:30",
        ],
        "number": [
            "{} {}".format(*rng.choice(SCREEN_SIZES)),
            "{}x{}".format(*rng.choice(SCREEN_SIZES)),
            f"{randint(1, 99)} 000 000",
            f"{randint(1, 999)},{randint(100, 999)},{randint(100, 999)}",
            f"{randint(10**6, 10**9)} bytes",
            f"{rng.uniform(0, 100):.6f}",
        ],
        "emoticon": list(EMOTICONS),
    }
    kind = rng.choice(list(texts_by_kind))
    text = rng.choice(texts_by_kind[kind])
    return Injection(kind, text, (text,), is_clause=False)
