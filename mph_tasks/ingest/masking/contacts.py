"""Finds e-mail, IP and MAC addresses, and the handles and accounts of unlisted people."""

import ipaddress
import re
from collections.abc import Iterator

import regex

from mph_tasks.core.conversation import OUTSIDER
from mph_tasks.ingest.masking.lexicon import COMMON, RARE, Lexicon, is_given_name, is_name
from mph_tasks.ingest.masking.spelling import normalize_word
from mph_tasks.ingest.masking.word_lists import get_words
from mph_tasks.ingest.name_matching import SPACED, Span

_LOCAL_PART_CHARACTER = rf"[{SPACED}.%+'-]"
# The domain is not a version, as in `lodash@4.17.21`, or an image's scale, as in `icon@2x.png`.
EMAIL = regex.compile(
    rf"(?V1)(?<!{_LOCAL_PART_CHARACTER}){_LOCAL_PART_CHARACTER}{{1,100}}(?:@|%40)(?!\d+\.\d|\dx\.)(?:[{SPACED}-]{{1,63}}\.){{1,8}}"
    rf"[{SPACED}--\d]{{2}}{SPACED}*"
)
OBFUSCATED_EMAIL = re.compile(  # `ann [at] example [dot] org`
    r"(?<![\w.+-])[\w.+-]{1,64}(?: ?[\[(]at[\])] ?| at )"
    r"(?:[\w-]{1,63}(?: ?[\[(]dot[\])] ?| dot )){1,4}[a-z]{2,6}\b",
    re.IGNORECASE,
)
MAC = re.compile(r"(?<![\w:])(?:[0-9a-f]{2}:){5}[0-9a-f]{2}(?![\w:])", re.IGNORECASE)
IP = re.compile(
    r"(?<![0-9a-z])(?:[0-9a-f]{1,4}|:(?!::))(?::[0-9a-f]{0,4}){0,6}:(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]{0,4})(?![0-9a-z])"
    r"|(?<![\dv])(?<!\d\.)(?<!version )\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d|[a-z])",
    re.IGNORECASE,
)
MATRIX_SERVER = r":(?:[a-z\d-]{1,63}\.){1,8}[a-z]{2,20}\b(?::\d{2,5})?"  # as in `@ann:example.org`
HANDLE = regex.compile(
    rf"(?V1)(?<![a-zA-Z0-9\]@\x00])@(?!_+\b)({SPACED}+(?:[.-]{SPACED}+)*)(?P<server>{MATRIX_SERVER})?"
)
HANDLE_GREETINGS = tuple(f"{word} " for word in get_words("context", "handle_greeting"))
TIME_OR_AMOUNT = re.compile(
    r"\d{1,4}(?:[.-]\d{1,3}){0,2}(?:[ap]m?|h\d{0,2}|[kmg]?hz|[kx]|fps|dpi|px|ish)?", re.I
)
# Words that follow an @ in source code, and that are not common in the word lists.
ANNOTATIONS = re.compile(
    r"(?:static|class|abstract)method|dataclass|cached_property|lru_cache|contextmanager|wraps|overload|override"
    r"|deprecated|params?|returns?|throws|typedef|autowired|inject(?:able)?|nullable|nonnull|transactional|mixin"
    r"|media|keyframes|font-face|charset|import|ts-\w+|reboot|objc|echo|(?:pytest|functools|app|torch|mock)\.[\w.]+",
    re.IGNORECASE,
)
CODE_SUFFIX = re.compile(r"\(|/[a-z]|`| def | class ")  # follows a decorator or a package scope
LEADING_NICKNAME = re.compile(r"([A-Za-z_][\w|^`-]{2,30})([:,]) ", re.ASCII)
REDDIT_USER = re.compile(r"(?<![\w/])/?u/([\w-]{3,20})(?![\w/-])")
PASTED_NOTICE = re.compile(r"\* ([\w|^`-]{2,30}) (?:\(\S{1,100}\) )?has (?:quit|joined|left)\b")
HOME_DIRECTORY = re.compile(r"[/\\](?:home|Users)[/\\]{1,2}([^\W\d][\w-]*(?:\.[\w-]+(?=[/\\]))?)")
# `ann@box:~$`, `[ann@box ~]$` and `ssh ann@box`. Installers name a host after its owner: `ann-laptop`.
SHELL_PROMPT = re.compile(
    r"(?<![\w.@-])(?P<ssh>ssh )?(?P<user>[A-Za-z][\w.-]{0,31})"
    r"@(?P<owner>[A-Za-z]+)[\w-]{0,63}+(?P<directory>[: ] ?[~/])?"
)
PLACEHOLDER_ACCOUNT = re.compile(
    r"(?:your|my|the|some|new|old|other|ur)?[_-]?(?:user|home|account)?[_-]?(?:name|dir)?\d?|x+|foo(?:bar)?",
    re.IGNORECASE,
)


