"""Migrates an older run file to the current format. No other module knows the older formats.

Formats 1 and 2 had three questions, and a subset's name was its corpus's name and a number of speakers.
Format 2 added `replies`, which held response generation separately from `tasks`.

Up to format 3, the default task was one of the paper's grid, addressee recognition always had its two decoys,
and lift was relative to weaker rules.

Format 5 only added optional fields: a model's `address` and `settings`, and `followed_up` in `usage`.
So did format 6: a model's `prompt` and `prompt_digest`, and `repeat_picks` in `scores`.
"""

from collections.abc import Container
from typing import Any

from mph_tasks.results.schema import get_metadata_key

type JsonObject = dict[str, Any]

# The question's fields in `facts`, as of format 3.
FORMAT_3_QUESTIONS: dict[str, JsonObject] = {
    "ar": {"title": "Addressee recognition", "rule": "last partner", "picks_people": True},
    "rs": {"title": "Response selection", "rule": "longer candidate", "picks_people": False},
    "rg": {"title": "Response generation", "rule": None, "picks_people": False},
}
FORMAT_4_RULES = {"ar": "last stated partner", "rs": "TF-IDF overlap"}


def migrate_run(content: JsonObject) -> JsonObject:
    if content["format"] in (1, 2):
        content = _migrate_to_format_3(content)
    if content["format"] == 3:
        content = _migrate_to_format_4(content)
    return content | {"format": 6} if content["format"] in (4, 5) else content


def _migrate_to_format_4(run: JsonObject) -> JsonObject:
    facts = dict(_migrate_facts_to_format_4(key, metadata) for key, metadata in run["facts"].items())
    tasks = dict(migrate_task_to_format_4(name, task, run["tasks"]) for name, task in run["tasks"].items())
    return run | {"format": 4, "tasks": tasks, "facts": facts}


def _migrate_facts_to_format_4(key: str, metadata: JsonObject) -> tuple[str, JsonObject]:
    for question_name, rule in FORMAT_4_RULES.items():
        if (
            key.startswith(f"{question_name}_")
            and FORMAT_3_QUESTIONS[question_name].items() <= metadata.items()
        ):
            metadata = metadata | {"rule": rule}
            if question_name == "ar":
                return f"ar_decoys{key.removeprefix('ar')}", _add_decoys(metadata)
    return key, metadata


def _add_decoys(metadata: JsonObject) -> JsonObject:
    counts = metadata["candidates"]
    return metadata | {
        "decoys": [[0, count - 1] for count in counts],
        "chance": [1 / count for count in counts],
    }


def migrate_task_to_format_4(
    name: str, task: JsonObject, reserved_names: Container[str]
) -> tuple[str, JsonObject]:
    """Return the task's new name, unless that is in `reserved_names`, and its new fields.

    This also migrates lm-eval's output of the same releases, which may lack `corpus`.
    """
    task = _add_corpus(task)
    if task["kind"] not in FORMAT_4_RULES:
        return name, task
    old_lift = f"lift over the {FORMAT_3_QUESTIONS[task['kind']]['rule']}"
    totals = {old_lift if metric == "lift" else metric: total for metric, total in task["totals"].items()}
    default_name = f"mph_{task['kind']}_{task['subset']}"
    grid_name = f"{default_name}_{task['combination']}_{task['scheme']}"
    new_name = name.replace(default_name, grid_name)
    if name.startswith(grid_name) or new_name in reserved_names:
        new_name = name
    return new_name, task | {"decoys": task["kind"] == "ar", "totals": totals}


def _migrate_to_format_3(run: JsonObject) -> JsonObject:
    tasks = {name: _add_corpus(task) for name, task in run["tasks"].items()}
    facts = {
        f"{question_name}_{key}": _create_choice_facts(subset_facts, question_name)
        for key, subset_facts in run["facts"].items()
        for question_name in ("ar", "rs")
    }
    reply_items: dict[str, dict[str, JsonObject]] = {}  # by key and id: two views may differ in their items
    for name, task in run.get("replies", {}).items():
        tasks[name] = _add_corpus(task)
        if scores := task["scores"]:
            key = get_metadata_key("rg", task["subset"], task["data_hash"])
            items = [dict(zip(scores, row, strict=True)) for row in zip(*scores.values(), strict=True)]
            reply_items.setdefault(key, {}).update({item["ids"]: item for item in items})
            columns = {column: [[value] for value in scores[column]] for column in ("logprobs", "tokens")}
            tasks[name]["scores"] = {"ids": scores["ids"], **columns}
    for key, items_by_id in reply_items.items():
        facts[key] = _create_reply_facts([items_by_id[item_id] for item_id in sorted(items_by_id)])
    other_fields = {key: value for key, value in run.items() if key != "replies"}
    return other_fields | {"format": 3, "tasks": tasks, "facts": facts}


def _add_corpus(task: JsonObject) -> JsonObject:
    return {"corpus": task["subset"][:-1]} | task


def _create_choice_facts(subset_facts: JsonObject, question_name: str) -> JsonObject:
    item_count = len(subset_facts["ids"])
    candidate_count = possible_count = 2
    if question_name == "ar":
        candidate_count = subset_facts["speakers"] + 1
        possible_count = subset_facts["speakers"] - 1
    return FORMAT_3_QUESTIONS[question_name] | {
        "ids": subset_facts["ids"],
        "candidates": [candidate_count] * item_count,
        "gold": subset_facts["gold"][question_name],
        "chance": [1 / possible_count] * item_count,
        "measures": subset_facts["measures"],
        "rules": subset_facts["baselines"][question_name],
    }


def _create_reply_facts(items: list[JsonObject]) -> JsonObject:
    return FORMAT_3_QUESTIONS["rg"] | {
        "ids": [item["ids"] for item in items],
        "candidates": [1] * len(items),
        "gold": [0] * len(items),
        "chance": [1] * len(items),
        "sizes": [item["sizes"] for item in items],
        "measures": {name: [item[name] for item in items] for name in ("degree", "avg_out_weight")},
        "rules": {},
    }
