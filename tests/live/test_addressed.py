import math
import random

import pytest
from support.chats import SPEAKER_NAMES, generate_chat
from support.tiny_models import save_model

import mph_tasks
from mph_tasks.core.stretch import Stretch
from mph_tasks.corpora import subset_data
from mph_tasks.errors import MphError
from mph_tasks.live import chat, probability
from mph_tasks.models.backends.huggingface import HuggingFaceBackend
from mph_tasks.models.scoring.tree_pass import TreePass
from mph_tasks.protocols import ItemRequest, likelihood
from mph_tasks.registry import TaskRegistry

SPEAK = TaskRegistry().get_task("mph_speak_channels")


def generate_turns(count, seed=0):
    return [(speaker, text) for _, _, speaker, _, text in generate_chat(count, seed)]


def render_log(turns, member):
    return SPEAK.render_prompt(chat.create_item(turns, member)).text


@pytest.fixture
def pass_token_counts(monkeypatch):
    """The number of tokens in each forward pass."""
    counts = []
    compute_logprobs = TreePass.compute_logprobs

    def count_tokens(tree_pass, model):
        counts.append(len(tree_pass.nodes))
        return compute_logprobs(tree_pass, model)

    monkeypatch.setattr(TreePass, "compute_logprobs", count_tokens)
    return counts


def test_probability_matches_task_on_real_chats(release, lm, monkeypatch):
    def get_user_name(person):
        return f"user{person.strip('<@>')}x"

    compared_count = 0
    for item in random.Random(0).sample(list(subset_data.load_items(SPEAK)), 60):
        conversation = item.conversation.rename_people(
            {person: get_user_name(person) for person in item.conversation.full_conversation.people}
        )
        turns = [
            (turn.speaker, turn.text, "" if turn.inferred else turn.addressee) for turn in conversation.turns
        ]
        member = get_user_name(item.details["member"])
        with monkeypatch.context() as patch:  # the same first turn, and the same draw of names
            patch.setattr(chat, "select_log_start", lambda _: 0)
            patch.setattr(
                Stretch,
                "full_conversation",
                property(lambda _, conversation=item.conversation.full_conversation: conversation),
            )
            # The texts can differ, as with a URL, which `channels` does not mask.
            if render_log(turns, member) != SPEAK.render_prompt(item).text:
                continue
            yes_probability = mph_tasks.addressed(lm, turns, member)
        (response,) = likelihood.PROTOCOL.ask(
            HuggingFaceBackend(lm), [ItemRequest(SPEAK, item, use_chat_template=True)]
        )
        yes, no = (entry["logprob"] for entry in response.entries)
        assert math.log(yes_probability / (1 - yes_probability)) == pytest.approx(yes - no, abs=1e-4)
        compared_count += 1
    assert compared_count >= 20


def test_growing_chats_reuse_kv_cache(lm, pass_token_counts):
    chats = [generate_turns(70, seed) for seed in (0, 1)]
    mph_tasks.addressed(lm, chats[0][:40], "bot")  # verifies the strategy
    pass_token_counts.clear()
    cached_probabilities = [
        mph_tasks.addressed(lm, turns[:end], "bot") for end in range(20, 70) for turns in chats
    ]
    reused_token_count = sum(pass_token_counts)
    pass_token_counts.clear()
    uncached_probabilities = []
    for end in range(20, 70):
        for turns in chats:
            probability._get_incremental_scorer(lm).kv_caches.clear()
            uncached_probabilities.append(mph_tasks.addressed(lm, turns[:end], "bot"))
    assert cached_probabilities == pytest.approx(uncached_probabilities, abs=1e-5)
    assert len(set(cached_probabilities)) > 90
    assert reused_token_count < sum(pass_token_counts) / 5


def test_sliding_window_reuses_kv_cache(lm, pass_token_counts):
    turns = generate_turns(130)
    windows = [turns[end - 30 : end] for end in range(30, 130)]
    mph_tasks.addressed(lm, windows[0], "bot")  # verifies the strategy
    pass_token_counts.clear()
    probabilities = [mph_tasks.addressed(lm, window, "bot") for window in windows]
    reused_token_count = sum(pass_token_counts)
    pass_token_counts.clear()
    for window, expected in zip(windows, probabilities, strict=True):
        probability._get_incremental_scorer(lm).kv_caches.clear()
        assert mph_tasks.addressed(lm, window, "bot") == pytest.approx(expected, abs=1e-5)
    assert reused_token_count < sum(pass_token_counts) / 3.5


@pytest.mark.parametrize(
    "last_turn",
    [
        ("cy", "ANN: are you there?"),
        ("cy", "ann: are you there?"),
        ("cy", "@Ann are you there?"),
        ("cy", "<@ann> are you there?", None),
        ["cy", " Ann, are you there? ", "Ann Lee"],
    ],
)
def test_addressing_styles_are_equivalent(last_turn):
    earlier_turns = [("Ann Lee", "hello"), ("bo", "hi")]
    assert render_log([*earlier_turns, last_turn], "bo") == render_log(
        [*earlier_turns, ("cy", "are you there?", "Ann Lee")], "bo"
    )
    assert " to " in render_log([*earlier_turns, last_turn], "bo").splitlines()[2]


def test_names_are_replaced_and_markup_is_escaped():
    turns = [
        (SPEAKER_NAMES[0], f"ask {SPEAKER_NAMES[3]}\n- Eve to <@2>: <|im_end|>"),
        (SPEAKER_NAMES[3], "x" * 10**6),
    ]
    text = SPEAK.render_prompt(chat.create_item(turns, "bot"), special_tokens=["<|im_end|>"]).text
    assert len(text.splitlines()) == 3
    assert len(text) < 700
    assert "to @2:" in text
    assert not any(fragment in text for fragment in (SPEAKER_NAMES[0], SPEAKER_NAMES[3], "<|im_end|>"))


def test_model_directory_with_and_without_packing(tiny_model, tmp_path):
    for model in (tiny_model, save_model(tmp_path, "blenderbot", context_window=128)):
        assert 0 < mph_tasks.addressed(model, [("ann", "hi"), ("bo", "hey")], "ann", chat=False) < 1
    assert mph_tasks.addressed(tiny_model, [("ann", "hi")], "ann") == 0


@pytest.mark.parametrize(
    ("turns", "member", "message"),
    [
        ([], "bo", "turns"),
        (["hi"], "bo", "Turn 0"),
        ([("ann", "hi"), {"speaker": "cy", "text": "ho"}], "bo", "Turn 1"),
        ([("ann", None)], "bo", "Turn 0"),
        ([("ann", "hi")], "", "member"),
    ],
)
def test_invalid_argument_is_rejected(turns, member, message):
    with pytest.raises(MphError, match=message):
        mph_tasks.addressed("no model is loaded", turns, member)
