"""The manual says what the product does."""

import re
import shlex
from pathlib import Path

import click
import pytest

from curation.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks_in(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands_of(block):
    """The arguments of each line that starts `curate`."""
    starts = r"(?:curate|scripts/curate|torchrun .* -m curation)"
    lines = re.findall(rf"^{starts} (.*)", block, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def test_every_command_in_the_docs_is_accepted(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda _, path, *__: path)  # no file is here
    pages = [page for page in PAGES if page.name != "commands.md"]  # it shows usage, not calls
    blocks = [block for page in pages for block in blocks_in(page, "sh")]
    commands = [command for block in blocks for command in commands_of(block)]
    assert len(commands) > 60
    for name, *arguments in commands:
        with click.Context(main) as context:
            main.get_command(context, name).make_context(name, arguments, context)


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.md")), ids=lambda page: page.name)
def test_the_readme_leads_to_every_page(page):
    assert f"(docs/{page.name})" in (ROOT / "README.md").read_text()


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
