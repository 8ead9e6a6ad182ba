"""Recognises a bot by its name, for formats that do not mark bots."""

import re

from mph_tasks.ingest.masking.lexicon import RARE, Lexicon, is_given_name, is_name
from mph_tasks.ingest.readers.records import RawPerson

WELL_KNOWN_BOT = re.compile(
    r"(?:ubott?u|meetingology|automoderator|(?:chan|nick)serv|dependabot|travis-ci)\d*_*", re.IGNORECASE
)
# `deploy-bot`, `FloodBot1`
DELIMITED_BOT_SUFFIX = re.compile(r"(?:.*[\W_\d])?(?i:bot)[\W_\d]*|.*[a-zA-Z](?:Bot|(?<=[a-z])BOT)[\W_\d]*")
# A service that reports to a channel: `jenkins-wm`, `gitlab-ci`.
RELAY_SERVICE = re.compile(
    r"([a-z]+)[_-](?:wm|ci|relay|bridge|notify|logger|feed|rss|hook)[\d_]*", re.IGNORECASE
)
JOINED_BOT_SUFFIX = re.compile(r"([a-z]+)bot[\W_\d]*")  # `slackbot`, but also `talbot`


def has_bot_name(person: RawPerson, lexicon: Lexicon) -> bool:
    names = [name for name in person.names if name.strip()]
    if any(WELL_KNOWN_BOT.fullmatch(name) or _has_delimited_suffix(name) for name in names):
        return True
    if person.is_nickname and any(map(_is_relay_service, names)):
        return True
    if any(" " in name for name in names):  # `Jan Sobot` is a person, whatever his handle
        return False
    return any(_has_joined_suffix(name, person.is_nickname, lexicon) for name in names)


def _has_delimited_suffix(name: str) -> bool:
    """This is true of `Deploy Bot`, and false of `Marie Bot`."""
    first_word, *other_words = name.lower().split()
    is_surname = other_words == ["bot"] and is_given_name(first_word)
    return bool(DELIMITED_BOT_SUFFIX.fullmatch(name)) and not is_surname


def _is_relay_service(name: str) -> bool:
    match = RELAY_SERVICE.fullmatch(name)
    return match is not None and not is_given_name(match[1])


def _has_joined_suffix(name: str, is_nickname: bool, lexicon: Lexicon) -> bool:
    if not (match := JOINED_BOT_SUFFIX.fullmatch(name.lower())):
        return False
    stem = match[1]
    word = f"{stem}bot"
    if is_name(word):
        return False
    if len(stem) > 3 and lexicon.get_frequency(stem) >= RARE:
        return True
    return is_nickname and not name.istitle() and lexicon.get_frequency(word) < RARE
