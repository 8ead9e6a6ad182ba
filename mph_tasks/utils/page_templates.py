"""Renders the templates in `templates/pages`, with filters that escape text for Markdown and LaTeX."""

import re
from functools import cache
from typing import Any

import jinja2

from mph_tasks.utils.resources import TEMPLATES_DIRECTORY

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|~$&!#@:\r\n]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.")
_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after `\\`, they would be its options
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''"},
    **{"−": "$-$", "–": "--", "×": r"$\times$", "✓": r"$\surd$", "“": "``", "”": "''"},
}


def _escape_markdown(text: str) -> str:
    """Use character references, so that no renderer finds a link, a formula or a cell boundary in `text`."""
    return _MARKDOWN_SYNTAX.sub(lambda match: f"&#{ord(match[0])};", text)


def _escape_latex(text: str) -> str:
    """Other non-ASCII characters are left to the document's fonts."""
    return "".join(_LATEX_ESCAPES.get(character, character) for character in " ".join(text.split()))


def create_page_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES_DIRECTORY / "pages"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(markdown=_escape_markdown, latex=_escape_latex)
    return environment


_get_environment = cache(create_page_environment)


def render_page(template_name: str, **values: Any) -> str:
    return _get_environment().get_template(template_name).render(values)
