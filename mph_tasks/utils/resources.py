"""The directories of the packaged templates and of the user's cache."""

import os
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_WHEEL_TEMPLATES = _PACKAGE_DIRECTORY / "templates"
# Inside the package in a wheel, beside it in a checkout.
TEMPLATES_DIRECTORY = (
    _WHEEL_TEMPLATES if _WHEEL_TEMPLATES.is_dir() else _PACKAGE_DIRECTORY.parent / "templates"
)


def get_cache_directory() -> Path:
    import pooch

    return Path(os.environ.get("MPH_CACHE") or pooch.os_cache("mph-tasks")).expanduser()
