import pytest
import transformers
from support.chats import read_window_rows, run_mph
from support.tiny_models import evaluate_tasks, save_model

from mph_tasks.core.rows import deserialize_conversation
from mph_tasks.corpora import dataset_directory
from mph_tasks.errors import MphError
from mph_tasks.models.backends.factory import create_backend
from mph_tasks.models.scoring import generation
from mph_tasks.prompts.tagged_prompt import render_note_prompt

FAST_OPTIONS = ["--schemes", "concise", "--max-tokens", 6]


@pytest.mark.parametrize(("template", "prefix"), [(1, "* TOPIC: "), (2, "1. ")])
def test_notes_match_transformers_pipeline(template, prefix, team_dataset, tiny_model, lm):
    def get_data_hash(task):
        return evaluate_tasks(lm, task, include_path=team_dataset, limit=1)["configs"][task]["metadata"][
            "data_hash"
        ]

    original_hash = get_data_hash("mph_ar_team4")
    output = run_mph("annotate", team_dataset, "--model", tiny_model, "--template", template, *FAST_OPTIONS)
    rows = read_window_rows(team_dataset)
    notes = dataset_directory.read_manifest(team_dataset).notes["concise"]
    assert (notes.author, notes.cut_off_count) == (tiny_model.rpartition("/")[2], 2 * len(rows))
    assert f"{2 * len(rows)} cut off" in output
    pipeline = transformers.pipeline("text-generation", tiny_model, device="cpu")
    for row in rows[:3]:
        prompt = render_note_prompt("summary", "concise", template, deserialize_conversation(row))
        context = create_backend(lm).format_context(prompt, use_chat_template=True)
        options = {
            "max_new_tokens": 6,
            "do_sample": False,
            "return_full_text": False,
            "add_special_tokens": False,
        }
        assert row["summary"] == {
            "concise": prefix + pipeline(context, **options)[0]["generated_text"].strip()
        }
    assert get_data_hash("mph_rs_team4_struct_summ_desc_concise") == original_hash
    assert not (team_dataset / "tasks" / "mph_ar_team4_struct_summ_medium.yaml").exists()


def test_interrupted_run_resumes_and_replacing_needs_force(team_dataset, tmp_path, monkeypatch):
    model = save_model(tmp_path / "model", embedding_offset=0.3)
    generate = generation.generate_completions
    outputs = []

    def generate_until_killed(*args):
        for result in generate(*args):
            if len(outputs) == 5 and not is_resumed:
                raise OSError("killed")
            outputs.append(result)
            yield result

    monkeypatch.setattr(generation, "generate_completions", generate_until_killed)
    is_resumed = False
    with pytest.raises(OSError, match="killed"):
        run_mph("annotate", team_dataset, "--model", model, *FAST_OPTIONS)
    assert not dataset_directory.read_manifest(team_dataset).notes
    is_resumed = True
    run_mph("annotate", team_dataset, "--model", model, *FAST_OPTIONS)
    assert len(outputs) == 2 * len(read_window_rows(team_dataset))
    with pytest.raises(MphError, match="--force"):
        run_mph("annotate", team_dataset, "--model", model, "--template", 2, *FAST_OPTIONS)


def test_empty_note_is_counted(team_dataset, tiny_model, monkeypatch):
    monkeypatch.setattr(
        generation,
        "generate_completions",
        lambda _, contexts, *__: ((index, [2]) for index in range(len(contexts))),
    )
    monkeypatch.setenv("MPH_CACHE", str(team_dataset.parent / "cache"))
    output = run_mph("annotate", team_dataset, "--model", tiny_model, *FAST_OPTIONS)
    assert f"{2 * len(read_window_rows(team_dataset))} empty, 0 cut off" in output
    assert read_window_rows(team_dataset)[0]["summary"] == {"concise": ""}
