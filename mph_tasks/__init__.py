"""Does a language model follow who is talking to whom?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mph_tasks.analysis.answer_export import answers
    from mph_tasks.live.probability import addressed
    from mph_tasks.models.backends.factory import score
    from mph_tasks.registry import load

__all__ = ["addressed", "answers", "load", "score"]
__version__ = "0.1.0"

_MODULE_BY_EXPORT = {
    "addressed": "mph_tasks.live.probability",
    "answers": "mph_tasks.analysis.answer_export",
    "load": "mph_tasks.registry",
    "score": "mph_tasks.models.backends.factory",
}


def __getattr__(name: str) -> Any:
    # Imported on first use: `mph --help` and the build hook must not import datasets or torch.
    if name not in _MODULE_BY_EXPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_EXPORT[name]), name)
