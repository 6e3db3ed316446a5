"""The manual stays true: its links lead somewhere, and every option is in it."""

import re
import runpy
from pathlib import Path

import pytest
import typer

from thermotwin.cli.app import _verbs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(scope="module")
def writer():
    return runpy.run_path(str(ROOT / "docs/write_reference.py"))


def test_the_reference_is_up_to_date(writer):
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == writer["reference"](), "Run `make reference`."


def test_every_verb_and_option_is_explained(writer):
    commands = dict(writer["verbs"](typer.main.get_command(_verbs("thermotwin.cli"))))
    assert "thermotwin diagnose" in commands
    assert [name for name, command in commands.items() if not command.help] == []
    assert [(name, each.name) for name, command in commands.items() for each in command.params if not each.help] == []


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text(encoding="utf-8")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_modules_exist(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings], anchor
    for module in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert any((home / module).exists() for home in (ROOT, ROOT / "src", ROOT / "src/thermotwin")), module
