"""The people of an export: their aliases, which of them are bots, and the masking of their names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise

import regex

from mph_tasks.core.conversation import OUTSIDER
from mph_tasks.ingest.bots import has_bot_name
from mph_tasks.ingest.masking.account_names import ID, lacks_given_name
from mph_tasks.ingest.masking.contacts import MATRIX_SERVER
from mph_tasks.ingest.masking.forms import (
    FormRole,
    NameForm,
    NamePair,
    PairRule,
    derive_forms,
    derive_nicknames,
    normalize_name,
)
from mph_tasks.ingest.masking.lexicon import Lexicon
from mph_tasks.ingest.masking.masker import Masker, PrivateSpan
from mph_tasks.ingest.masking.name_index import NameIndex
from mph_tasks.ingest.masking.spelling import WORD, compute_key
from mph_tasks.ingest.name_matching import (
    NameMatcher,
    Span,
    fold_case,
    include_brackets,
    list_spellings,
    replace_spans,
)
from mph_tasks.ingest.readers.records import RawPerson

ADDRESSEE_PUNCTUATION = " @[]'\""  # may surround a name in an addressee field
NO_SINGLE_ADDRESSEE = re.compile(
    r"|[-?]+|all|any(?:one|body)|every(?:one|body)|group|n/?an?|none|null|unknown|-1|.*[,;].*"
)
HANDLE_CONTINUATION = re.compile(rf"[_.-]\w|{MATRIX_SERVER}")


@dataclass(frozen=True)
class Corrections:
    """The user's overrides of the automatic decisions."""

    bots: Sequence[str] = ()  # speakers to exclude
    humans: Sequence[str] = ()  # speakers who are not bots
    keep: Sequence[str] = ()  # words never to replace
    hide: Sequence[str] = ()  # further names to replace
    assistant: str = ""  # the user's own bot, which takes part in every conversation


