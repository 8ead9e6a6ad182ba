"""Creates runs with chosen answers, and reads the tables of a report by their headers."""

from pathlib import Path

import numpy as np
from generate_runs import create_task_record, generate_run

from mph_tasks.results.run_files import read_run_file
from support.built_in import merge_model_runs

FIXTURES_DIRECTORY = Path(__file__).parents[1] / "results"
# A model name with markup for spreadsheets, HTML, Markdown, LaTeX and Jinja.
MARKUP_NAME = "=1+1 | <img src=x onerror=alert(1)> *a* _b_ [c](d) $e$ {{ 7 }}"


def get_fixture_path(format_number):
    """Never edit these files: users hold others like them, which every release must open."""
    return FIXTURES_DIRECTORY / f"format-{format_number}.json"


def read_fixture(format_number):
    return read_run_file(get_fixture_path(format_number))


def replace_model_fields(run, **fields):
    return run.model_copy(update={"model": run.model.model_copy(update=fields)})


def generate_evaluation(name, tasks, skill, seed=0, size=None, **model_fields):
    return merge_model_runs(
        replace_model_fields(generate_run(name, tasks, skill, seed, size), **model_fields)
    )


def set_picks(run, task, get_picks):
    """Make `run` answer `task` with `get_picks(task, metadata)`, which are by item and name rotation."""
    metadata = run.facts[run.tasks[task.name].metadata_key]
    picks = np.array(get_picks(task, metadata)).reshape(len(metadata.ids), -1, 1)
    logprobs = np.where(np.arange(max(metadata.candidates)) == picks, -1.0, -2.0)
    run.tasks[task.name] = create_task_record(task, metadata, logprobs)


def evaluate_picks(tasks, get_picks, size=None):
    run = generate_run("model", tasks, 0, size=size)
    for task in tasks:
        set_picks(run, task, get_picks)
    return merge_model_runs(run)


def create_picks(is_correct, metadata):
    """Return the gold where `is_correct` holds, and another candidate elsewhere."""
    return np.where(is_correct, metadata.gold, np.array(metadata.gold) == 0)


def find_section(document, title):
    return next(section for section in document.sections if section.title == title)


def read_table(document, title, table_index=0):
    """Return the rows of a section's table, each as a dict by column name."""
    table = find_section(document, title).tables[table_index]
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]
