import pytest
import torch
from lm_eval.models.huggingface import HFLM
from support.chats import CSV_HEADER, generate_chat, save_csv
from support.tiny_models import save_model

from mph_tasks.core.conversation import Conversation, Turn
from mph_tasks.core.rows import serialize_row
from mph_tasks.errors import MphError
from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.models.backends.huggingface import HuggingFaceBackend
from mph_tasks.protocols import ItemRequest
from mph_tasks.tuning.data_split import split_export
from mph_tasks.tuning.dataset import TrainingDataset
from mph_tasks.tuning.decontamination import load_protected_rows, remove_overlap
from mph_tasks.tuning.objectives import list_default_objectives, load_objectives
from mph_tasks.tuning.passes import create_passes
from mph_tasks.tuning.training_set import (
    TrainingSet,
    count_examples_by_objective,
    filter_supported_objectives,
)

QUESTION_NAMES = ["ar", "next", "rs", "said", "speak", "thread", "rg"]
# One of its views has the name of a built-in view.
PLUGIN_SOURCE = """
from mph_tasks.core.question import Form, Item, Question

class FirstWord(Question):
    name = "word"
    title = "First word"
    template = "questions/rg.jinja"
    rules = {}
    rule = None
    tuning_order = 1
    views = {"labelled": Form("_labelled"), "terse": Form("_terse")}

    def items(self, conversation):
        yield Item(conversation, (conversation.responses[0].split()[0],), 0)

QUESTION = FirstWord()
"""


def create_export(directory, rows, header=CSV_HEADER):
    return read_export([save_csv(directory / "chat.csv", rows, header)], ReaderOptions())


@pytest.fixture
def export(tmp_path):
    return create_export(tmp_path, generate_chat(70))


@pytest.fixture
def irc_export(get_data_path):
    return read_export(sorted(get_data_path("irc").glob("dev/*.raw.txt"))[:1], ReaderOptions())


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    plugin_path = tmp_path / "plugin.py"
    plugin_path.write_text(PLUGIN_SOURCE)
    monkeypatch.setenv("MPH_PLUGINS", str(plugin_path))


def compute_logprob(model, request):
    (answer,) = request.continuations
    logits = model(torch.tensor([[*request.context, *answer]])).logits[0, -len(answer) - 1 : -1]
    return -torch.nn.functional.cross_entropy(logits, torch.tensor(answer), reduction="sum")


def backpropagate_reference_loss(model, targets):
    """Return the loss, computed with a plain forward pass for each request."""
    total_nll = 0
    token_count = 0
    for target in targets:
        logprobs = torch.stack([compute_logprob(model, request) for request in target.requests])
        if target.objective == "thread":
            total_nll -= len(logprobs) * logprobs.log_softmax(0)[0]
            token_count += 1
        else:
            total_nll -= logprobs[0]
            token_count += len(target.requests[0].continuations[0])
    loss = total_nll / token_count
    loss.backward()
    return loss.item()


def backpropagate_passes(model, passes):
    total_loss = 0
    for forward_pass in passes:
        with forward_pass.use_attention(model):
            loss = forward_pass.compute_loss(model, model)
        loss.backward()
        total_loss += loss.item()
    return total_loss


def pop_gradient(model):
    gradient = torch.cat([weight.grad.flatten() for weight in model.parameters()])
    model.zero_grad()
    return gradient


def list_sample_objectives(samples):
    return [list(count_examples_by_objective([sample])) for sample in samples]


def test_default_objectives():
    assert list_default_objectives() == ["speak", "ar", "thread", "rs", "rg"]


@pytest.mark.parametrize(
    ("objectives", "expected"),
    [
        (["rg", "rs"], [["rs", "labelled"], ["rs", "obscured"]]),
        (["obscured", "labelled"], [["labelled"], ["obscured"]]),
        (["obscured"], [["obscured"], ["obscured"]]),
    ],
)
def test_views_alternate(objectives, expected, export):
    assert list_sample_objectives(TrainingSet(export, objectives, 6, 0).take_samples(2)) == expected


