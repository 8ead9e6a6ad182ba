"""Injects names, secrets and look-alikes into real messages, and measures the masker's accuracy on them.

python scripts/measure_masking.py EXPORT... [--seed 0] [--half 0] [--chats 20] [--misses]

Each chat is an excerpt of the real messages, with synthetic speakers. It is saved as a table and read like
any export. Some speakers are named after ordinary words, whose real uses count as look-alikes.
"""

import csv
import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import NamedTuple

import typer
from injection import Injection, look_alikes, names, secrets

from mph_tasks.ingest.export import Post, read_export
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.ingest.windows import assign_speaker_tags

NAMES = "names masked"
SECRETS = "secrets masked"
LOOK_ALIKES = "look-alikes unchanged"
CHAT_LENGTH = 1000  # messages
WINDOW_LENGTH = 15
# The speakers of a chat:
PERSON_COUNT = 20
WORD_NAME_COUNT = 4
WORD_HANDLE_COUNT = 6
MAX_WORD_USES = 10  # that are counted for one word in one chat, or else `will` would dominate
MIN_LEAK_LENGTH = 8  # characters of a secret


class ChatRow(NamedTuple):
    speaker: str
    text: str
    group: str = ""  # NAMES, SECRETS or LOOK_ALIKES
    injection: Injection | None = None


class InjectionResult(NamedTuple):
    group: str
    kind: str
    is_correct: bool
    targets: tuple[str, ...]
    masked_text: str


def evaluate_injections(
    paths: Sequence[Path], seed: int, half: int, chat_count: int
) -> list[InjectionResult]:
    """`half` selects the names and words, as in `names.is_in_half`."""
    rng = random.Random(seed)
    export = read_export(paths, ReaderOptions())
    posts = [post for conversation in export.conversations for post in conversation]
    nicknames = {alias for aliases in export.participants.aliases.values() for alias in aliases}
    results: list[InjectionResult] = []
    for _ in range(chat_count):
        start = rng.randrange(max(len(posts) - CHAT_LENGTH, 1))
        rows = list(_generate_chat(rng, posts[start : start + CHAT_LENGTH], nicknames, half))
        results += _evaluate_chat(rows)
    return results


def compute_success_rate(results: Sequence[InjectionResult], *groups: str) -> float:
    outcomes = [result.is_correct for result in results if result.group in groups]
    return sum(outcomes) / len(outcomes)


def _generate_chat(
    rng: random.Random, posts: Sequence[Post], nicknames: Set[str], half: int
) -> Iterator[ChatRow]:
    people = [names.generate_person(rng, half) for _ in range(PERSON_COUNT)]
    given_names = _sample_word_names(rng, look_alikes.GIVEN_NAMES, half)
    surnames = _sample_word_names(rng, look_alikes.SURNAMES, half)
    people += [
        names.SyntheticPerson("en", given_name.title(), surname.title(), f"{given_name} {surname}".title())
        for given_name, surname in zip(given_names, surnames, strict=True)
    ]
    handles, handle_words = _generate_handles(rng, posts, nicknames, half)
    speakers = [person.display_name for person in people] + handles
    yield from (ChatRow(speaker, "hello") for speaker in speakers)

    # A word that is also a real speaker's nickname may refer to that person, so it is not a look-alike.
    name_words = sorted({*given_names, *surnames} - {post.speaker for post in posts})
    kind_by_word = dict.fromkeys(name_words, "word that is a name")
    kind_by_word |= dict.fromkeys(handle_words, "word in a handle")
    word_pattern = _compile_word_pattern("|".join(kind_by_word))
    new_speaker_by_id: dict[str, str] = {}
    use_counts = Counter[str]()
    for post in posts:
        row = ChatRow(new_speaker_by_id.setdefault(post.speaker, rng.choice(speakers)), post.text)
        if (match := word_pattern.search(post.text)) and use_counts[word := match[0]] < MAX_WORD_USES:
            use_counts[word] += 1
            yield row._replace(group=LOOK_ALIKES, injection=Injection(kind_by_word[word], post.text, (word,)))
        elif (draw := rng.random()) < 0.2:
            yield _inject_value(rng, row, NAMES, names.generate_injection(rng, rng.choice(people)))
        elif draw < 0.3:
            yield _inject_value(rng, row, SECRETS, secrets.generate_injection(rng))
        elif draw < 0.4:
            yield _inject_value(rng, row, LOOK_ALIKES, look_alikes.generate_injection(rng))
        else:
            yield row


