"""Trains the masker's two linear classifiers, and writes their weights into the package.

python scripts/train_masking.py irc/train

The examples are the chats in `masking_sets/train`, and excerpts of the given export. An excerpt is assumed
to contain no password, and its unambiguous names are labelled by the masker's rules.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import typer
from evaluate_masking import PRIVATE_VALUE, LabelledLine, create_chat_export, read_chats
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.masking import name_features, passwords
from mph_tasks.ingest.masking.hits import HitKind
from mph_tasks.ingest.masking.lexicon import Lexicon, is_given_name, list_names
from mph_tasks.ingest.masking.linear_model import BIAS, SHARED, WEIGHTS_DIRECTORY, ModelInput
from mph_tasks.ingest.masking.secret_collector import is_in_contact
from mph_tasks.ingest.normalization import normalize_text
from mph_tasks.ingest.readers.person_ids import get_person_id
from mph_tasks.ingest.readers.sources import ReaderOptions

TRAINING_SETS = Path(__file__).with_name("masking_sets") / "train"
EXCERPT_LENGTH = 40  # messages
MIN_FEATURE_COUNT = 5
MIN_WEIGHT = 0.03
POSITIVE_WEIGHT = 2  # of a password, because a leak costs more than a lost word
LEXICAL_FEATURES = (
    "word=",
    "previous=",
    "previous two=",
    "next=",
    "next two=",
    "second next=",
    "both=",
    "earlier=",
)
# This group absorbs the different class balance of renamed chats. Its weights are not written.
SYNTHETIC = "synthetic"
Chat = tuple[list[str], list[LabelledLine]]


class WeightedSample(NamedTuple):
    features: set[str]
    is_positive: bool
    weight: float


def expand_features(model_input: ModelInput) -> set[str]:
    """Return `GROUP<tab>FEATURE` for each weight that applies. The numerous lexical features get fewer."""
    groups = [SHARED, *model_input.groups]
    return {f"{group}\t{BIAS}" for group in model_input.groups} | {
        f"{group}\t{feature}"
        for feature in model_input.features
        for group in (groups[:-1] if feature.startswith(LEXICAL_FEATURES) else groups)
    }


def parse_annotations(example: LabelledLine) -> tuple[str, list[tuple[int, int]]]:
    """Return the normalized text, and the span of each private value in it."""
    annotated = normalize_text(example.annotated_text)
    matches = enumerate(PRIVATE_VALUE.finditer(annotated))
    spans = [(match.start() - 2 * index, match.end() - 2 * index - 2) for index, match in matches]
    return PRIVATE_VALUE.sub(r"\1", annotated), spans


def create_password_samples(chat: Chat, weight: float) -> Iterator[WeightedSample]:
    secret_collector = create_chat_export(*chat).participants.masker.secret_collector
    parsed = [(example.kind, *parse_annotations(example)) for example in chat[1]]
    annotations = {text: (kind, spans) for kind, text, spans in parsed}
    for text, sentence, topic in secret_collector.select_sentences([text for _, text, _ in parsed]):
        kind, spans = annotations[text]
        for candidate in sentence.find_candidates(topic):
            start, end = sentence.get_span(candidate)
            overlaps = [
                text[other_start:other_end]
                for other_start, other_end in spans
                if start < other_end and other_start < end
            ]
            is_private = bool(overlaps)
            # A part of a passphrase, or a phrase that extends beyond a password, is neither right nor wrong.
            is_exact = (
                kind == "secret" and is_private and overlaps[0].count(" ") == text[start:end].count(" ")
            )
            if not is_in_contact(text, start, end) and (is_exact or not is_private):
                yield WeightedSample(
                    expand_features(candidate.model_input),
                    is_private,
                    weight * (POSITIVE_WEIGHT if is_private else 1),
                )


def create_name_samples(
    chat: Chat, rng: random.Random, weight: float, *, is_synthetic: bool
) -> Iterator[WeightedSample]:
    members, examples = chat
    masker = create_chat_export(members, examples).participants.masker
    classifier = masker.name_classifier
    for example in examples:
        text, spans = parse_annotations(example)
        present = {get_person_id(member) for member in members if rng.random() < 0.7}
        for hit, *rest in classifier.group_hits(text, masker.find_hits(text)):
            is_private = any(start <= hit.start < end for start, end in spans)
            if (
                rest
                or (is_private and example.kind != "name")
                or classifier.apply_rules(text, hit, present) is not None
            ):
                continue
            features = expand_features(classifier.extract_features(text, hit, present))
            if is_synthetic:
                features |= {f"{SYNTHETIC}\t{BIAS}", f"{SYNTHETIC}\t{hit.kind.name}"}
            yield WeightedSample(features, is_private, weight)


def rename_chat(
    chat: Chat, rng: random.Random, word_names: Sequence[str], given_names: Sequence[str]
) -> Chat:
    """Add members with ambiguous names, and substitute_name their names for the chat's one-word names.

    Some are named after a word of the chat. Its ordinary uses then become negative examples.
    """
    members, examples = chat
    public_text = " ".join(PRIVATE_VALUE.sub(" ", example.annotated_text) for example in examples).lower()
    chat_words = sorted(
        set(re.findall("[a-z]{3,}", public_text)) - set(re.findall("[a-z]+", " ".join(members).lower()))
    )
    chat_names = sorted(set(chat_words).intersection(word_names))
    personal_names = [*rng.sample(chat_names, min(len(chat_names), 4)), *rng.sample(word_names, 2)]
    first_words = {example.annotated_text.partition(" ")[0].lower() for example in examples}
    personal_names += sorted(first_words.intersection(chat_names).difference(personal_names))
    handle, handle_part = rng.sample(chat_words, 2)
    full_names = rng.sample(given_names, 3)
    added_members = [
        *(
            f"{name} Okonkwo".title() if is_given_name(name) else f"Thaddeus {name}".title()
            for name in personal_names
        ),
        rng.choice([handle, handle.title()]),
        rng.choice(["{}_zqx", "zqx{}77", "xX_{}_Xx"]).format(handle_part),
        *(name.title() for name in full_names),
        *(f"U{number:08}" for number in range(rng.choice([0, 20]))),  # a large chat
    ]
    short_forms = [name[: rng.randint(3, 4)] for name in full_names]

    def substitute_name(match: re.Match[str]) -> str:
        if not match[1].isalpha():
            return match[0]
        name = rng.choice([*personal_names, handle, handle_part, *short_forms])
        if match[1].isupper():
            return f"⟦{name.upper()}⟧"
        return f"⟦{name.title() if match[1][0].isupper() else name}⟧"

    renamed = [
        example._replace(annotated_text=PRIVATE_VALUE.sub(substitute_name, example.annotated_text))
        if example.kind == "name"
        else example
        for example in examples
    ]
    return [*members, *added_members], renamed


def sample_excerpts(paths: Sequence[Path], count: int, rng: random.Random) -> Iterator[Chat]:
    """Yield excerpts of a real chat, with its names annotated and its speakers replaced by ids."""
    export = read_export(paths, ReaderOptions())
    masker = export.participants.masker
    posts = [post for conversation in export.conversations for post in conversation]
    for start in rng.sample(range(0, len(posts) - EXCERPT_LENGTH, EXCERPT_LENGTH), count):
        excerpt = posts[start : start + EXCERPT_LENGTH]
        present = {post.speaker for post in excerpt}
        examples = []
        for _, _, text in excerpt:
            hits = [
                hit
                for hit in masker.find_hits(text)
                if hit.kind is HitKind.NAME and not present.isdisjoint(hit.entry.owners)
            ]
            for hit in reversed(hits):
                placeholder = "Zqx" if text[hit.start].isupper() else "zqx"
                text = f"{text[: hit.start]}⟦{placeholder}⟧{text[hit.end :]}"
            examples.append(LabelledLine("name" if hits else "innocent", "U1", text))
        yield ["U1"], examples


def fit_weights(samples: Sequence[WeightedSample], regularization: float) -> dict[str, float]:
    counts = Counter(feature for sample in samples for feature in sample.features)
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform(
        {feature: 1 for feature in sample.features if counts[feature] >= MIN_FEATURE_COUNT}
        for sample in samples
    )
    model = LogisticRegression(alpha=regularization, max_iter=2000)
    model.fit(
        matrix,
        [sample.is_positive for sample in samples],
        sample_weight=[sample.weight for sample in samples],
    )
    weights = zip(vectorizer.feature_names_, model.coef_[0], strict=True)
    return {f"{SHARED}\t{BIAS}": float(model.intercept_[0])} | {
        feature: float(weight)
        for feature, weight in weights
        if abs(weight) >= MIN_WEIGHT and not feature.startswith(SYNTHETIC)
    }


def train_models(
    chats: Sequence[Chat], excerpts: Sequence[Chat], rename_count: int = 6
) -> dict[str, dict[str, float]]:
    """Return each model's weights, by its name."""
    rng = random.Random(0)
    lexicon = Lexicon()
    names = sorted(name for name in list_names() if name.isascii() and name.isalpha())
    word_names = [
        name
        for name in names
        if lexicon.is_word(name) and 3 <= lexicon.get_frequency(name) < 5.7 and len(name) > 2
    ]
    given_names = [
        name for name in names if is_given_name(name) and len(name) > 5 and lexicon.get_frequency(name) > 2
    ]
    password_samples = [sample for chat in chats for sample in create_password_samples(chat, 1)]
    password_samples += [sample for chat in excerpts for sample in create_password_samples(chat, 0.5)]
    name_samples = [
        sample for chat in chats for sample in create_name_samples(chat, rng, 1, is_synthetic=False)
    ]
    for chat in [*chats] * rename_count + [*excerpts[: len(chats)]]:
        renamed = rename_chat(chat, rng, word_names, given_names)
        name_samples += create_name_samples(renamed, rng, 1 / rename_count, is_synthetic=True)
    return {
        passwords.MODEL_NAME: fit_weights(password_samples, 3),
        name_features.MODEL_NAME: fit_weights(name_samples, 1),
    }


def main(paths: list[Path], excerpt_count: int = 1000, output_directory: Path = WEIGHTS_DIRECTORY) -> None:
    chats = [chat for path in sorted(TRAINING_SETS.glob("*.txt")) for chat in read_chats(path)]
    excerpts = list(sample_excerpts(paths, excerpt_count, random.Random(0)))
    for model_name, weights in train_models(chats, excerpts).items():
        lines = (f"{feature}\t{weight:.2f}\n" for feature, weight in weights.items())
        (output_directory / f"{model_name}.tsv").write_text("".join(lines), encoding="utf-8")
        print(f"{model_name}: {len(weights):,} weights")


if __name__ == "__main__":
    typer.run(main)
