"""Finds keys, tokens and passwords by their vendor's prefix, by their label, or by their randomness."""

import re
from collections.abc import Iterator

from mph_tasks.ingest.masking.lexicon import COMMON, RARE, Lexicon
from mph_tasks.ingest.masking.links import SECRET
from mph_tasks.ingest.masking.spelling import normalize_word, split_tokens
from mph_tasks.ingest.name_matching import Span, fold_case

QUOTES = "\"'`"
LONG_RUN = re.compile(r"[A-Za-z0-9_+/=.:~-]{16,}")
PREFIXED_KEY = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:xox[a-z]|xapp|glpat|gl[a-z]{2}t|pypi|sk|key)-(?=[\w-]{0,80}?[A-Z\d][\w-]{0,80}?[A-Z\d])[\w-]{20,}"
    r"|(?:gh[pousr]|github_pat|hf|npm|whsec|shp[a-z]{2}|do[por]_v1|gsk|r8|[srp]k_(?:live|test))"
    r"_(?=\w{0,80}?[A-Z\d])\w{16,}"
    r"|(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}[\w-]|SG\.[\w-]{16,64}\.[\w-]{16,}"
    r"|eyJ[\w-]{10,}(?:\.[\w-]+){0,4}|\d{6,12}:AA[\w-]{30,}|\$(?:2[aby]|[156y]|argon2\w{1,2})\$[\w$./+=,]{16,}"
    r")",
    re.ASCII,
)
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:(?:[^-]|-(?!----))*+-----END[A-Z ]{0,50}-----"
    r"|(?: ?[\w+/=]{16,}+)*+)"
)
_PASSWORD = r"pass(?:word|wd|phrase|code|wort|e)|pwd|kennwort|contraseña|senha|пароль|パスワード|密码"
_KEY = r"pass(?<![a-z]pass)|pw(?<![a-z]pw)|auth(?<![a-z]auth)|secret|token|credentials?|key"
LABEL = re.compile(rf"(?:(?P<password>{_PASSWORD})|{_KEY})(?![a-z])")  # matches lower case only
_VALUE = r"""(?P<value>"[^"]{1,200}"|'[^']{1,200}'|`[^`]{1,200}`|[^\s;&"'`]\S*?(?=[;&]\w[\w ]{0,30}=|\s|$))"""
LABELLED_VALUE = re.compile(
    r"[\"']?(?P<separator> ?(?:=>|:=|[=:\uff1a])(?![=:]) ?"
    rf"|(?: for \S{{1,40}})? (?:is|was|ist|es|est|to)(?: now)?:? |[は是] ?| ){_VALUE}"
)
LABEL_MARKER = re.compile(rf"{LABEL.pattern}|^--?[up]|:.*@|^b(?:earer|asic)$")
# A quick test: `find_labelled_secrets` adds nothing to `passwords.py` in a text without these.
# Each alternative starts with an infrequent literal, so that `re` skips all other characters.
ASSIGNMENT_MARKER = re.compile(r"=|:|\"|'|`|\uff1a|\u306f|\u662f|-(?<= -)|Bearer |Basic ")
KEY_QUALIFIER = re.compile(r"(?:api|access|secret|private|account|licen[cs]e|auth).?$", re.IGNORECASE)
COMMAND_MARKER = re.compile(r"@|-p(?<= -p)|-u|Bearer |Basic ")  # a quick test for the next pattern
COMMAND_CREDENTIAL = re.compile(
    r"\b(?:Bearer|Basic) (?P<header>[\w.~+/=-]{8,})"
    r"|(?:(?<!\S)-u|--user)[ =]['\"]?[^\s:]{1,64}:(?P<curl>[^\s'\"]+)"
    r"|\b(?:mysql\w{0,8}|sshpass)(?: \S{1,64}){0,8}? -p(?:(?<=sshpass -p) )?(?P<option>\S+)"
    r"|(?<![\w:/.-])(?!mailto|https?:)[\w.-]{1,64}:(?!\d+:)(?P<login>[^\s@/:]\S{2,63})@(?:tcp\(|[\w.-]{1,253}:\d)"
)
CODE_OR_PLACEHOLDER = re.compile(
    r"<\w+>.*|![a-z_]+|&[\w.]+;?|/(?:var|etc|usr|home|run)/.*|[$%<{\[(*]\W*[A-Za-z_ .-]*[%>}\])]*"
    r"|(?:\{\{|\$[({]| ).*|\(\w+|\w+\.[A-Z_]+|[a-zA-Z_.]+[(\[].*|[a-z_]+(?:\.[a-z_]+)+"
    r"|[a-z]+(?:_[a-z]+)+|[A-Z]+(?:_[A-Z]+)+"
    r"|(?i:none|null|nil|true|false|yes|no|str|string|x+|pass\w{0,6}|token|secret)|\W+|[~.]?(?:/[a-z_.-]+\d*)+/?"
)
SEGMENT = re.compile(r"[A-Za-z0-9]+")
HEXADECIMAL = re.compile(r"(?:0x)?[0-9a-f]+|(?:0x)?[0-9A-F]+")
CHECKSUM_WORD = re.compile(
    r"commit|sha\d*|md5|hash|checksum|digest|\bgit\b|revision|revert|cherry|uuid", re.IGNORECASE
)
# Follows the digest in md5sum's output.
CHECKSUMMED_FILE = re.compile(r" \*?[\w./-]{1,100}\.(?:iso|img|deb|rpm|zip|gz|xz|bz2|tar|whl|exe)\b")