def _sample_word_names(rng: random.Random, words: str, half: int) -> list[str]:
    return rng.sample([word for word in words.split() if names.is_in_half(word, half)], WORD_NAME_COUNT)


def _generate_handles(
    rng: random.Random, posts: Sequence[Post], nicknames: Set[str], half: int
) -> tuple[list[str], list[str]]:
    """Return handles that consist of words from `posts`, and those words."""
    counts = Counter(word for post in posts for word in post.text.split() if re.fullmatch("[a-z]{4,}", word))
    eligible_words = [
        word
        for word, count in counts.items()
        if count >= 3 and word not in nicknames and names.is_in_half(word, half)
    ]
    handles = []
    handle_words = []
    for _ in range(WORD_HANDLE_COUNT):
        first, second = rng.sample(eligible_words, 2)
        template = rng.choice(look_alikes.HANDLE_TEMPLATES)
        handles.append(template.format(a=first, b=second, A=first.title(), B=second.title()))
        handle_words += [first, second] if "{b}" in template.lower() else [first]
    return handles, handle_words


def _compile_word_pattern(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\s(])(?:{alternatives})(?=[.,?!)]*(?:\s|$))")


def _inject_value(rng: random.Random, row: ChatRow, group: str, injection: Injection) -> ChatRow:
    """A row that already contains a target is returned unchanged, since its result would be ambiguous."""
    if any(target.lower() in row.text.lower() for target in injection.targets):
        return row
    if injection.is_clause:
        text = ". ".join(rng.sample([row.text, injection.text], 2))
    else:
        words = row.text.split()
        words.insert(rng.randint(0, len(words)), injection.text)
        text = " ".join(words)
    return ChatRow(row.speaker, text, group, injection)


def _evaluate_chat(rows: Sequence[ChatRow]) -> Iterator[InjectionResult]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "chat.csv")
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("speaker", "text"), *((row.speaker, row.text) for row in rows)])
        participants = read_export([path], ReaderOptions()).participants
    # Unlike the export's posts, these texts still have their mentions.
    participants.masker.collect_secrets([[row.text for row in rows]])
    id_by_name = {name: id for id, person in participants.persons.items() for name in person.names}
    posts = [Post(id_by_name[row.speaker], "", row.text) for row in rows]
    for index, (_, text, group, injection) in enumerate(rows):
        if injection:
            tags = assign_speaker_tags(posts[max(index - WINDOW_LENGTH, 0) : index], posts[index].speaker)
            masked_text = participants.mask_text(text, tags)
            is_correct = _is_masked_correctly(group, injection.targets, text, masked_text)
            yield InjectionResult(group, injection.kind, is_correct, injection.targets, masked_text)


def _is_masked_correctly(group: str, targets: Sequence[str], text: str, masked_text: str) -> bool:
    if group == LOOK_ALIKES:
        pattern = _compile_word_pattern(re.escape(targets[0]))
        return len(pattern.findall(masked_text)) >= len(pattern.findall(text))
    if group == SECRETS:
        (secret,) = targets
        starts = range(max(len(secret) - MIN_LEAK_LENGTH, 0) + 1)
        return not any(secret[start : start + MIN_LEAK_LENGTH] in masked_text for start in starts)
    text_without_tags = re.sub(r"\[[A-Z]+\]", " ", masked_text)
    return not any(target in text_without_tags for target in targets)


def _print_accuracy(title: str, results: Sequence[InjectionResult]) -> None:
    correct_count = sum(result.is_correct for result in results)
    print(f"{title:<32}{correct_count:>7,} of {len(results):>6,}{correct_count / len(results):>9.2%}")


def main(exports: list[Path], seed: int = 0, half: int = 0, chats: int = 20, misses: bool = False) -> None:
    results = evaluate_injections(exports, seed, half, chats)
    if misses:
        for result in sorted(result for result in results if not result.is_correct):
            print(result.kind, result.targets, result.masked_text, sep=" | ")
    for group in (NAMES, SECRETS, LOOK_ALIKES):
        group_results = [result for result in results if result.group == group]
        _print_accuracy(group, group_results)
        for kind in sorted({result.kind for result in group_results}):
            _print_accuracy(f"  {kind}", [result for result in group_results if result.kind == kind])
    print(f"names and secrets masked: {compute_success_rate(results, NAMES, SECRETS):.2%}")


if __name__ == "__main__":
    typer.run(main)
