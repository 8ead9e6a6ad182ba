"""Discovers questions, corpora and protocols in the built-in packages and in the files of MPH_PLUGINS."""

import os
import pkgutil
import re
import runpy
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from mph_tasks.errors import wrap_errors

NAME_PATTERN = re.compile(r"[a-z][a-z0-9_]*")  # for a name that becomes part of a task or metric name
Namespace = dict[str, Any]  # a module's global variables


def discover_definitions(
    variable_name: str, base_class: type, package_name: str, with_plugins: bool = True
) -> dict[str, Any]:
    """Return the validated value of `variable_name` in each module that defines it, keyed by its `name`."""
    # Sorted by name, so that renaming a module does not reorder tasks, or the keys of a dataset's manifest.
    namespaces = sorted(
        (namespace for namespace in _import_package_modules(package_name) if variable_name in namespace),
        key=lambda namespace: namespace[variable_name].name,
    )
    if with_plugins:
        namespaces += map(_load_plugin, _list_plugin_paths())
    definitions: dict[str, Any] = {}
    for namespace in namespaces:
        if variable_name in namespace:
            with wrap_errors(f"The {variable_name} in {namespace['__file__']} cannot be used"):
                _register_definition(namespace[variable_name], base_class, definitions)
    return definitions


def _register_definition(definition: Any, base_class: Any, definitions: dict[str, Any]) -> None:
    if not isinstance(definition, base_class):
        raise ValueError(f"it must be an instance of {base_class.__name__}")
    if not NAME_PATTERN.fullmatch(definition.name):
        raise ValueError(f"name={definition.name!r} must consist of lower-case letters, digits and _")
    definition.validate()
    if definitions.setdefault(definition.name, definition) is not definition:
        raise ValueError(f"name={definition.name!r} is already in use")


def _list_plugin_paths() -> list[Path]:
    entries = os.environ.get("MPH_PLUGINS", "").split(os.pathsep)
    return [Path(entry).expanduser().resolve() for entry in entries if entry]


@cache
def _import_package_modules(package_name: str) -> list[Namespace]:
    modules = pkgutil.iter_modules(import_module(package_name).__path__, f"{package_name}.")
    return [vars(import_module(module.name)) for module in modules]


@cache
def _load_plugin(path: Path) -> Namespace:
    with wrap_errors(f"Cannot load {path}, which MPH_PLUGINS names"):
        return runpy.run_path(str(path))
