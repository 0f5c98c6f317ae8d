"""The manual's pages in reading order, with their code blocks, links and headings."""

import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import yaml
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
_SITE = yaml.safe_load((ROOT / "mkdocs.yml").read_text("utf-8"))
MANUAL = [ROOT / "README.md", *(ROOT / "docs" / name for entry in _SITE["nav"] for name in entry.values())]
OTHERS = [ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]


class Block(NamedTuple):
    place: str
    language: str
    file: str | None
    """The name under which the reader is to save it."""
    text: str
    excuse: str | None
    """Why it cannot run here."""


def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def blocks(page):
    tokens = _tokens(page)
    for before, token in zip([tokens[0], *tokens], tokens, strict=False):
        if token.type == "fence":
            title, excuse = re.search(r'title="(.+)"', token.info), re.match(r"<!-- not run: (.+) -->", before.content)
            place, language = f"{page.name}:{token.map[0] + 1}", token.info.split()[0]
            yield Block(place, language, title and title[1], token.content, excuse and excuse[1])


def _anchors(page):
    """Return each heading's anchor, as a git host makes it."""
    tokens = _tokens(page)
    titles = (inline.content for token, inline in pairwise(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    inline = (child for token in _tokens(page) for child in token.children or ())
    for link in filter(None, (each.attrs.get("href") or each.attrs.get("src") for each in inline)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if "://" not in link and not (target.exists() and (not anchor or anchor in _anchors(target))):
            yield link
