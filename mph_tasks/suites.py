"""Tells which tasks belong to the standard suite."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from mph_tasks.core.corpus import STANDARD_SUITE
from mph_tasks.core.question import LOG
from mph_tasks.corpora import get_built_in_subsets
from mph_tasks.prompts.chat_prompt import TRANSCRIPT
from mph_tasks.task import GENERATIVE, LIKELIHOOD

SUITES_BY_PROTOCOL = {LIKELIHOOD: STANDARD_SUITE, GENERATIVE: f"{STANDARD_SUITE}_{GENERATIVE}"}


@cache
def _get_suite_data_hashes() -> dict[tuple[str, str], str | None]:
    """Return the data hash of each task of the suite, by its question and subset."""
    return {
        (question_name, subset.name): subset.data_hash
        for subset in get_built_in_subsets().values()
        for question_name in subset.standard_questions
    }


def get_suite_name(spec: Mapping[str, Any], data_hash: str) -> str:
    """Return the suite of the task whose `Task.spec_fields` are `spec`, or an empty string."""
    is_default_form = spec["combination"] == LOG and not spec["renamed"] and not spec["shots"]
    is_default_history = spec["protocol"] != GENERATIVE or spec["scheme"] == TRANSCRIPT
    has_suite_data = _get_suite_data_hashes().get((spec["kind"], spec["subset"])) == data_hash
    if is_default_form and is_default_history and has_suite_data:
        return SUITES_BY_PROTOCOL.get(spec["protocol"], "")
    return ""


def list_complete_suites(suite_names: Iterable[str]) -> list[str]:
    """Return the suites that have all their tasks. `suite_names` has one entry for each distinct task."""
    names = list(suite_names)
    task_count = len(_get_suite_data_hashes())
    return [suite for suite in SUITES_BY_PROTOCOL.values() if names.count(suite) == task_count]
