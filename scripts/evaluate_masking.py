"""Scores the masker on labelled chats that were written without access to it.

python scripts/evaluate_masking.py scripts/masking_sets/NAME.txt... [--errors]

In a set, a line `# NAME<tab>NAME` starts a chat and lists its members. Every other line is a message:
`KIND<tab>SPEAKER<tab>TEXT`. In TEXT, `⟦…⟧` marks a private value and `⏎` a line break. `¦` is ignored: it
splits the invented credentials, so that secret scanners do not report them.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import typer

from mph_tasks.ingest.export import Export, create_export
from mph_tasks.ingest.normalization import normalize_text
from mph_tasks.ingest.participants import Corrections
from mph_tasks.ingest.readers.person_ids import get_person_id
from mph_tasks.ingest.readers.records import RawMessage, RawPerson
from mph_tasks.ingest.windows import assign_speaker_tags

PRIVATE_KINDS = ("secret", "name", "contact")
INNOCENT = "innocent"
WINDOW_LENGTH = 15
PRIVATE_VALUE = re.compile("⟦(.*?)⟧")
TAG_OR_TITLE = re.compile(r"\[[A-Z]+\]|\b(?:Mr|Mrs|Ms|Dr|Prof|Rev)\b")


class LabelledLine(NamedTuple):
    kind: str
    speaker: str
    annotated_text: str

    @property
    def text(self) -> str:
        return PRIVATE_VALUE.sub(r"\1", self.annotated_text)


class MaskingResult(NamedTuple):
    example: LabelledLine
    masked_text: str
    is_correct: bool


def read_chats(path: Path) -> Iterator[tuple[list[str], list[LabelledLine]]]:
    """Yield each chat's members and messages."""
    for block in re.split(r"(?m)^# ", path.read_text(encoding="utf-8").replace("¦", ""))[1:]:
        header, *lines = block.strip("\n").split("\n")
        yield header.split("\t"), [LabelledLine(*line.replace("⏎", "\n").split("\t", 2)) for line in lines]


def create_chat_export(members: Sequence[str], examples: Sequence[LabelledLine]) -> Export:
    people = [RawPerson(get_person_id(name), (name,), is_bot=False) for name in members]
    messages = [RawMessage((), get_person_id(example.speaker), example.text) for example in examples]
    return create_export(iter([*people, *messages]), Corrections(), keep_empty=True)


def evaluate_chat(members: Sequence[str], examples: Sequence[LabelledLine]) -> Iterator[MaskingResult]:
    export = create_chat_export(members, examples)
    (posts,) = export.conversations
    for index, (example, post) in enumerate(zip(examples, posts, strict=True)):
        tags = assign_speaker_tags(posts[max(index - WINDOW_LENGTH, 0) : index], post.speaker)
        masked_text = export.participants.mask_text(post.text, tags)
        yield MaskingResult(example, masked_text, is_masked_correctly(example, masked_text))


def is_masked_correctly(example: LabelledLine, masked_text: str) -> bool:
    """An innocent message must be unchanged. Of a private value, no run of letters or digits may remain."""
    if example.kind == INNOCENT:
        return masked_text == normalize_text(example.text)
    public_words = _count_words(PRIVATE_VALUE.sub(" ", example.annotated_text))
    private_words = _count_words(" ".join(PRIVATE_VALUE.findall(example.annotated_text)))
    return (_count_words(masked_text) - public_words).keys().isdisjoint(private_words)


def _count_words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]{2,}", TAG_OR_TITLE.sub(" ", normalize_text(text))))


def evaluate_set(path: Path) -> list[MaskingResult]:
    return [result for members, examples in read_chats(path) for result in evaluate_chat(members, examples)]


def count_correct(results: Sequence[MaskingResult], kinds: Sequence[str]) -> tuple[int, int]:
    """Return the number of correct results of these `kinds`, and their total."""
    outcomes = [result.is_correct for result in results if result.example.kind in kinds]
    return sum(outcomes), len(outcomes)


def main(paths: list[Path], errors: bool = False) -> None:
    groups = {
        "private lines masked": PRIVATE_KINDS,
        **{f"  {kind}": (kind,) for kind in PRIVATE_KINDS},
        "innocent lines unchanged": (INNOCENT,),
    }
    for path in paths:
        results = evaluate_set(path)
        print(path.stem)
        if errors:
            for example, masked_text, _ in sorted(result for result in results if not result.is_correct):
                print(f"{example.kind}: {example.annotated_text!r} -> {masked_text!r}")
        for title, kinds in groups.items():
            correct_count, total = count_correct(results, kinds)
            if total:  # a set may have no lines of these kinds
                print(f"{title:<26}{correct_count:>4} of {total:>3}{correct_count / total:>8.1%}")


if __name__ == "__main__":
    typer.run(main)