class Participants:
    def __init__(self, persons: Mapping[str, RawPerson], corrections: Corrections, lexicon: Lexicon) -> None:
        self.persons = persons
        self.lexicon = lexicon
        self.assistant_ids = self.find_ids([corrections.assistant]) if corrections.assistant else set()
        human_ids = self.find_ids(corrections.humans) | self.assistant_ids
        detected_bot_ids = {
            id
            for id, person in persons.items()
            if id not in human_ids
            and (person.is_bot or (person.is_bot is None and has_bot_name(person, lexicon)))
        }
        self.bot_ids = detected_bot_ids | self.find_ids(corrections.bots)
        # A speaker in `corrections.bots` may be a person, so only a detected bot's name stays unmasked.
        self._public_ids = {id for id in detected_bot_ids if not persons[id].is_relayed}
        forms = {
            id: [form for name in person.names for form in derive_forms(name, lexicon)]
            for id, person in persons.items()
            if id not in self._public_ids
        }
        # By id: each alias by which a message can address the person, and whether it is a full name.
        self.aliases = {id: _derive_aliases(person, forms.get(id, ())) for id, person in persons.items()}
        self._ids_by_alias: dict[str, list[str]] = {}
        for id, aliases in self.aliases.items():
            for alias in aliases:
                self._ids_by_alias.setdefault(alias, []).append(id)
        self._handles = NameMatcher({f"@{alias}": alias for alias in self._ids_by_alias})

        forms |= {f"hidden {name}": _derive_hidden_forms(name, lexicon) for name in corrections.hide}
        nicknamed_ids = {
            id for id, person in persons.items() if person.is_nickname and " " not in "".join(person.names)
        }
        listed_keys = {
            compute_key(form.spelling)
            for person_forms in forms.values()
            for form in person_forms
            if isinstance(form, NameForm)
        }
        for id in forms.keys() - nicknamed_ids:
            forms[id] += list(derive_nicknames(forms[id], listed_keys, lexicon))
        index = NameIndex(forms, nicknamed_ids, lexicon)
        self.masker = Masker(index, lexicon, corrections.keep, self._find_private_handles)
        self.replacement_counts = Counter[tuple[str, str]]()  # by label and word; a listed name has label ""

    def find_ids(self, names: Iterable[str]) -> set[str]:
        """Return the ids of the people who are listed under any of `names`, ignoring case."""
        folded_names = set(map(fold_case, names))
        return {
            id
            for id, person in self.persons.items()
            if folded_names.intersection(map(fold_case, person.names))
        }

    def is_nameless(self, id: str) -> bool:
        """Return whether the export lacks the name by which others call this person."""
        person = self.persons.get(id, RawPerson(id, ()))
        return not person.is_nickname and all(
            lacks_given_name(name, self.lexicon) for name in person.names if name
        )

    def build_directory(self, ids: Iterable[str]) -> dict[str, str]:
        """Map each alias of these people to its owner's id. A full name wins, and a tie maps to ""."""
        owners: dict[str, tuple[bool, str]] = {}
        for id in ids:
            for alias, is_full_name in self.aliases[id].items():
                owner_has_full_name, owner_id = owners.setdefault(alias, (is_full_name, id))
                if owner_id != id and is_full_name >= owner_has_full_name:
                    owners[alias] = (is_full_name, id if is_full_name > owner_has_full_name else "")
        return {alias: id for alias, (_, id) in owners.items()}

    def find_handles(self, text: str) -> list[Span]:
        """Return `(start, end, alias)` for each `@alias` outside an address or a longer handle."""
        handles: list[Span] = []
        for start, end, alias in self._handles.find_prefixed_names(text, "@"):
            previous = text[start - 1 : start]
            previous_end = handles[-1][1] if handles else 0
            is_embedded = (previous.isascii() and previous.isalnum()) or start < previous_end
            if not is_embedded and not HANDLE_CONTINUATION.match(text, end):
                handles.append((start, end, alias))
        return handles

    def _find_private_handles(self, text: str) -> list[PrivateSpan]:
        spans = []
        for start, end, alias in self.find_handles(text):
            if human_ids := [id for id in self._ids_by_alias[alias] if id not in self._public_ids]:
                spans.append(PrivateSpan(start, end, "", human_ids))
            else:  # a bot's id is replaced by its name
                names = self.persons[self._ids_by_alias[alias][0]].names
                bot_name = next((name for name in names if name and not ID.fullmatch(name)), "bot")
                label = f"@{bot_name}" if ID.fullmatch(alias.upper()) else text[start:end]
                spans.append(PrivateSpan(start, end, label))
        return spans

    def mask_text(self, text: str, tags: Mapping[str, str], *, keep_at_signs: bool = False) -> str:
        """Replace the private data in `text`. A person becomes their entry in `tags`, or else OUTSIDER."""
        if not (spans := self.masker.find_private_spans(text, tags.keys())):
            return text
        ids = self.resolve_names(text, spans, tags.keys())
        replacements = [tags.get(id, OUTSIDER) for id in ids]
        if keep_at_signs:
            name_starts = (span.start for span in spans if span.label in ("", OUTSIDER))
            replacements = [
                f"@{tag}" if text[start] == "@" else tag
                for start, tag in zip(name_starts, replacements, strict=True)
            ]
        return self.replace_spans(text, spans, replacements)

    def resolve_names(self, text: str, spans: Sequence[PrivateSpan], present: Set[str]) -> list[str]:
        """Return an id for each name in `spans`. For an absent or ambiguous owner, it is NUL and the name."""
        ids = []
        for start, end, label, owners in spans:
            if label in ("", OUTSIDER):
                name = fold_case(text[start:end]).lstrip("@")
                candidates = [id for id in present if id in owners]
                if len(candidates) > 1:
                    candidates = [id for id in candidates if self.aliases[id].get(name)]
                ids.append(candidates[0] if len(candidates) == 1 else f"\0{name}")
        return ids

    def replace_spans(self, text: str, spans: Sequence[PrivateSpan], tags: Iterable[str]) -> str:
        """Replace each name in `spans` by the next of `tags`, and any other span by its label."""
        replacements: list[Span] = []
        remaining_tags = iter(tags)
        for start, end, label, _ in spans:
            if not label.startswith("@"):
                self.replacement_counts[label, text[start:end]] += 1
            if label in ("", OUTSIDER):
                label = next(remaining_tags)
                previous_end = replacements[-1][1] if replacements else 0
                start, end = include_brackets(text, start, end, previous_end)
            replacements.append((start, end, label))
        return replace_spans(text, replacements)


def _derive_aliases(person: RawPerson, forms: Iterable[NameForm | NamePair]) -> dict[str, bool]:
    full_names = list(filter(None, map(normalize_name, person.names)))
    aliases = [spelling for name in full_names for spelling in list_spellings(name)]
    if not person.is_nickname or " " in "".join(full_names):
        aliases += [
            form.spelling
            for form in forms
            if isinstance(form, NameForm)
            and (form.role > FormRole.COMBINED or form.spelling in "".join(full_names))
            if form.role > FormRole.FRAGMENT and len(form.spelling) > 1
        ]
    aliases += [_remove_accents(alias) for alias in aliases if not alias.isascii()]
    is_full_name_by_alias = {fold_case(alias): False for alias in aliases if alias}
    return is_full_name_by_alias | {fold_case(name): True for name in full_names}


def _derive_hidden_forms(name: str, lexicon: Lexicon) -> list[NameForm | NamePair]:
    """Return the forms of a name that the user passed to `--hide`."""
    pairs = [NamePair(first, second, PairRule.ANY_CASE) for first, second in pairwise(WORD.findall(name))]
    words = [NameForm(word, FormRole.FRAGMENT) for word in WORD.findall(name)]
    return [
        NameForm(normalize_name(name), FormRole.USER_HIDDEN),
        *derive_forms(name, lexicon),
        *words,
        *pairs,
    ]


def _remove_accents(name: str) -> str:
    decomposed = unicodedata.normalize("NFD", name)
    return unicodedata.normalize("NFC", regex.sub(r"(?<=\p{Latin})\p{M}+", "", decomposed))
