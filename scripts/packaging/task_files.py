"""Build hook: adds the templates, and a YAML file per task for installs in which no `.pth` file runs."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TaskFilesBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._staging_directory = Path(tempfile.mkdtemp())
        if version == "editable":  # it reads the checkout, and pip would not uninstall these directories
            return
        sys.path.insert(0, self.root)
        for variable in ("MPH_PLUGINS", "MPH_SCHEMES"):  # keep the builder's custom tasks out of the wheel
            os.environ.pop(variable, None)
        from mph_tasks.registry import TaskRegistry

        (self._staging_directory / "__init__.py").touch()
        for name, task in TaskRegistry().tasks.items():
            (self._staging_directory / f"{name}.yaml").write_text(task.render_yaml())
        build_data["force_include"][str(self._staging_directory)] = "mph_tasks/task_files"
        build_data["force_include"]["templates"] = "mph_tasks/templates"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._staging_directory)
