import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.chats import generate_chat, run_mph, save_csv
from support.tiny_models import run_command, save_model
from transformers import GenerationConfig

from mph_tasks.errors import MphError, import_optional
from mph_tasks.utils import files


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


def test_corrupt_cache_entry_is_recomputed_and_corrupt_file_is_named(cache, tiny_model):
    arguments = ["run", tiny_model, "--tasks", "mph_ar_synth3", "--limit", 3]
    run_mph(*arguments)
    (path,) = cache.glob("scores/*.db")
    with closing(sqlite3.connect(path)) as database, database:
        for key, value in database.execute("select key, value from results").fetchall():
            database.execute(
                "update results set value = ? where key = ?", (value[:20] + b"?" + value[21:], key)
            )
    run_mph(*arguments)
    assert len(list(cache.parent.glob("runs/*"))) == 1  # named by its content
    path.write_bytes(b"damaged" * 100)
    with pytest.raises(MphError, match=f"{path.name}.*delete that file"):
        run_mph(*arguments)


def test_tuning_locks_output_directory(cache, tiny_model):
    export = save_csv(cache.parent / "chat.csv", generate_chat(40))
    with files.lock_path(cache.parent / "out"), pytest.raises(MphError, match="Another mph command"):
        run_mph("tune", tiny_model, export, "--out", "out", "--protect", "")


@pytest.mark.parametrize(
    "arguments",
    [
        ["reply", "--tasks", "mph_rg_synth3_labelled"],
        ["probe", "--on", "synth3"],
        ["tune", "chat.csv", "--out", "out", "--protect", ""],
    ],
)
def test_missing_model_is_named(arguments, cache):
    save_csv(cache.parent / "chat.csv", generate_chat(40))
    with pytest.raises(MphError, match=r"Cannot load \./no/such"):
        run_mph(arguments[0], "./no/such", *arguments[1:])


def test_missing_extra_names_install_command():
    with pytest.raises(MphError, match=r"pip install '\.\[probe\]'"):
        import_optional("no_such_module", "probe")


def test_commands_without_model_do_not_import_torch(team_dataset, cache, request):
    tests_directory = request.config.rootpath / "tests"
    commands = [
        ["show", "mph_ar_team4", "--data", team_dataset],
        ["build", "chat.csv", "--name", "b", "--out", "b"],
        ["publish", team_dataset, "--out", "p"],
        ["report", tests_directory / "results/format-2.json"],
        ["leaderboard", "add", tests_directory / "results/format-2.json"],
        ["leaderboard", "build"],
        ["rate", "page", tests_directory / "rating/format-1/replies.json"],
        [
            "rate",
            "score",
            tests_directory / "rating/format-1/key.json",
            tests_directory / "rating/format-1/ratings.json",
        ],
    ]
    code = f"""
import sys
from mph_tasks.cli import app
for arguments in {[list(map(str, arguments)) for arguments in commands]}:
    app(arguments, standalone_mode=False)
print({{"torch", "transformers", "lm_eval"}} & sys.modules.keys())"""
    process = run_command("python", "-c", code)
    assert process.stdout.endswith("set()\n"), process.stderr


def test_unwritable_cache_is_named(cache, tiny_model):
    cache.write_text("")  # permissions would not stop root
    for arguments in (
        ["show", "mph_ar_synth3"],
        ["build", save_csv(Path("a.csv"), generate_chat(200)), "--name", "a", "--out", "a"],
    ):
        assert re.search(
            r"Cannot write to the cache .*cache.*Set MPH_CACHE", run_command("mph", *arguments).stderr
        )


def test_cached_replies_depend_on_generation_config(cache):
    def generate_replies(output_name):
        run_mph(
            "reply",
            model_directory,
            "--tasks",
            "mph_rg_synth3_labelled",
            "--limit",
            2,
            "--max-tokens",
            30,
            "--out",
            output_name,
        )
        return [reply["reply"] for reply in json.loads((cache.parent / output_name).read_text())["replies"]]

    model_directory = save_model(cache.parent / "model")
    before = generate_replies("before.json")
    GenerationConfig(eos_token_id=2, repetition_penalty=5.0).save_pretrained(model_directory)
    after = generate_replies("after.json")
    shutil.rmtree(cache / "texts")
    assert before != after == generate_replies("afresh.json")
