"""Schemes, the wordings of the paper's prompt: the built-in ones, and those in the directory MPH_SCHEMES."""

import os
import re
from pathlib import Path

from mph_tasks.errors import MphError
from mph_tasks.prompts.grid import SCHEMES


def get_schemes_directory() -> Path | None:
    setting = os.environ.get("MPH_SCHEMES")
    return Path(setting).expanduser() if setting else None


def list_scheme_names() -> tuple[str, ...]:
    if not (directory := get_schemes_directory()):
        return SCHEMES
    paths = sorted(directory.glob("[!.]*.jinja"))
    if not paths:
        raise MphError(f"MPH_SCHEMES is {directory}, which is not a directory with a NAME.jinja file in it.")
    for path in paths:
        if path.stem in SCHEMES or not re.fullmatch(r"[a-z0-9]+", path.stem):
            raise MphError(
                f"Rename {path}: a scheme's name has only lower-case letters and digits, "
                f"and is none of {', '.join(SCHEMES)}."
            )
    return (*SCHEMES, *(path.stem for path in paths))