def test_plugin_declares_order_and_views(plugin, export):
    assert list_default_objectives() == ["speak", "ar", "word", "thread", "rs", "rg"]
    view_names = [name for name, objective in load_objectives().items() if objective.view]
    assert view_names == ["labelled", "obscured", "word.labelled", "terse"]
    samples = TrainingSet(export, ["word", "obscured"], 6, 0).take_samples(2)
    assert list_sample_objectives(samples) == [["obscured", "word.labelled"], ["obscured", "terse"]]
    assert [sample.examples[-1].task.name for sample in samples] == [
        "mph_word_tuning_labelled",
        "mph_word_tuning_terse",
    ]
    assert filter_supported_objectives(["ar", "terse", "word", "rg"], samples) == ["terse", "word", "rg"]


@pytest.mark.parametrize(
    ("family", "context_window", "use_chat_template"),
    [
        ("llama", 4096, True),
        ("llama", 200, False),
        ("gpt2", 4096, False),
        ("gemma2, alternating and soft-capped", 4096, False),
    ],
)
def test_loss_and_gradient_match_reference(family, context_window, use_chat_template, export, tmp_path):
    lm = HFLM(save_model(tmp_path / "model", family, context_window=context_window), device="cpu")
    lm.model.set_attn_implementation("eager")  # the other implementations ignore soft-capping
    (sample,) = TrainingSet(export, QUESTION_NAMES, 6, 0).take_samples(1)
    dataset = TrainingDataset([sample], HuggingFaceBackend(lm), use_chat_template=use_chat_template)
    targets = dataset.create_targets(sample)
    assert dataset.shares_prefixes
    assert len({target.objective for target in targets}) == len(QUESTION_NAMES)
    expected_loss = backpropagate_reference_loss(lm.model, targets)
    expected_gradient = pop_gradient(lm.model)
    for passes in (dataset.create_passes(sample), create_passes([targets], share_prefixes=False)):
        assert backpropagate_passes(lm.model, passes) == pytest.approx(expected_loss, rel=1e-5)
        assert (pop_gradient(lm.model) - expected_gradient).norm() < 1e-4 * expected_gradient.norm()


@pytest.mark.parametrize(("max_tokens", "is_one_pass"), [(300, False), (100_000, True)])
def test_packed_stretches_match_separate_examples(max_tokens, is_one_pass, export, lm):
    samples = TrainingSet(export, ["ar", "thread", "rg"], 6, 0).take_samples(3)
    dataset = TrainingDataset(samples, HuggingFaceBackend(lm), use_chat_template=False)
    targets_by_sample = [dataset[index] for index in range(3)]
    expected_loss = sum(backpropagate_reference_loss(lm.model, targets) for targets in targets_by_sample) / 3
    expected_gradient = pop_gradient(lm.model) / 3
    dataset.max_pass_tokens = max_tokens
    passes = dataset.collate_batch(targets_by_sample)["passes"]
    assert (len(passes) == 1) == is_one_pass
    assert backpropagate_passes(lm.model, passes) == pytest.approx(expected_loss, rel=1e-5)
    assert (pop_gradient(lm.model) - expected_gradient).norm() < 1e-4 * expected_gradient.norm()


def test_bfloat16_gradient_matches_float32(export, lm):
    samples = TrainingSet(export, ["ar", "speak"], 6, 0).take_samples(1)
    passes = TrainingDataset(samples, HuggingFaceBackend(lm), use_chat_template=False).create_passes(*samples)
    expected_loss = backpropagate_passes(lm.model, passes)
    expected_gradient = pop_gradient(lm.model)
    with torch.autocast("cpu", torch.bfloat16):
        assert backpropagate_passes(lm.model, passes) == pytest.approx(expected_loss, rel=0.02)
    assert torch.cosine_similarity(pop_gradient(lm.model), expected_gradient, 0) > 0.99


def test_choice_exceeding_context_window(export, tmp_path):
    backend = HuggingFaceBackend(HFLM(save_model(tmp_path / "model", context_window=16), device="cpu"))
    samples = TrainingSet(export, ["ar"], 6, 0).take_samples(1)
    with pytest.raises(MphError, match=r"--on ar .* 16 .* --on rg "):
        TrainingDataset(samples, backend, use_chat_template=False)


def test_real_stretch_shares_prefixes(irc_export, lm):
    samples = TrainingSet(irc_export, ["ar", "speak", "rs"], 15, 0).take_samples(3)
    dataset = TrainingDataset(samples, HuggingFaceBackend(lm), use_chat_template=False)
    for sample in samples:
        stretch = sample.stretch
        responses = [example.item.candidates[0] for example in sample.examples if example.objective == "rs"]
        assert responses == [stretch.turns[index].text for index in stretch.asked]
        assert any(label.reply_to is not None for label in stretch.labels)  # annotated stretches come first
        unshared_token_count = sum(target.requests[0].length for target in dataset.create_targets(sample))
        node_count = sum(len(forward_pass.prefix_tree) for forward_pass in dataset.create_passes(sample))
        assert node_count < unshared_token_count / 10