def find_emails(text: str) -> Iterator[Span]:
    return ((match.start(), match.end(), "[EMAIL]") for match in EMAIL.finditer(text))


def find_obfuscated_emails(text: str) -> Iterator[Span]:
    if "dot" in text.lower():
        yield from ((*match.span(), "[EMAIL]") for match in OBFUSCATED_EMAIL.finditer(text))


def find_mac_addresses(text: str) -> Iterator[Span]:
    if text.count(":") >= 5:
        yield from ((*match.span(), "[MAC]") for match in MAC.finditer(text))


def find_ip_addresses(text: str) -> Iterator[Span]:
    if text.count(":") < 2 and text.count(".") < 3:
        return
    for match in IP.finditer(text):
        if _is_identifying_ip_address(match[0]):
            yield *match.span(), "[IP]"


def find_unlisted_handles(text: str, lexicon: Lexicon) -> Iterator[Span]:
    """Yield each `@handle`, except code, times and common words: `@property`, `@5pm`, `@home`."""
    for match in HANDLE.finditer(text):
        word = normalize_word(match[1])
        is_code = ANNOTATIONS.fullmatch(word) or CODE_SUFFIX.match(text, match.end())
        is_common = (
            lexicon.get_frequency(word) >= COMMON - 0.1 and lexicon.is_word(word) and not is_given_name(word)
        )
        is_greeted = text[max(match.start() - 12, 0) : match.start()].lower().endswith(HANDLE_GREETINGS)
        is_public = is_code or (is_common and not is_greeted) or TIME_OR_AMOUNT.fullmatch(word)
        if match["server"] or not is_public:
            yield match.start(), match.end(), OUTSIDER


def find_accounts(text: str, lexicon: Lexicon) -> Iterator[Span]:
    """Yield the account name in `/home/jdoe/`, in Reddit's `u/jdoe`, and in a shell prompt."""
    if "u/" in text:
        for match in REDDIT_USER.finditer(text):
            if match[0].startswith("/") or not lexicon.is_word(normalize_word(match[1])):  # `u/your friend`
                yield *match.span(1), OUTSIDER
    if "home" in text or "Users" in text:
        for match in HOME_DIRECTORY.finditer(text):
            if _is_personal_account(normalize_word(match[1]), lexicon):
                yield *match.span(1), OUTSIDER
    if "@" in text:
        yield from _find_shell_accounts(text, lexicon)


def find_unlisted_nicknames(text: str, lexicon: Lexicon) -> Iterator[Span]:
    """Yield a leading `xyzzy:` that is not a word, and the subject of a pasted IRC notice.

    This applies only to chats whose participants use nicknames.
    """
    if match := PASTED_NOTICE.match(text):
        yield *match.span(1), OUTSIDER
    if (match := LEADING_NICKNAME.match(text)) and not match[1].endswith(("Error", "Exception")):
        word = normalize_word(match[1])
        frequency = lexicon.get_frequency(word)
        is_rare_name = is_given_name(word) and not lexicon.is_word(word) and frequency < COMMON
        has_colon = match[2] == ":"
        if (has_colon and not frequency) or (is_rare_name and (has_colon or len(word) > 4)):
            yield *match.span(1), OUTSIDER


def _find_shell_accounts(text: str, lexicon: Lexicon) -> Iterator[Span]:
    for match in SHELL_PROMPT.finditer(text):
        user = normalize_word(match["user"])
        owner = normalize_word(match["owner"])
        if match["ssh"] or match["directory"] or user == owner:
            if is_personal := _is_personal_account(user, lexicon):
                yield *match.span("user"), OUTSIDER
            if (is_personal and owner.startswith(user)) or (is_name(owner) and not lexicon.is_word(owner)):
                yield *match.span("owner"), OUTSIDER


def _is_personal_account(word: str, lexicon: Lexicon) -> bool:
    if PLACEHOLDER_ACCOUNT.fullmatch(word):
        return False
    is_personal_name = is_name(word) and (not lexicon.is_word(word) or lexicon.is_mostly_name(word))
    return is_personal_name or lexicon.get_frequency(word) < RARE


def _is_identifying_ip_address(address: str) -> bool:
    if ":" not in address:
        octets = [int(octet) for octet in address.split(".")]
        # Every host has 127.0.0.1 and a netmask, and 2.6.8.1 is a version.
        return 10 <= max(octets) < 256 and octets[0] not in (0, 127, 255)
    try:
        ipaddress.IPv6Address(address)
    except ValueError:
        return False
    return bool(re.search(r"\d", address))  # excludes `std::fs`
