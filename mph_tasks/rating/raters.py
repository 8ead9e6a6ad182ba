"""Finds the files that raters saved, validates them against the key, and merges them by rater."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mph_tasks.errors import MphError
from mph_tasks.rating.criteria import CHOICES_BY_MODE, CRITERIA_BY_MODE
from mph_tasks.rating.file_formats import RatingFile, RatingKey

type RaterAnswers = dict[tuple[int, str], int]  # choice indices by entry index and criterion


@dataclass
class Rater:
    name: str
    paths: list[Path] = field(default_factory=list)
    answers: RaterAnswers = field(default_factory=dict)
    answers_by_browser: dict[str, RaterAnswers] = field(default_factory=dict)

    def add_file(self, path: Path, ratings: RatingFile) -> None:
        """The answers in `ratings` replace any earlier answers to the same questions."""
        answers = _flatten_answers(ratings)
        self.paths.append(path)
        self.answers.update(answers)
        self.answers_by_browser.setdefault(ratings.browser, {}).update(answers)

    def count_conflicts(self) -> int:
        """Return the count of questions that were answered differently in two browsers."""
        return sum(
            any(answers.get(question, choice) != choice for answers in self.answers_by_browser.values())
            for question, choice in self.answers.items()
        )


class RatingStudy(NamedTuple):
    key: RatingKey
    raters: list[Rater]
    skip_reasons: dict[Path, str]


def load_rating_study(key_path: Path, rating_paths: Iterable[Path]) -> RatingStudy:
    """`rating_paths` are files or directories. Raise `MphError` if they contain no answer."""
    key = RatingKey.read_file(key_path)
    file_paths, skip_reasons = _find_rating_files(rating_paths)
    raters = _read_raters(key, file_paths)
    if not any(rater.answers for rater in raters):
        raise MphError(" ".join(["The files contain no rating.", *format_skip_reasons(skip_reasons)]))
    return RatingStudy(key, raters, skip_reasons)


def format_skip_reasons(skip_reasons: dict[Path, str]) -> list[str]:
    return [f"Skipped {path}: {reason}." for path, reason in skip_reasons.items()]


def normalize_rater_name(name: str) -> str:
    """Return the key that identifies a rater. `normalizeRaterName` in rating-storage.js must agree."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _find_rating_files(paths: Iterable[Path]) -> tuple[list[Path], dict[Path, str]]:
    """Return the files to read, without duplicates, and the reason for skipping each other file."""
    unique_files = {
        file_path.resolve(): (file_path, skip_reason)
        for path in paths
        for file_path, skip_reason in _walk_path(path, is_explicit=True)
    }.values()
    return (
        [path for path, skip_reason in unique_files if not skip_reason],
        {path: skip_reason for path, skip_reason in unique_files if skip_reason},
    )


def _walk_path(path: Path, *, is_explicit: bool) -> Iterator[tuple[Path, str | None]]:
    """Yield every file with its skip reason, if any. `is_explicit` means that the user named `path`."""
    name = path.name.lower()
    if name.startswith(".") and not is_explicit:
        yield path, "it is hidden"
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _walk_path(child, is_explicit=False)
    elif name.endswith(".key.json"):
        yield path, "it is a key"
    elif is_explicit or ".json" in name:
        yield path, None
    else:
        yield path, "it is not a .json file"


def _read_raters(key: RatingKey, paths: Iterable[Path]) -> list[Rater]:
    """Merge the files that have the same normalized rater name, in the order in which they were saved."""
    ratings_by_path = {path: _read_ratings(key, path) for path in paths}
    raters_by_name: dict[str, Rater] = {}
    for path in sorted(ratings_by_path, key=lambda path: (ratings_by_path[path].saved, path)):
        ratings = ratings_by_path[path]
        normalized_name = normalize_rater_name(ratings.rater)
        raters_by_name.setdefault(normalized_name, Rater(ratings.rater)).add_file(path, ratings)
    return [raters_by_name[name] for name in sorted(raters_by_name)]


def _read_ratings(key: RatingKey, path: Path) -> RatingFile:
    ratings = RatingFile.read_file(path)
    if ratings.page != key.page:
        raise MphError(f"{path} was saved from page {ratings.page}, but the key is for page {key.page}.")
    criteria = CRITERIA_BY_MODE[key.mode]
    choice_count = len(CHOICES_BY_MODE[key.mode])
    for entry_index, choices in ratings.answers.items():
        for criterion, choice in choices.items():
            if entry_index >= len(key.entries) or criterion not in criteria or choice >= choice_count:
                raise MphError(
                    f"{path} has an answer that the page does not offer: entry {entry_index}, "
                    f"criterion {criterion!r}, choice {choice}."
                )
    return ratings


def _flatten_answers(ratings: RatingFile) -> RaterAnswers:
    return {
        (entry_index, criterion): choice
        for entry_index, choices in ratings.answers.items()
        for criterion, choice in choices.items()
    }
