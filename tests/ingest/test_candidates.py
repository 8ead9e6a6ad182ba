"""Only its content distinguishes the true reply from the distractor."""

import random
import re
from itertools import chain

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from support.chats import CSV_HEADER, WORDS, read_posts, save_csv

from mph_tasks.core.tags import SPEAKER_TAGS, TAG_PATTERN
from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.ingest.windows import WindowConfig, WindowSampler, assign_speaker_tags

GIVEN_NAMES = ["Alice", "Bogdan", "Carla", "Deepak", "Erin", "Farid", "Greta", "Hiro", "Ilse", "Jorge"]
QUOTED_TEXT = "the cache is full again, so nothing builds"
WINDOW_LENGTH = 12


def generate_rows(row_count):
    """The group changes every 100 rows. A text may name a third member, thank its addressee, or quote."""
    rng = random.Random(0)
    rows = []
    speakers = []
    texts = []
    for index in range(row_count):
        if index % 100 == 0:
            group = rng.sample(GIVEN_NAMES, rng.randint(4, 6))
        speaker = rng.choice(group)
        parent_index = max(index - rng.randint(1, 6), 0)
        addressee = speakers[parent_index] if index else ""
        text = " ".join(rng.choices(WORDS, k=rng.randint(3, 20)))
        third_party = rng.choice([name for name in group if name not in (speaker, addressee)])
        text += rng.choice(["", f" ask {third_party}", f" ask {third_party}", f" thanks {addressee}"])
        if index and rng.random() < 0.3:
            rows.append([index, speaker, "", f"> {texts[parent_index]}\n{text}"])
        else:
            rows.append([index, speaker, parent_index, text])
        speakers.append(speaker)
        texts.append(text)
    return rows


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    header = [name for name in CSV_HEADER if name != "time"]
    path = save_csv(tmp_path_factory.mktemp("chat") / "a.csv", generate_rows(40_000), header)
    return WindowSampler(read_export([path], ReaderOptions()), WindowConfig(WINDOW_LENGTH, balance=False))


@pytest.fixture(scope="module")
def items(sampler):
    return [
        item
        for speaker_count in sampler.selected_windows
        for item in sampler.iter_conversations("x", speaker_count)
    ]


def compute_classifier_accuracy(pairs):
    """The classifier sees the words, tags, punctuation and length of each true reply and its distractor."""
    vectorizer = CountVectorizer(
        token_pattern=r"\[\w+\]|\w+|\S", lowercase=False, ngram_range=(1, 2), min_df=5
    )
    vectorizer.fit(text for pair in pairs for text in pair)
    reply_counts, distractor_counts = (
        vectorizer.transform(texts).toarray() for texts in zip(*pairs, strict=True)
    )
    length_signs = np.sign([[len(reply) - len(distractor)] for reply, distractor in pairs])
    labels = np.resize([1, -1], len(pairs))  # every second pair is swapped
    features = np.hstack([reply_counts - distractor_counts, length_signs]) * labels[:, None]
    return cross_val_score(LogisticRegression(alpha=10), features, labels, cv=3).mean()


def test_candidate_classifier_scores_at_chance(items):
    pairs = [(item.responses[item.response], item.responses[1 - item.response]) for item in items]
    assert len(pairs) > 2000
    assert compute_classifier_accuracy(pairs) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("bias", ["names", "length"])
def test_classifier_detects_biased_distractors(bias, sampler):
    """With "names", only a distractor's speaker and addressee are retagged. With "length", it is longer."""
    posts = sorted((post for post in sampler.posts if post.addressee), key=lambda post: len(post.text))
    rank_by_post = {post: rank for rank, post in enumerate(posts)}
    rng = random.Random(0)
    pairs = []
    for index in chain.from_iterable(sampler.selected_windows.values()):
        reply = sampler.posts[index]
        tags = assign_speaker_tags(sampler.posts[index - WINDOW_LENGTH : index], reply.speaker)
        rank_offset = rng.choice([-2, 2]) if bias == "names" else 200
        distractor = posts[(rank_by_post[reply] + rank_offset) % len(posts)]
        distractor_tags = tags | {
            distractor.speaker: SPEAKER_TAGS[0],
            distractor.addressee: tags[reply.addressee],
        }
        pair = (
            sampler.participants.mask_text(reply.text, tags),
            sampler.participants.mask_text(distractor.text, distractor_tags),
        )
        pairs.append(pair if bias == "names" else tuple(TAG_PATTERN.sub("", text) for text in pair))
    assert compute_classifier_accuracy(pairs) > 0.6


def test_candidates_have_identical_mentions(items):
    all_mentions = set()
    for item in items:
        first_mentions, second_mentions = (re.findall(r"\w+ \[\w+\]", text) for text in item.responses)
        assert first_mentions == second_mentions
        assert f"ask {item.addressee}" not in first_mentions
        assert "ask [ALEX]" not in first_mentions
        all_mentions.update(first_mentions)
    assert {"ask [CAM]", "ask [OTHER]", "thanks [BENNY]"} <= all_mentions


def test_no_candidate_quotes_its_window(items):
    for item in items:
        long_texts = [turn.text for turn in item.turns if len(turn.text.split()) > 5]
        assert not any(
            ">" in response or text in response for response in item.responses for text in long_texts
        )


@pytest.mark.parametrize(
    "reply",
    [
        f"> {QUOTED_TEXT}\nclear it",
        "&gt; cache is full again\n\nclear it",
        "> the cache is full again,\n> so nothing builds\nclear it",
        "> the cache is full […] builds\nclear it",
        f">> is it up?\n> {QUOTED_TEXT}\nclear it",
        f"clear it\n> {QUOTED_TEXT}",
        f"On Monday, Ilse wrote:\n> {QUOTED_TEXT}\nclear it",
        f"[quote=Ilse]{QUOTED_TEXT}[/quote] clear it",
        f"“{QUOTED_TEXT}” <- clear it",
    ],
)
def test_quotation_becomes_reply_link(reply, tmp_path):
    rows = [["wen", "is it up?"], ["ilse", QUOTED_TEXT], ["wen", "hm"], ["oskar", reply]]
    export = read_export([save_csv(tmp_path / "a.csv", rows, ["speaker", "text"])], ReaderOptions())
    assert export.conversations[0][-1] == ("oskar", "ilse", "clear it")
    assert export.parent_distances[0][-1] == 2


def test_external_quotation_is_retained(tmp_path):
    rows = [["ilse", "> npm install left-pad\nfails"], ["oskar", "> npm install left-pad\nworks"]]
    posts = read_posts(save_csv(tmp_path / "a.csv", rows, ["speaker", "text"]))
    assert posts[1] == ("oskar", "", "> npm install left-pad works")


def test_unmarked_repetition_excludes_window(tmp_path):
    def select_windows(reply):
        rows = [["a", "ilse", "", QUOTED_TEXT], ["a", "wen", "ilse", "hm"], ["a", "oskar", "wen", "oh"]]
        rows += [["a", "wen", "ilse", reply], ["b", "wen", "ilse", "lunch?"]]
        export = read_export(
            [save_csv(tmp_path / "a.csv", rows, ["channel", "speaker", "to", "text"])], ReaderOptions()
        )
        return WindowSampler(export, WindowConfig(3, balance=False)).selected_windows[3]

    assert select_windows("clear it")
    assert not select_windows(f"{QUOTED_TEXT} -- clear it")
