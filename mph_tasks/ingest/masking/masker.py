"""Finds the private data in a text, in time that is linear in its length."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

import msgspec

from mph_tasks.ingest.masking import addresses, contacts, links, numbers, secrets
from mph_tasks.ingest.masking.forms import PARTICLE, FormRole
from mph_tasks.ingest.masking.hit_finder import HitFinder
from mph_tasks.ingest.masking.hits import Hit, HitKind
from mph_tasks.ingest.masking.lexicon import Lexicon, is_given_name, is_name
from mph_tasks.ingest.masking.name_classifier import NameClassifier
from mph_tasks.ingest.masking.name_index import NameIndex
from mph_tasks.ingest.masking.secret_collector import MAX_CACHED_PIECES, SecretCollector
from mph_tasks.ingest.masking.spelling import compute_joined_key, compute_key, normalize_word
from mph_tasks.ingest.masking.usage import WordUsage
from mph_tasks.ingest.name_matching import Span, fold_case, replace_spans

# A text contains a link, secret or account only if one of its pieces matches this,
DETECTOR_MARKER = re.compile(
    rf"[/\\=]|.@|%40|^--?[up]|[\w+.:~-]{{16}}|\bdot\b|bearer|basic|private|(?:{secrets.LABEL.pattern})\W",
    re.IGNORECASE,
)
# and a private number only if one matches this.
NUMERIC = re.compile(r"::|(?<![a-z0-9])(?:[a-z]{2}\d)?\d", re.IGNORECASE)
DIGITS = re.compile(r"\d\D{0,3}\d\D{0,3}\d")
FOLLOWING_SURNAME = re.compile(r" ([A-Z][^\W\d_]{2,30})\b")
PRECEDING_PARTICLES = re.compile(rf"\b(?:(?P<last>{PARTICLE})[ -]){{1,2}}$", re.IGNORECASE)
BLANK = "\0"  # overwrites a detected span; a normalized text never contains it
MAX_CACHED_PIECE_LENGTH = 40


class PrivateSpan(NamedTuple):
    start: int
    end: int
    label: str  # such as [EMAIL]; empty for a participant's name
    owners: Collection[str] = ()  # the ids of everyone with this name


class ScanResult(msgspec.Struct, frozen=True, gc=False):
    """The context-free facts about a piece, which is the text between two spaces, or about a whole text."""

    hits: list[Hit]  # the possible names
    has_marker: bool
    has_number: bool


EMPTY_SCAN = ScanResult([], has_marker=False, has_number=False)


class Masker:
    def __init__(
        self,
        index: NameIndex,
        lexicon: Lexicon,
        exempt_words: Iterable[str],
        find_handles: Callable[[str], list[PrivateSpan]],
    ) -> None:
        """`exempt_words` are never reported. `find_handles` finds the `@name`s of participants."""
        self._index = index
        self._lexicon = lexicon
        self._hit_finder = HitFinder(index, lexicon)
        self._find_handles = find_handles
        self._exempt_words = {fold_case(word).lstrip("@") for word in exempt_words}
        self._usage = WordUsage(lexicon)
        self.name_classifier = NameClassifier(index, self._usage, lexicon)
        self.secret_collector = SecretCollector(lexicon, self._is_listed_name)
        # Most pieces recur, and most texts have only harmless ones.
        self._harmless_pieces: set[str] = set()
        self._scans_by_piece: dict[str, ScanResult] = {}
        # A text can be in several windows and stretches, and be a distractor.
        self._detect_cached = lru_cache(maxsize=1 << 12)(self._detect_spans)

    def record_usage(self, text: str, writer: str, present: Set[str]) -> None:
        """Record how one message uses the words that are also names."""
        for hit in self.find_hits(text):
            self._usage.record_hit(text, hit, writer, present)

    def collect_secrets(self, conversations: Sequence[Sequence[str]]) -> None:
        """Detect the secrets in `conversations`. `find_private_spans` then reports them in those texts."""
        self.secret_collector.collect_secrets(conversations)
        self._detect_cached.cache_clear()

    def is_harmless(self, text: str) -> bool:
        """Return whether `text` has no private data, whoever is present."""
        return not any(self._detect_cached(text))

    def find_private_spans(self, text: str, present: Set[str]) -> list[PrivateSpan]:
        """Return ordered, disjoint spans. `present` holds the ids of those who take part near `text`."""
        hits, other_spans = self._detect_cached(text)
        if not hits and not other_spans:
            return []
        spans = [
            PrivateSpan(
                self._extend_start(text, parts[0]),
                self._extend_end(text, parts, hits),
                "",
                _select_owners(parts),
            )
            for parts in self.name_classifier.find_names(text, hits, present)
        ]
        if other_spans or len(spans) > 1:
            spans = _merge_overlaps([*spans, *other_spans])
        if self._exempt_words:
            spans = [
                span
                for span in spans
                if fold_case(text[span.start : span.end]).lstrip("@") not in self._exempt_words
            ]
        return spans

    def find_hits(self, text: str) -> list[Hit]:
        return self._scan_text(text).hits

    def find_listed_names(self, text: str) -> list[tuple[int, int]]:
        """Return the span of each word that is a participant's name, whatever it means in `text`."""
        hits = self.find_hits(text)
        return [
            (hit.start, hit.end)
            for hit in hits
            if hit.entry.role > FormRole.FRAGMENT and hit.kind is not HitKind.SHORT_FORM
        ]

    def _is_listed_name(self, value: str) -> bool:
        return compute_joined_key(value) in self._index.entries

    def _extend_start(self, text: str, hit: Hit) -> int:
        """Return the start of a name, including the particle of a surname such as `de Wit`."""
        if hit.entry.key in self._index.surnames_with_particle:
            match = PRECEDING_PARTICLES.search(text, max(hit.start - 12, 0), hit.start)
            if match and (compute_key(match["last"]), hit.entry.key) in self._index.pairs:
                return match.start()
        return hit.start

    def _extend_end(self, text: str, parts: list[Hit], hits: list[Hit]) -> int:
        """Return the end of a name, including an unlisted surname after a given name."""
        start = parts[0].start
        end = parts[-1].end
        match = FOLLOWING_SURNAME.match(text, end)
        if match and text[start].isupper() and is_given_name(text[start:end]):
            surname = normalize_word(match[1])
            is_listed = any(hit.start == match.start(1) for hit in hits)
            if is_name(surname) and not (is_listed or self._lexicon.is_word(surname)):
                return match.end()
        return end

    def _detect_spans(self, text: str) -> tuple[list[Hit], list[PrivateSpan]]:
        """Return the possible names, and the other private spans, which do not depend on who is present."""
        scan = self._scan_text(text)
        # These may overlap a name or each other. Of equal spans, a participant's name wins.
        spans: list[PrivateSpan] = []
        if self._index.has_nicknames:
            spans += _to_private_spans(contacts.find_unlisted_nicknames(text, self._lexicon))
        hits = scan.hits
        if scan.has_marker or scan.has_number or "@" in text:
            blanked_text, detected_spans = self._run_detectors(text, scan)
            spans += detected_spans
            hits = [hit for hit in hits if BLANK not in blanked_text[hit.start : hit.end]]
        if secret_spans := self.secret_collector.spans_by_text.get(text):
            spans += _to_private_spans(secret_spans)
        return hits, spans

    def _run_detectors(self, text: str, scan: ScanResult) -> tuple[str, list[PrivateSpan]]:
        """Return `text` with BLANK over its links, keys, addresses and numbers, and the detected spans."""
        spans: list[PrivateSpan] = []

        def add_spans(new_spans: Iterable[Span | PrivateSpan]) -> None:
            """Blank the spans, so that no later detector sees them: an id can look like a phone number."""
            nonlocal text
            if private_spans := [PrivateSpan(*span) for span in new_spans]:
                disjoint_spans = _merge_overlaps(private_spans)
                spans.extend(disjoint_spans)
                text = replace_spans(
                    text, ((start, end, BLANK * (end - start)) for start, end, _, _ in disjoint_spans)
                )

        if scan.has_marker:
            add_spans(links.find_link_parts(text))
            add_spans(contacts.find_mac_addresses(text))
            add_spans(secrets.find_secrets(text, self._lexicon))
            add_spans(contacts.find_obfuscated_emails(text))
        if "@" in text or "%40" in text:
            add_spans(contacts.find_emails(text))
            add_spans(span for span in self._find_handles(text) if text[span.start - 1 : span.start] != BLANK)
        if scan.has_number:
            add_spans(addresses.find_street_addresses(text))
        if "::" in text or DIGITS.search(text):
            add_spans(contacts.find_ip_addresses(text))
            add_spans(numbers.find_private_numbers(text))
        if "@" in text:
            add_spans(contacts.find_unlisted_handles(text, self._lexicon))
        if scan.has_marker:
            spans += _to_private_spans(contacts.find_accounts(text, self._lexicon))
        return text, spans

    def _scan_text(self, text: str) -> ScanResult:
        pieces = text.split(" ")
        if self._harmless_pieces.issuperset(pieces):
            return EMPTY_SCAN
        hits: list[Hit] = []
        has_marker = has_number = False
        padded_text = f" {text} "
        search_start = 0
        for piece in filterfalse(self._harmless_pieces.__contains__, pieces):
            scan = self._scans_by_piece.get(piece) or self._scan_piece(piece)
            has_marker |= scan.has_marker
            has_number |= scan.has_number
            if not scan.hits:
                continue
            offset = padded_text.index(f" {piece} ", search_start)
            search_start = offset + len(piece) + 1
            for hit in scan.hits:
                hits.append(Hit(hit.start + offset, hit.end + offset, hit.entry, hit.kind))
        return ScanResult(hits, has_marker, has_number)

    def _scan_piece(self, piece: str) -> ScanResult:
        scan = ScanResult(
            self._hit_finder.find_hits(piece),
            bool(DETECTOR_MARKER.search(piece)),
            bool(NUMERIC.search(piece)),
        )
        if len(piece) <= MAX_CACHED_PIECE_LENGTH:
            if len(self._harmless_pieces) + len(self._scans_by_piece) > MAX_CACHED_PIECES:
                self._harmless_pieces.clear()
                self._scans_by_piece.clear()
            if scan.hits or scan.has_marker or scan.has_number or "@" in piece:
                self._scans_by_piece[piece] = scan
            else:
                self._harmless_pieces.add(piece)
        return scan


def _to_private_spans(spans: Iterable[Span | PrivateSpan]) -> list[PrivateSpan]:
    return [PrivateSpan(*span) for span in spans]


def _select_owners(parts: list[Hit]) -> Set[str]:
    """Return those whose name has all these parts, or else the owners of the first part."""
    owners = parts[0].entry.owners
    for part in parts[1:]:
        owners = (owners & part.entry.owners) or owners
    return owners


def _merge_overlaps(spans: Iterable[PrivateSpan]) -> list[PrivateSpan]:
    """A merged span has the label of the one that starts first, and of the longest among those."""
    merged: list[PrivateSpan] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=span.end)
    return merged
