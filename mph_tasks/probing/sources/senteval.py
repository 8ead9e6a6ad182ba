"""Reads SentEval's probing files: tab-separated lines with a split, a label and, last, a sentence."""

import re
from pathlib import Path

from mph_tasks.ingest.normalization import normalize_text
from mph_tasks.ingest.readers.sources import SourceFile
from mph_tasks.probing.tasks import SPLIT_WEIGHTS, ProbeExample, ProbeTask


def is_senteval_file(source: SourceFile) -> bool:
    first_line = next(source.iter_lines(strict=False), "")
    return bool(re.match(r"(?:tr|va|te)\t", first_line))


def read_senteval_task(source: SourceFile) -> ProbeTask:
    examples = [_parse_line(line) for line in source.iter_lines() if line.strip()]
    return ProbeTask(Path(source.name).stem, "", examples)


def _parse_line(line: str) -> ProbeExample:
    fields = [normalize_text(field) for field in line.rstrip().split("\t")]
    if len(fields) < 3 or fields[0] not in SPLIT_WEIGHTS:
        raise ValueError("expected a split (tr, va or te), a label and a sentence, separated by tabs")
    split, label, *_, sentence = fields
    return ProbeExample(sentence, label, conversation=sentence, split=split)
