"""Golden values for everything that is hashed or stored. Renaming an identifier must change none of them.

Never edit an expected value: users' run files, datasets, caches and tunings depend on it.
"""

import json
from pathlib import Path

import pytest
from support.built_in import TASKS
from support.chats import CSV_HEADER, generate_chat, save_csv
from typer.main import get_command

from mph_tasks.cli import app
from mph_tasks.core.conversation import Conversation, Turn
from mph_tasks.core.reply import Reply
from mph_tasks.core.rows import deserialize_row, serialize_row
from mph_tasks.core.stretch import Label, ScriptedQuestion, Stretch
from mph_tasks.corpora import dataset_directory
from mph_tasks.ingest import export as exports
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.ingest.windows import WindowConfig
from mph_tasks.models.training_fingerprints import TrainingFingerprints
from mph_tasks.questions import speaking_up
from mph_tasks.rating import file_formats
from mph_tasks.results import run_files
from mph_tasks.results.schema import Run
from mph_tasks.tuning import data_split
from mph_tasks.tuning.config import TrainingConfig
from mph_tasks.tuning.serialization import serialize_post, serialize_stretch
from mph_tasks.utils.hashing import compute_digest
from mph_tasks.utils.schema import StoredModel

TESTS_DIRECTORY = Path(__file__).parent
TURNS = (Turn("<@1>", "<@2>", False, "it's on"), Turn("<@2>", "<@1>", True, "café?", 0))
STRETCH = Stretch(
    "s-1",
    "log",
    TURNS,
    (Label(), Label("<@1>", 0, 3, True)),
    range(1, 2),
    "<@2>",
    (ScriptedQuestion("said", "lamp", "<@1>"),),
    0.5,
)
PROMPT_HASHES = {
    "mph_ar_synth3": "6f80d351e8abc1f1",
    "mph_rs_synth3": "4880b48bc5f80b6a",
    "mph_thread_channels": "b75334026da22cff",
    "mph_speak_japanese": "5c9c82451d5e98ee",
    "mph_ar_synth3_conv_struct_medium": "feede61f56365ee7",
    "mph_rg_synth3_labelled": "8dab2e7f1c46367e",
    "mph_rs_synth3_generative": "34eb0dd25faeacf8",
    "mph_speak_channels_generative_name": "1df4525fe4bd782d",
}
# Add new options here, and remove none.
OPTIONS = {
    "annotate": "batch-size chat force max-tokens model model-args no-chat schemes template",
    "build": "assistant balance bot check column day-first encoding force hide human keep month-first name "
    "no-balance no-overlap out overlap seed stretches window",
    "compare": "data force max-drop out",
    "leaderboard add": "dir",
    "leaderboard build": "dir force",
    "probe": "batch-size chat column data encoding force limit mlp model-args no-chat on out runs seed tasks",
    "publish": "credit force licence license notes-only out public repo",
    "rate page": "force out single",
    "rate score": "force out",
    "reply": "batch-size chat data force limit max-tokens model-args no-chat out tasks",
    "report": "data force interruptions out price tables",
    "run": "api-key-env backend base-url batch-size chat data dry-run gen-kwargs limit max-cost model-args "
    "no-chat num-fewshot out price prompt repeats system-instruction tasks use-cache",
    "show": "data json prompt",
    "tune": "batch-size bot chat column data day-first encoding hide human keep learning-rate lora "
    "low-memory model-args month-first no-chat no-low-memory on out protect rank save-every seed steps "
    "window",
    "view": "data force out",
}


def make_stretch(seed):
    people = [f"<@{number}>" for number in range(1, 8)]
    turns, labels = [], []
    for index in range(40):
        speaker, addressee = (
            people[int(compute_digest([seed, index, role]), 16) % 7] for role in ("from", "to")
        )
        turns.append(Turn(speaker, addressee, index % 3 == 0, f"text {index}"))
        labels.append(Label(addressee))
    return Stretch(f"stretch-{seed}", "source", tuple(turns), tuple(labels), range(10, 40))


def list_options(command, path=()):
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from list_options(subcommand, (*path, name))
    names = [name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)]
    if options := sorted(name.removeprefix("--") for name in names if name.startswith("--")):
        yield " ".join(path), " ".join(options)


def list_subclasses(base_class):
    for subclass in base_class.__subclasses__():
        yield subclass
        yield from list_subclasses(subclass)


def test_speak_items_and_their_order():
    """A compensated sum of the weights gives another order for these stretches."""
    items = [item for seed in range(20) for item in speaking_up.QUESTION.create_items(make_stretch(seed))]
    assert compute_digest([(item.id, item.gold, item.weight) for item in items]) == "76daa84aded78681"