def find_secrets(text: str, lexicon: Lexicon) -> Iterator[Span]:
    """The spans may overlap."""
    if "PRIVATE KEY" in text:
        yield from ((*match.span(), SECRET) for match in PRIVATE_KEY.finditer(text))
    if LONG_RUN.search(text):
        yield from ((*match.span(), SECRET) for match in PREFIXED_KEY.finditer(text))
        for run in LONG_RUN.finditer(text):
            yield from _find_random_strings(text, run, lexicon)
    yield from find_labelled_secrets(text, lexicon)


def has_label_marker(piece: str) -> bool:
    """Return whether a text that contains `piece` could have a result of `find_labelled_secrets`."""
    return bool(LABEL_MARKER.search(piece.lower()))


def find_labelled_secrets(text: str, lexicon: Lexicon) -> Iterator[Span]:
    """Yield the values of assignments, and the passwords in shell commands."""
    yield from _find_assigned_secrets(text, lexicon)
    if not COMMAND_MARKER.search(text):
        return
    for match in COMMAND_CREDENTIAL.finditer(text):
        group = str(match.lastgroup)
        is_prose = group == "header" and _consists_of_words(match[group], lexicon)
        if not is_prose and not CODE_OR_PLACEHOLDER.fullmatch(match[group][:300]):
            yield *match.span(group), SECRET


def _find_assigned_secrets(text: str, lexicon: Lexicon) -> Iterator[Span]:
    """Yield the `x` of `password=x`, `"token": "x"` and `the password is x`."""
    offset = 0
    for label in LABEL.finditer(fold_case(text)):
        is_path = text.endswith("/", 0, label.start())  # /etc/passwd
        if label.start() < offset or is_path or not (assignment := LABELLED_VALUE.match(text, label.end())):
            continue
        start, end = assignment.span("value")
        if text[start] in QUOTES:
            start += 1
            value = text[start : end - 1]
        else:
            value = text[start:end].rstrip(f".,;:?)}}{QUOTES}")
        if _is_secret(value, label, assignment, lexicon):
            yield start, start + len(value), SECRET
            offset = end
        elif len(value) > 100:  # rescanning it for each label that it contains would take quadratic time
            offset = end


def _is_secret(value: str, label: re.Match[str], assignment: re.Match[str], lexicon: Lexicon) -> bool:
    if len(value) < 4 or CODE_OR_PLACEHOLDER.fullmatch(value[:300]) or "://" in value:
        return False
    separator = assignment["separator"]
    before_label = assignment.string[max(label.start() - 9, 0) : label.start()]
    is_option = separator == " " and before_label.endswith("--")
    is_mixed = bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
    is_password = bool(label["password"])
    if label[0] == "key" and not KEY_QUALIFIER.search(before_label):  # `key` has many other senses
        return is_mixed and len(value) >= 16 and separator != " "
    if separator == " " and not is_option:
        return is_mixed and len(value) >= (6 if is_password else 16)
    is_quoted = assignment["value"][0] in QUOTES
    if separator == "=" or (is_password and (is_option or "=" in separator or is_quoted)):
        return True
    return len(value) >= (4 if is_password else 8) and not _consists_of_words(value, lexicon)


def _consists_of_words(value: str, lexicon: Lexicon) -> bool:
    words = filter(None, re.split(r"[-/' ]|\.+", value.rstrip("!")))
    return all(word.isalpha() and lexicon.get_frequency(normalize_word(word)) > 0 for word in words)


def _find_random_strings(text: str, run: re.Match[str], lexicon: Lexicon) -> Iterator[Span]:
    """Split `run` at its ordinary words, and yield each part that looks random."""
    parts: list[list[re.Match[str]]] = [[]]
    for segment in SEGMENT.finditer(text, *run.span()):
        if len(segment[0]) > 3 and lexicon.get_frequency(segment[0].lower()) >= RARE:
            parts.append([])
        else:
            parts[-1].append(segment)
    for segments in parts:
        if segments and _looks_random(text, segments, lexicon):
            end = segments[-1].end()
            if segments is parts[-1]:
                end += text.count("=", end, end + 2)  # Base64 padding
            yield segments[0].start(), end, SECRET


def _looks_random(text: str, segments: list[re.Match[str]], lexicon: Lexicon) -> bool:
    longest = max((segment[0] for segment in segments), key=len)
    if len(longest) < (12 if longest.islower() else 10) or longest.isdigit():
        return False
    if HEXADECIMAL.fullmatch(longest):
        end = segments[-1].end()
        excerpt = text[max(segments[0].start() - 60, 0) : end + 30]
        return len(longest) >= 32 and not (CHECKSUM_WORD.search(excerpt) or CHECKSUMMED_FILE.match(text, end))
    if len(longest) >= 32 and HEXADECIMAL.fullmatch(longest[-32:]):  # a prefix and a hexadecimal key
        return True
    characters = "".join(segment[0] for segment in segments)
    is_single_case = characters in (characters.lower(), characters.upper())
    if len(characters) < 20 or (len(longest) < 16 and is_single_case):
        return False
    tokens = [token for segment in segments for token in split_tokens(segment[0])]
    total_word_length = sum(
        len(token)
        for token in tokens
        if len(token) > 2 and lexicon.get_frequency(token.lower()) >= (COMMON if len(token) == 3 else 2)
    )
    transition_count = len(tokens) - len(segments)
    return transition_count >= len(characters) / 7 and total_word_length < 0.4 * len(characters)
