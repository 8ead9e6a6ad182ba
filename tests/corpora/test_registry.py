import json
import subprocess
import sys


def test_listing_tasks_imports_only_build_dependencies():
    """The wheel's build hook lists the tasks in an environment that lacks these libraries."""
    code = (
        "import json, sys; from mph_tasks.registry import TaskRegistry; "
        "TaskRegistry().tasks; print(json.dumps(list(sys.modules)))"
    )
    modules = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"datasets", "huggingface_hub", "pandas", "pyarrow", "pydantic", "torch"} & set(modules)
