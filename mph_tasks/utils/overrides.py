"""Temporary overrides, for settings that lm-eval has no argument for."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def override_attribute(owner: object, name: str, value: object) -> Iterator[None]:
    """Set the existing attribute `name` of an object or a module to `value`, and restore it afterwards."""
    original_value = getattr(owner, name)
    is_inherited = name not in vars(owner)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if is_inherited:
            delattr(owner, name)
        else:
            setattr(owner, name, original_value)


@contextmanager
def override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set those of `variables` that are unset, and unset them again afterwards."""
    added_names = variables.keys() - os.environ.keys()
    os.environ.update({name: variables[name] for name in added_names})
    try:
        yield
    finally:
        for name in added_names:
            del os.environ[name]
