"""Generates people and mentions of them. The names are from Mimesis, which the masker does not use."""

# ruff: noqa: RUF001

import random
import zlib
from functools import cache
from typing import Any, NamedTuple

from mimesis import Gender, Locale, Person

from injection import Injection

LATIN_LOCALES = ("en", "en", "en", "en", "de", "es", "fr", "it", "nl", "pl", "pt-br", "sv", "tr", "fi")
LOCALES = (*LATIN_LOCALES, "ru", "ru", "ja", "zh", "ko", "ar-sa")
DISPLAY_NAME_TEMPLATES = (
    "{given} {family}",
    "{given} {family}",
    "{family}, {given} (Sales)",
    "ENG | {given} {family}",
    "[ACME] {given} {family}",
    "{given} {family} - Acme",
    "x7q ({given} {family})",
    "🌸 {given} {family} (she/her)",
    "Dr. {given} {family}",
)
CLAUSE_TEMPLATES = (
    "thanks {}",
    "ask {} about it",
    "{} fixed that last week",
    "I think {} knows",
    "that was {}'s idea",
    "had lunch with {} today",
    "has anyone seen {}?",
    "{} and I looked at it",
    "waiting for {} to reply",
    "good catch {}",
    "it works on the laptop {} lent me",
    "cc {}",
)
# g: given name, f: family name, i: initial; G and F are capitalised.
JOINED_TEMPLATES = {
    "run together": ("{g}{f}", "{G}{F}", "{f}{g}", "{g}_{f}", "{g}.{f}", "{i}{f}", "{G}{F}92"),
    "in a URL": ("https://example.org/u/{g}-{f}", "example.com/~{g}/notes", "https://{g}{f}.example.io"),
    "in a path": ("/home/{g}/src", "C:\\Users\\{G}\\Desktop", "/srv/backup/{g}.{f}/old"),
    "in a file name": ("{G}_{F}_CV.pdf", "notes-{g}{f}.txt", "{G}{F}Review.docx", "{g}_draft2.odt"),
    "in a hashtag": ("#Thanks{G}", "#team{g}", "#{G}{F}Farewell", "#happybirthday{g}"),
}
DECORATION_TEMPLATES = ("*{}*", "_{}_", "({})", "~{}~", "{}!!!", "❤️{}❤️", '"{}"', "@{}")
# The code point of each alphabet's `A`. That of its `a` is 26 higher.
STYLED_ALPHABETS = (0x1D400, 0x1D4D0, 0x1D5D4, 0x1D670)
TEMPLATES_BY_LOCALE = {
    "ru": ("спроси у {}", "я уже говорил с {} об этом", "передай {} привет", "это от {}"),
    "ar-sa": ("قلت ل{} أمس", "أنا و{} هنا", "اتصلت ب{}", "شكرا يا {}"),
    "ja": ("{}さんに聞いてみます", "それは{}が直しました", "昨日{}と話した", "{}ちゃんありがとう"),
    "zh": ("我问一下{}吧", "{}说已经修好了", "这个是{}的电脑", "谢谢{}老师"),
    "ko": ("{}님께 물어볼게요", "어제 {}가 고쳤어요", "{}씨 감사합니다"),
}


class SyntheticPerson(NamedTuple):
    locale: str
    given_name: str
    surname: str
    display_name: str  # as the export lists it


def is_in_half(word: str, half: int) -> bool:
    """Split any list of words into two halves: one for developing the rules, and one for measuring them."""
    return zlib.crc32(word.lower().encode()) % 2 == half


def generate_person(rng: random.Random, half: int) -> SyntheticPerson:
    locale = rng.choice(LOCALES)
    provider = Person(Locale(locale), seed=rng.random())
    gender = rng.choice(list(Gender))
    given_name, surname = (
        next(name for _ in range(1000) if is_in_half(name := generate_name(gender), half) and name.isalpha())
        for generate_name in (provider.first_name, provider.last_name)
    )
    template = "{family}{given}" if locale in ("ja", "zh", "ko") else rng.choice(DISPLAY_NAME_TEMPLATES)
    return SyntheticPerson(locale, given_name, surname, template.format(given=given_name, family=surname))


def generate_injection(rng: random.Random, person: SyntheticPerson) -> Injection:
    if person.locale in TEMPLATES_BY_LOCALE:
        return _generate_non_latin_injection(rng, person)
    _, given_name, surname, _ = person
    parts = rng.choice([(given_name,), (given_name,), (given_name,), (surname,), (given_name, surname)])
    kind = rng.choice(
        ["plain", "plain", "lower case", "between any words", "decorated", "styled", *JOINED_TEMPLATES]
    )
    if kind in JOINED_TEMPLATES:
        fields = {"g": given_name.lower(), "f": surname.lower(), "G": given_name, "F": surname}
        template = rng.choice(JOINED_TEMPLATES[kind])
        targets = tuple(value for field, value in fields.items() if f"{{{field}}}" in template)
        return Injection(kind, template.format(i=given_name[0].lower(), **fields), targets, is_clause=False)
    if kind == "between any words":
        return Injection(kind, " ".join(parts), parts, is_clause=False)
    if kind == "lower case":
        parts = tuple(part.lower() for part in parts)
    if kind == "styled":
        alphabet_start = rng.choice(STYLED_ALPHABETS)
        parts = tuple("".join(_style_letter(letter, alphabet_start) for letter in part) for part in parts)
    name = (rng.choice(DECORATION_TEMPLATES) if kind == "decorated" else "{}").format(" ".join(parts))
    return Injection(kind, rng.choice(CLAUSE_TEMPLATES).format(name), parts)


def _generate_non_latin_injection(rng: random.Random, person: SyntheticPerson) -> Injection:
    template = rng.choice(TEMPLATES_BY_LOCALE[person.locale])
    names = [person.given_name, person.surname]
    if person.locale == "ru":
        kind = "Russian case"
        name = _decline_russian_name(rng.choice(names), rng.choice(["gent", "datv", "ablt"]))
    elif person.locale == "ar-sa":
        kind = "Arabic prefix"
        name = rng.choice(names)
    else:
        kind = "Chinese, Japanese or Korean"
        # A name of one character is written only with a title.
        has_title = any(title in template for title in ("さん", "ちゃん", "老师", "님", "씨"))
        name = rng.choice([name for name in (*names, person.display_name) if len(name) > 1 or has_title])
    return Injection(kind, template.format(name), (name,))


def _decline_russian_name(name: str, case: str) -> str:
    for parse in _load_russian_analyzer().parse(name):
        is_nominative_name = {"Name", "Surn"} & parse.tag.grammemes and {
            "sing",
            "nomn",
        } <= parse.tag.grammemes
        if is_nominative_name and (form := parse.inflect({case})):
            return form.word.capitalize()
    return name


@cache
def _load_russian_analyzer() -> Any:
    from pymorphy3 import MorphAnalyzer

    return MorphAnalyzer()


def _style_letter(letter: str, alphabet_start: int) -> str:
    if not letter.isascii():
        return letter
    return chr(alphabet_start + ord(letter.upper()) - ord("A") + (26 if letter.islower() else 0))
