"""The manual says what the product does."""

import re
import shlex
from pathlib import Path

import pytest

from curation.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def commands_in(page):
    blocks = "".join(re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text(), re.DOTALL))
    lines = re.findall(r"^(?:\$ |scripts/)?curate (.*)", blocks, re.MULTILINE)
    return [shlex.split(line.removesuffix("\\"), comments=True) for line in lines]


def test_every_command_in_the_docs_exists_with_its_options():
    blocks = [(page, line) for page in PAGES for line in commands_in(page)]
    assert len(blocks) > 30
    for page, (name, *arguments) in blocks:
        parameters = main.commands[name].params
        known = {flag for each in parameters for flag in (*each.opts, *each.secondary_opts)}
        typed = {argument for argument in arguments if argument.startswith("-")}
        assert typed <= known, (page.name, name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
