"""Adds our tasks to lm-eval when, and only when, a program imports `lm_eval.tasks`.

lm-eval 0.4.13 has no plugin discovery, so every Python process calls `install_finder`: through
`mph_tasks.start` from Python 3.15 (PEP 829), and through `mph_tasks.pth` on 3.14. This module must therefore
import nothing. It is installed outside the package, so that it still loads when an editable checkout has
moved.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class TaskImportFinder:
    """Wraps the loader of `lm_eval.tasks`, and leaves every other module to the other finders."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "lm_eval.tasks":
            return None
        other_finders = (finder for finder in sys.meta_path if not isinstance(finder, TaskImportFinder))
        specs = (finder.find_spec(name, path, target) for finder in other_finders)
        spec: Any = next(filter(None, specs), None)
        if spec is None:
            return None
        execute_module = spec.loader.exec_module

        def execute_and_register(module: Any) -> None:
            execute_module(module)
            try:
                from mph_tasks.harness import discovery

                discovery.install()
            except ImportError as error:  # lm-eval's own tasks must keep working
                print(f"mph-tasks did not load ({error}); reinstall or uninstall it.", file=sys.stderr)

        spec.loader.exec_module = execute_and_register
        return spec


def install_finder() -> None:
    if not any(isinstance(finder, TaskImportFinder) for finder in sys.meta_path):
        sys.meta_path.insert(0, TaskImportFinder())
