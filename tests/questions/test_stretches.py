"""The questions about stretches: their prompts, their sampling, and the absence of unreported shortcuts."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from support.built_in import STRETCH_SUBSETS, SUBSETS, TASKS, load_conversations, load_task_items

from mph_tasks.core import answer_columns
from mph_tasks.core.conversation import EVERYONE
from mph_tasks.core.question import YES
from mph_tasks.core.records import ItemMetadata
from mph_tasks.core.rows import deserialize_row, serialize_row
from mph_tasks.core.stretch import THREAD_START, Label
from mph_tasks.ingest import stretches
from mph_tasks.ingest.stretches import LabelledMessage, StretchConfig, StretchSpan
from mph_tasks.prompts.speaker_names import assign_names
from mph_tasks.questions import reply_thread, speaking_up

pytestmark = pytest.mark.usefixtures("release")
CHOICE_TASKS = [
    task
    for task in TASKS.values()
    if task.subset.has_stretches and task.question.is_choice and task.protocol == "likelihood"
]
SHORT_TASKS = [task for task in CHOICE_TASKS if task.subset.name != "ladder"]
REAL_SUBSETS = ["channels", "meetings", "japanese"]


def get_task_name(task):
    return task.name


def compute_tolerance(item_count):
    """Return an upper bound on three standard errors of an accuracy."""
    return 1.5 / item_count**0.5


def create_example_stretch(member=""):
    """Bo replies to Ann without naming her, and Cy addresses everyone."""
    messages = [
        LabelledMessage("ann", "my wifi keeps dropping", parent_index=THREAD_START),
        LabelledMessage("cy", "is there a meeting today?", parent_index=THREAD_START),
        LabelledMessage("di", "at noon", stated_addressee="cy", parent_index=1),
        LabelledMessage("bo", "try another channel", parent_index=0),
        LabelledMessage("bo", "six works for me", parent_index=3),
        LabelledMessage("ann", "thanks, cy should too", stated_addressee="bo", parent_index=4),
    ]
    messages = stretches.resolve_link_addressees(messages)
    return stretches.create_stretch(
        "s",
        "log",
        messages,
        StretchSpan(0, 3, 6),
        lambda text, people: text.replace("cy", people["cy"]),
        member,
    )


def test_link_labels_round_trip():
    stretch = create_example_stretch()
    assert stretch.labels == (
        Label(EVERYONE, THREAD_START, 0),
        Label(EVERYONE, THREAD_START, 1),
        Label("<@2>", 1, 1),
        Label("<@1>", 0, 0),
        Label("<@1>", 3, 0),
        Label("<@4>", 4, 0),
    )
    assert deserialize_row(serialize_row(stretch)) == stretch


def test_speak_cases_and_weights():
    items = list(speaking_up.QUESTION.create_items(create_example_stretch()))
    cases = Counter(list(speaking_up.CASE.categories)[item.stratum] for item in items)
    assert cases == {"named": 1, "unnamed": 2, "only_mentioned": 1, "for_others": 2}
    assert sum(item.weight for item in items) == pytest.approx(3, abs=1e-4)
    assert sum(item.weight for item in items if item.gold == YES) == pytest.approx(1, abs=1e-4)
    assistant_items = list(
        speaking_up.QUESTION.create_items(
            replace(create_example_stretch(member="ann"), asked=range(1, 6), quiet_weight=10)
        )
    )
    assert {item.details["member"] for item in assistant_items} == {"<@1>"}
    assert sum(item.weight for item in assistant_items) == pytest.approx(4 + 10)


def test_thread_candidates():
    item_by_id = {item.id: item for item in reply_thread.QUESTION.create_items(create_example_stretch())}
    item = item_by_id["s-004"]
    assert item.candidates == (
        "<@3>: at noon",
        "<@2>: is there a meeting today?",
        "<@1>: my wifi keeps dropping",
        "[NONE]",
    )
    assert item.gold == 2
    assert "s-005" not in item_by_id  # its parent has the same speaker


def test_spans_cover_messages_within_size_limit():
    rng = np.random.default_rng(0)
    for _ in range(50):
        texts = ["x" * length for length in rng.geometric(0.01, rng.integers(3, 300))]
        spans = list(StretchConfig().iter_spans(texts))
        asked_indices = [index for span in spans for index in range(span.asked_start, span.asked_end)]
        assert asked_indices == list(range(spans[0].asked_start, len(texts)))
        assert all(
            sum(len(text[:500]) for text in texts[span.start : span.asked_end]) <= 3000 for span in spans
        )


@pytest.mark.parametrize("task", SHORT_TASKS, ids=get_task_name)
def test_prompt_leaks_no_label_or_later_turn(task):
    stretch_by_id = {stretch.id: stretch for stretch in load_conversations(task.subset.name)}
    for item in load_task_items(task)[:60]:
        stretch = stretch_by_id[item.conversation.full_conversation.id]
        turns = item.conversation.turns
        assert turns[:-1] == stretch.turns[: len(turns) - 1]
        # No turn carries a corpus label, and an inferred addressee is not rendered.
        log_turns = turns[:-1] if task.form.has_candidate_prefixes else turns
        assert all(turn.reply_to is None for turn in turns)
        prompt = task.render_prompt(item)
        assert len(re.findall(r"^- \w+: ", prompt.user, re.M)) == sum(turn.inferred for turn in log_turns)
        assert not re.search(r"<@\d+>|\[(OTHER|ALL|NONE)\]", prompt.text + "".join(prompt.continuations))


@pytest.mark.parametrize("subset", REAL_SUBSETS)
def test_logs_of_a_stretch_share_a_prefix(subset):
    task = TASKS[f"mph_ar_{subset}"]
    longest_logs = {}
    for item in sorted(load_task_items(task)[:100], key=lambda item: -len(item.conversation.turns)):
        log = task.render_prompt(item).user
        assert longest_logs.setdefault(item.conversation.full_conversation.id, log).startswith(log)


@pytest.mark.parametrize("subset", REAL_SUBSETS)
def test_only_meetings_states_no_addressee(subset):
    assert any(not turn.inferred for stretch in load_conversations(subset) for turn in stretch.turns) == (
        subset != "meetings"
    )


def test_japanese_prompts_have_no_latin_letters():
    for task in (task for task in CHOICE_TASKS if task.subset.name == "japanese"):
        item = load_task_items(task)[0]
        blank_turns = tuple(replace(turn, text="…") for turn in item.conversation.turns)
        prompt = task.render_prompt(replace(item, conversation=replace(item.conversation, turns=blank_turns)))
        assert not re.search("[A-Za-z]", "".join(prompt.messages).replace(item.details.get("quote", "?"), ""))


@pytest.mark.parametrize("task", CHOICE_TASKS, ids=get_task_name)
def test_no_shortcut_beats_reported_rules(task):
    """The shortcuts are position, length and alphabetical order. The rules cover recency and word overlap."""
    items = load_task_items(task)
    metadata = ItemMetadata.from_items(task.question, items, task.subset)
    accuracies = {name: np.mean(is_correct) for name, is_correct in metadata.rules.items()}
    assert accuracies[metadata.rule] >= max(accuracies.values()) - 0.03

    named_items = [assign_names(item, task.form.language) for item in items[:600]]
    shortcuts = {f"index {index}": lambda texts, index=index: index % len(texts) for index in (-1, 0, 1, 2)}
    for choose in (min, max):
        shortcuts[f"{choose.__name__} length"] = lambda texts, choose=choose: texts.index(
            choose(texts, key=len)
        )
        shortcuts[f"{choose.__name__} in the alphabet"] = lambda texts, choose=choose: texts.index(
            choose(texts)
        )
    best_accuracy = max(*accuracies.values(), np.mean(metadata.chance))
    for name, shortcut in shortcuts.items():
        accuracy = np.mean([shortcut(item.candidates) == item.gold for item in named_items])
        assert accuracy < best_accuracy + compute_tolerance(len(named_items)), name


@pytest.mark.parametrize("subset", REAL_SUBSETS)
def test_responses_alone_are_at_chance(subset):
    items = load_task_items(TASKS[f"mph_rs_{subset}"])
    texts = [text for item in items for text in item.candidates]
    features = TfidfVectorizer(analyzer="char", ngram_range=(1, 3)).fit_transform(texts)
    is_true = [index == item.gold for item in items for index in (0, 1)]
    sources = [item.conversation.source for item in items for _ in (0, 1)]
    scores = cross_val_predict(
        LogisticRegression(), features, is_true, groups=sources, cv=GroupKFold(5), method="decision_function"
    )
    golds = [item.gold for item in items]
    for candidate_scores in (scores, np.array(list(map(len, texts))), np.tile([0, 1], len(items))):
        assert np.mean(candidate_scores.reshape(-1, 2).argmax(1) == golds) == pytest.approx(
            0.5, abs=compute_tolerance(len(items))
        )


@pytest.mark.parametrize("subset", REAL_SUBSETS)
def test_distractor_is_a_later_invalid_reply(subset):
    stretch_by_id = {stretch.id: stretch for stretch in load_conversations(subset)}
    for item in load_task_items(TASKS[f"mph_rs_{subset}"]):
        stretch = stretch_by_id[item.conversation.full_conversation.id]
        true_index = len(item.conversation.turns)
        false_index = [turn.text for turn in stretch.turns].index(item.candidates[1 - item.gold])
        true_label = stretch.labels[true_index]
        false_label = stretch.labels[false_index]
        assert false_index > true_index
        assert stretch.turns[false_index].speaker != item.conversation.next_speaker
        assert true_label.addressee in (None, EVERYONE) or true_label.addressee != false_label.addressee
        assert true_label.thread is None or true_label.thread != false_label.thread


@pytest.mark.parametrize("subset", REAL_SUBSETS)
def test_speak_is_balanced_and_marks_removed_names(subset):
    items = load_task_items(TASKS[f"mph_speak_{subset}"])
    assert 2 * sum(item.gold == YES for item in items) == len(items)
    assert any(item.stratum == speaking_up.NAME_REMOVED for item in items) == (subset == "japanese")


def test_channels_has_large_groups():
    task = TASKS["mph_ar_channels"]
    speaker_counts = answer_columns.compute_item_columns(
        ItemMetadata.from_items(task.question, load_task_items(task), task.subset)
    )["measure: speakers"]
    assert np.mean(speaker_counts > 6) > 0.5
    assert speaker_counts.max() > 12


@pytest.mark.parametrize("subset", STRETCH_SUBSETS)
def test_every_task_has_items(subset):
    for task in (task for task in TASKS.values() if task.subset == SUBSETS[subset]):
        assert load_task_items(task)
