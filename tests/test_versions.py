"""A task's scores are comparable as long as its version is unchanged."""

import json
import unicodedata
from collections import defaultdict
from itertools import product
from pathlib import Path

import pytest
from support.built_in import SUBSETS, TASKS, load_subset_rows, load_task_items

from mph_tasks import corpora
from mph_tasks.core.records import ItemMetadata
from mph_tasks.corpora import subset_data
from mph_tasks.prompts import templating
from mph_tasks.prompts.grid import COMBINATIONS, SCHEMES
from mph_tasks.prompts.tagged_prompt import render_note_prompt
from mph_tasks.results import run_files
from mph_tasks.utils.hashing import compute_digest

PUBLISHED_RESULTS = Path(__file__).parents[1] / "leaderboard" / "results"
# Never edit a line: raise the version, and add a line for it. By subset, family of forms, and task version.
DIGESTS = {
    ("channels", "generative", 3): "371249e1d22e2897",
    ("channels", "generative", 2): "47d290179d1008b0",
    ("channels", "generative", 1): "31ec3e5947428c40",
    ("channels", "ar", 2): "94650b4d6c9be70f",
    ("channels", "next", 1): "cbdacd0ec3f6bdcd",
    ("channels", "rg", 1): "d8b31d97732c2318",
    ("channels", "rs", 2): "c02cff72ec8895fe",
    ("channels", "said", 1): "a3dffdc0b5423ba4",
    ("channels", "speak", 1): "ec62f5d99f71f9d9",
    ("channels", "thread", 1): "dd1b111887f45f7f",
    ("japanese", "generative", 3): "2708d0d817d1b5da",
    ("japanese", "generative", 2): "3eb6f60cd8576c48",
    ("japanese", "generative", 1): "8c02ad4defc6e5e4",
    ("japanese", "ar", 2): "24d0e02474012b34",
    ("japanese", "next", 1): "ba08a01d2fbf1a63",
    ("japanese", "rg", 1): "2b5ae8c2419bd641",
    ("japanese", "rs", 2): "42521a952573d2ab",
    ("japanese", "said", 1): "ce7c810a415e8dda",
    ("japanese", "speak", 1): "034e723592465dcb",
    ("meetings", "generative", 3): "b0ea2939b0f8c30d",
    ("meetings", "generative", 2): "4c9390ebe71e24f6",
    ("meetings", "generative", 1): "d8b3601191a473ec",
    ("meetings", "ar", 2): "43e030efd522f1c4",
    ("meetings", "next", 1): "bc62fa466d9a525e",
    ("meetings", "rg", 1): "c24cf1a961809a03",
    ("meetings", "rs", 2): "a208ae6d76328f9b",
    ("meetings", "said", 1): "86ea503188d16a6d",
    ("meetings", "speak", 1): "cfed76eaaa7c9043",
    ("meetings", "thread", 1): "4ed391ab5088bf2f",
    ("ubuntu3", "generative", 3): "135d0c4e0306a94b",
    ("ubuntu3", "generative", 2): "135d0c4e0306a94b",
    ("ubuntu3", "ar", 2): "c675861b0cd59938",
    ("ubuntu3", "grid", 1): "2ad276daf42d7da1",
    ("ubuntu3", "rg", 1): "ffb37412470fe647",
    ("ubuntu3", "rs", 2): "86a98d3df2c7da96",
    ("ubuntu4", "generative", 3): "e2e70c91dfb6a6ec",
    ("ubuntu4", "generative", 2): "e2e70c91dfb6a6ec",
    ("ubuntu4", "ar", 2): "d7bbd258bdd0969f",
    ("ubuntu4", "grid", 1): "d68e3dda330985f6",
    ("ubuntu4", "rg", 1): "6af3f0dc6bad66c8",
    ("ubuntu4", "rs", 2): "88a2e0f42f1218fa",
    ("ubuntu5", "generative", 3): "8ca3a0579dd0cb0f",
    ("ubuntu5", "generative", 2): "8ca3a0579dd0cb0f",
    ("ubuntu5", "ar", 2): "4ea76df98fa72522",
    ("ubuntu5", "grid", 1): "d0b709b86e929603",
    ("ubuntu5", "rg", 1): "457217071f768acf",
    ("ubuntu5", "rs", 2): "c2be60d209315caf",
    ("ubuntu6", "generative", 3): "c983906bf4f6d6c2",
    ("ubuntu6", "generative", 2): "c983906bf4f6d6c2",
    ("ubuntu6", "ar", 2): "e39a8a65521bbf6d",
    ("ubuntu6", "grid", 1): "cd3d7e2afe85e906",
    ("ubuntu6", "rg", 1): "85cc19de82438bed",
    ("ubuntu6", "rs", 2): "d0a2e4cfa951c168",
    ("ladder", "generative", 3): "74808cf97dd8003a",
    ("ladder", "generative", 2): "f5bea5a1b330f6fd",
    ("ladder", "generative", 1): "87636bfaa9767596",
    ("ladder", "ar", 2): "9b8db23a120cb63c",
    ("ladder", "said", 1): "c3cff5180eac4322",
    ("ladder_short", "generative", 3): "f3f2e570206886b6",
    ("ladder_short", "generative", 2): "5730cea2d5d20653",
    ("ladder_short", "generative", 1): "6080bf14c686318f",
    ("ladder_short", "ar", 2): "7d1a313b139801bd",
    ("ladder_short", "said", 1): "16348989db2ae0ee",
    ("synth3", "generative", 3): "4c6b4b6a544e2381",
    ("synth3", "generative", 2): "4c6b4b6a544e2381",
    ("synth3", "ar", 2): "ee4fb119c0708896",
    ("synth3", "grid", 2): "8a581a63af2c9db7",
    ("synth3", "rg", 2): "9e60fb68515cf545",
    ("synth3", "rs", 2): "2d7c23885e5a42dc",
    ("synth4", "generative", 3): "fd341a35417b99e8",
    ("synth4", "generative", 2): "fd341a35417b99e8",
    ("synth4", "ar", 2): "c46a39f606e865f2",
    ("synth4", "grid", 2): "e6bde3718d1fbc5c",
    ("synth4", "rg", 2): "470bb103e831d401",
    ("synth4", "rs", 2): "845ea0bff691588a",
    ("synth5", "generative", 3): "a6dc667914d5cb6e",
    ("synth5", "generative", 2): "a6dc667914d5cb6e",
    ("synth5", "ar", 2): "7b1f13de34d3d293",
    ("synth5", "grid", 2): "477d1fe4d4997fff",
    ("synth5", "rg", 2): "c1c8b73ec7032182",
    ("synth5", "rs", 2): "3e62f2a3ffa91b0c",
    ("synth6", "generative", 3): "29ad942ce96c1053",
    ("synth6", "generative", 2): "29ad942ce96c1053",
    ("synth6", "ar", 2): "c356553d0b9188ad",
    ("synth6", "grid", 2): "ee3dd9ed63c74244",
    ("synth6", "rg", 2): "773ee63bc239e706",
    ("synth6", "rs", 2): "049bc2c612993d61",
}