def test_targets_match_evaluation_prompts(irc_export, lm):
    backend = HuggingFaceBackend(lm)
    (sample,) = TrainingSet(irc_export, ["ar", "speak", "thread"], 15, 0).take_samples(1)
    targets = TrainingDataset([sample], backend, use_chat_template=True).create_targets(sample)
    training_pairs = {
        (lm.tok_decode(request.context.tolist(), False), lm.tok_decode(list(request.continuations[0]), False))
        for request in (target.requests[0] for target in targets)
    }
    for task in {example.task for example in sample.examples}:
        items = [
            item for item in task.question.in_stretch(sample.stretch) if not (item.scored_texts and item.gold)
        ]
        assert items
        for item in items:
            prompt = ItemRequest(task, item, use_chat_template=True).prompt(backend.special_tokens)
            variant_index = item.gold if prompt.candidate_prefixes else 0
            answer_index = 0 if prompt.candidate_prefixes else item.gold
            context = backend.format_context(prompt.variants[variant_index], True)
            assert (context, prompt.continuations[answer_index]) in training_pairs


def test_later_epochs_draw_new_samples(export):
    def collect_responses(samples):
        return {example.item.candidates[0] for sample in samples for example in sample.examples}

    training_set = TrainingSet(export, ["rg"], 6, 0)
    first_epoch = training_set.take_samples()
    samples = training_set.repeat_samples(4 * len(first_epoch))
    assert len({sample.stretch.id for sample in samples}) == len(samples)
    assert set(count_examples_by_objective(samples)) == {"labelled", "obscured"}
    assert collect_responses(first_epoch) < collect_responses(samples)


def test_splits_are_disjoint_and_masked(tmp_path):
    # Each text begins with a marker of its channel.
    rows = [
        [message_id, time, speaker, reply_to, f"c{message_id // 60}x {speaker}", message_id // 60]
        for message_id, time, speaker, reply_to, _ in generate_chat(600)
    ]
    export = create_export(tmp_path, rows, [*CSV_HEADER, "channel"])
    splits = [TrainingSet(split, QUESTION_NAMES, 15, 0).take_samples() for split in split_export(export, 0)]
    training_markers, held_out_markers = (
        {turn.text.split()[0] for sample in samples for turn in sample.stretch.turns} for samples in splits
    )
    assert len(held_out_markers) == 2
    assert training_markers.isdisjoint(held_out_markers)
    assert "Marta" not in str(splits)


def test_protect_pattern_without_match():
    with pytest.raises(MphError, match="--protect 'nothing'"):
        load_protected_rows("nothing", None)


def test_overlap_removal_updates_reply_links(tmp_path):
    protected_text = "this text is in the benchmark, word for word"
    rows = [
        [1, "ann", "", "first"],
        [2, "bo", 1, protected_text],
        [3, "cy", 1, "third"],
        [4, "ann", 2, "fourth"],
    ]
    export = create_export(tmp_path, rows, ["id", "speaker", "reply_to", "text"])
    conversation = Conversation(
        "", (Turn("[CAM]", "[OTHER]", True, protected_text),), "[ALEX]", "[CAM]", ("x",)
    )
    assert list(remove_overlap(export, [serialize_row(conversation)]).parent_distances[0]) == [0, 1, 0]


def test_overlap_removal_ignores_tokenization(tmp_path):
    turns = (Turn("[CAM]", "[OTHER]", True, "ok"),)
    responses = ("[CAM] i do n't think that grub is installed , sorry", "no")
    protected_row = serialize_row(Conversation("", turns, "[ALEX]", "[CAM]", responses))
    rows = [
        ["ann", "ok"],
        ["bob", "Ann: I don't think that GRUB is installed, sorry!"],
        ["cy", "Something else that is long."],
        ["dee", "OK!"],
    ]
    export = create_export(tmp_path, rows, ["speaker", "text"])
    (posts,) = remove_overlap(export, [protected_row]).conversations
    assert [post.speaker for post in posts] == ["cy", "dee"]