def test_prompt_hashes():
    assert {name: TASKS[name].template_hash for name in PROMPT_HASHES} == PROMPT_HASHES


def test_stretch_row():
    row = serialize_row(STRETCH)
    assert row["posed"] == [{"question": "said", "about": "lamp", "answer": "<@1>"}]
    assert compute_digest(row) == "bf756c49ca23cd1f"
    assert serialize_row(deserialize_row(row)) == row


def test_conversation_row():
    conversation = Conversation("c-1", TURNS, "<@1>", "<@2>", ("yes", "no"), 1, "log")
    assert compute_digest(serialize_row(conversation)) == "ac0f4f6cf352565e"
    assert deserialize_row(serialize_row(conversation)) == conversation


def test_notes_only_row_has_no_text():
    row = {"id": "c-1", "turns": [{"speaker": "[ALEX]", "addressee": "[OTHER]", "inferred": True}]}
    assert deserialize_row(row | {"addressee": "[BENNY]"}).turns == (Turn("[ALEX]", "[OTHER]", True, ""),)


def test_every_stored_field_declares_its_key():
    models = list(list_subclasses(StoredModel))
    assert {file_formats.RatingFile, dataset_directory.Manifest, Run} <= set(models)
    assert not [
        f"{model.__name__}.{name}"
        for model in models
        for name, field in model.model_fields.items()
        if not field.alias
    ]


def test_run_file_hashes():
    (run,) = run_files.read_runs([TESTS_DIRECTORY / "results" / "format-4.json"])
    assert run.model.identity == "eefe201f43889afd"
    assert compute_digest([facts.hash for facts in run.facts.values()]) == "372673f167224045"


def test_manifest_bytes():
    directory = TESTS_DIRECTORY / "corpora" / "format-2"
    manifest = dataset_directory.read_manifest(directory)
    assert manifest.model_dump_json(indent=2) + "\n" == (directory / "mph.json").read_text()
    assert WindowConfig(8, 1).serialize() == {"window": 8, "seed": 1, "overlap": False, "balance": True}


@pytest.mark.parametrize(
    ("model", "file_name"),
    [
        (file_formats.ReplyFile, "replies.json"),
        (file_formats.RatingKey, "key.json"),
        (file_formats.RatingFile, "ratings.json"),
    ],
)
def test_rating_files_round_trip(model, file_name, tmp_path):
    path = TESTS_DIRECTORY / "rating" / "format-1" / file_name
    model.read_file(path).write_file(tmp_path / file_name)
    assert json.loads((tmp_path / file_name).read_text()) == json.loads(path.read_text())


def test_tuning_inputs():
    assert (
        serialize_post(exports.Post("a", "", "it's\n"))
        == """Post(speaker='a', addressee='', text="it's\\n")"""
    )
    assert compute_digest(serialize_stretch(STRETCH)) == "dea7da7a0afbfeea"
    assert compute_digest(serialize_stretch(make_stretch(0))) == "760a00339fc2ccfc"
    assert json.dumps(TrainingConfig(["ar"], 8, 100, 2, 0.001, None, 3).serialize()) == (
        '{"on": ["ar"], "lora": 8, "steps": 100, "batch_size": 2, "learning_rate": 0.001, "chat": null, '
        '"seed": 3}'
    )


def test_held_out_split(tmp_path):
    rows = [[*row, f"{index // 10:02}"] for index, row in enumerate(generate_chat(400))]
    export = exports.read_export(
        [save_csv(tmp_path / "chat.csv", rows, [*CSV_HEADER, "channel"])], ReaderOptions()
    )
    _, held_out = data_split.split_export(export, seed=0)
    assert [export.conversations.index(posts) for posts in held_out.conversations] == [1, 10]


def test_training_fingerprints(tmp_path):
    fingerprints = TrainingFingerprints()
    fingerprints.add_texts(
        ["<@1> the printer on the third floor is jammed again", "ok", "プリンターが動きません"]
    )
    fingerprints.save(tmp_path)
    assert compute_digest((tmp_path / "mph-seen.npy").read_bytes()[128:].hex()) == "c8960d93a5b18cc0"


def test_cached_reply():
    entry = ("Anna", "cut_off", 120, 3, 0.25, True, 512)
    reply = Reply(
        text="Anna",
        finish_reason="cut_off",
        tokens_in=120,
        tokens_out=3,
        seconds=0.25,
        joined=True,
        max_new_tokens=512,
    )
    assert Reply.deserialize(entry) == reply
    assert reply.serialize() == entry
    assert Reply.deserialize((*entry, "seed=1")) == reply._replace(parameters=("seed=1",))


def test_command_line_options():
    assert dict(list_options(get_command(app))) == OPTIONS