def get_family(task):
    if task.protocol == "generative":
        return "generative"
    return "grid" if task.form.combination in COMBINATIONS else task.question.name


def render_first_prompts(tasks):
    for task in tasks:
        sampler = subset_data.create_few_shot_sampler(task)
        for item in load_task_items(task)[: 4 if task.subset.is_scripted else 20]:
            options = {
                "rotation": task.form.rotates_names,
                "few_shot": sampler.sample_context(item.conversation),
            }
            yield [
                task.render_prompt(item, **options, is_prior=prior).serialize()
                for prior in sorted({False, task.has_prior})
            ]


@pytest.mark.parametrize("subset", SUBSETS.values(), ids=SUBSETS)
def test_prompts_and_data_match_pinned_digests(subset, request):
    if not corpora.load_corpora()[subset.corpus].is_synthetic:
        request.getfixturevalue("release")
    assert compute_digest(load_subset_rows(subset.name)) == subset.data_hash
    # A later Unicode version could make an unassigned code point a letter, and so move word boundaries.
    characters = set(json.dumps(load_subset_rows(subset.name), ensure_ascii=False))
    assert not [character for character in characters if unicodedata.category(character) == "Cn"]
    tasks = [task for task in TASKS.values() if task.subset == subset]
    by_key = defaultdict(list)
    for task in tasks:
        by_key[subset.name, get_family(task), task.version].append(task)
    digests = {
        key: compute_digest([subset.data_hash, list(render_first_prompts(group))])
        for key, group in by_key.items()
    }
    assert digests == {key: DIGESTS.get(key) for key in digests}
    choices = {task.metadata_name: task for task in tasks if task.question.is_choice}
    assert subset.facts_hashes == {
        name: ItemMetadata.from_items(task.question, load_task_items(task), subset).hash
        for name, task in choices.items()
    }


def test_prompt_hashes_match_stored_runs():
    stored = run_files.read_runs([Path(__file__).parent / "results" / "format-2.json", PUBLISHED_RESULTS])
    hashes = {name: result.prompt_hash for run in stored for name, result in run.tasks.items()}
    assert {get_family(TASKS[name]) for name in hashes} >= {"grid", "rg"}
    assert hashes == {name: TASKS[name].template_hash for name in hashes}


def test_note_prompts_match_pinned_digest():
    choices = product(("summary", "description"), SCHEMES, (1, 2))
    assert (
        compute_digest(
            [render_note_prompt(*choice, templating.EXAMPLE_CONVERSATION).serialize() for choice in choices]
        )
        == "067949ffc09aaa3d"
    )
