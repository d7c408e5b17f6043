"""The manual as data: its pages, and their fenced blocks, inline code, links and headings."""

import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in (*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md")))}


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    """Fenced or indented. `info` is what follows the opening fence, and `map` has the line numbers."""
    return [token for token in tokens(page) if token.type in ("fence", "code_block")]


def commands(block):
    """The lines of a shell block, each with its words."""
    lines = block.content.replace("\\\n", "").splitlines()
    return [(line, words) for line in lines if (words := shlex.split(line, comments=True))]


def inline_code(page):
    return [part.content for token in tokens(page) for part in token.children or [] if part.type == "code_inline"]


def links(page):
    parts = [part for token in tokens(page) for part in token.children or []]
    return [target for part in parts if (target := part.attrs.get("href") or part.attrs.get("src"))]


def anchors(page):
    """As GitHub makes them from headings."""
    found = tokens(page)
    titles = [found[number + 1].content for number, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
