"""The wheel, and the ways in which lm-eval finds our tasks."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from lm_eval.tasks import TaskManager
from support.built_in import TASKS, load_task_items
from support.tiny_models import evaluate_tasks, list_logprobs, run_command

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    """Built in isolation, as by `pip install .`, so the build hook has only its declared dependencies."""
    directory = tmp_path_factory.mktemp("wheel")
    process = run_command("python", "-m", "build", "--outdir", directory, ROOT)
    assert process.returncode == 0, process.stderr
    with zipfile.ZipFile(next(directory.glob("*.whl"))) as wheel:
        wheel.extractall(directory / "target")
    return directory / "target"


def test_wheel_includes_templates(unpacked_wheel):
    code = (
        "from mph_tasks import cli; from mph_tasks.utils import resources; "
        "print(resources.TEMPLATES_DIRECTORY); cli.main()"
    )
    output = run_command("python", "-c", code, "show", "mph_ar_synth3", cwd=unpacked_wheel).stdout
    assert output.startswith(str(unpacked_wheel / "mph_tasks" / "templates"))
    assert load_task_items(TASKS["mph_ar_synth3"])[0].id in output


def test_wheel_top_level_files(unpacked_wheel):
    names = {path.name for path in unpacked_wheel.iterdir() if path.suffix != ".dist-info"} - {"__pycache__"}
    assert names == {"mph_tasks", "mph_tasks.pth", "mph_tasks.start", "_mph_tasks_hook.py"}


def test_scripts_do_not_shadow_packaging_library():
    """`scripts` leads `sys.path` in every script. An `__init__.py` in `scripts/packaging` would shadow it."""
    process = run_command("python", "-c", "import packaging.version", cwd=ROOT / "scripts")
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("startup_file", ["mph_tasks.pth", "mph_tasks.start"])
def test_startup_file_installs_hook(startup_file, unpacked_wheel, tmp_path):
    if startup_file.endswith(".start") and sys.version_info < (3, 15):
        pytest.skip("needs PEP 829")
    for name in (startup_file, "_mph_tasks_hook.py"):
        shutil.copy(unpacked_wheel / name, tmp_path)
    code = (
        f"import site, sys; site.addsitedir({str(tmp_path)!r}); "
        "print([finder.__module__ for finder in sys.meta_path].count('_mph_tasks_hook'))"
    )
    process = run_command("python", "-S", "-c", code)
    assert (process.stdout, process.stderr) == ("1\n", "")


def test_wheel_task_files_load_by_include_path(unpacked_wheel, lm):
    directory = unpacked_wheel / "mph_tasks" / "task_files"
    index = TaskManager(include_defaults=False, include_path=directory).task_index
    assert {index[task.name].yaml_path.parent for task in TASKS.values()} == {directory}
    assert len(index["mph_paper"].tags) == 132
    assert list_logprobs(evaluate_tasks(lm, include_path=directory)) == list_logprobs(evaluate_tasks(lm))


def test_startup_imports_only_hook(tmp_path):
    code = "import sys; print([name for name in sys.modules if 'mph' in name or name == 'torch'])"
    assert run_command("python", "-c", code, cwd=tmp_path).stdout == "['_mph_tasks_hook']\n"


@pytest.mark.parametrize("trigger", ["import lm_eval.tasks", "import mph_tasks.harness.task"])
def test_lm_is_patched_before_lm_eval_creates_model(trigger):
    code = f"""
from lm_eval.api.model import LM
from mph_tasks.harness import request

print(hasattr(LM, "mph_choose"), "__new__" in vars(LM))
{trigger}
print(hasattr(LM, "mph_choose"), "__new__" in vars(LM))
"""
    process = run_command("python", "-c", code)
    assert process.stdout == "False False\nTrue True\n", process.stderr


def test_lm_eval_imports_after_checkout_moves(tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}}
    # This process's own sys.path may hold ROOT merely because pytest was started there.
    search_path = run_command("python", "-c", "import sys; print(*sys.path, sep='\\n')", **options).stdout
    if str(ROOT) not in search_path.splitlines():
        pytest.skip("needs an editable install")
    code = f"import sys; sys.path.remove({str(ROOT)!r}); import lm_eval.tasks; print('imported')"
    process = run_command("python", "-c", code, **options)
    assert process.stdout == "imported\n"
    assert "mph-tasks" in process.stderr
