"""Self-contained HTML pages in the zoo's one style. Every value is escaped, so users' text stays text."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from zoo.wrapping import breakable_html


def render(template: Path, **values: Any) -> str:
    """Fill a template, which gets the page's frame and style with `{% extends "page.jinja" %}`."""
    environment = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["breakable"] = lambda text: Markup(breakable_html(text))
    page = environment.get_template(template.name).render(values)
    return page.encode(errors="replace").decode()  # JSON can hold half a surrogate pair, and UTF-8 cannot


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
