"""The manual's commands run, its links lead somewhere, and its generated page is current."""

import re
import shlex
import subprocess

import pytest

from calotype.cli import build_parser
from scripts import settings_reference
from tests.runs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "(?:sh|bash)") for line in block.replace("\\\n", " ").splitlines())
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.mark.parametrize("page", ["README.md", "docs/writing-a-recipe.md"])
def test_the_commands_of_the_readme_and_the_tutorial_run(page, cli, tmp_path, monkeypatch):
    """Training is cut to two steps. What would install packages is only rehearsed."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for program, *words in commands(ROOT / page):
        if program == "calotype":
            shortened = {"demo": ["--set", "steps=2"], "train": ["--steps", "2"]}.get(words[0], [])
            result = cli(*words, *shortened)
            assert result.code == 0, (words, result.err)
        elif program == "make":
            subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
        elif program in ("mkdir", "cp"):
            subprocess.run([program, *words], check=True)
        else:
            assert program in ("python3", "pip", "source", ".venv/bin/pip")
    for program in blocks(ROOT / page, "python"):
        exec(program, {"__name__": "__main__"})
    assert list(tmp_path.glob("runs/*/model.safetensors"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_pages_commands_parse_and_its_links_lead_somewhere(page):
    for program, *words in commands(page):
        if program == "calotype":
            build_parser(words).parse_intermixed_args(words[1:])
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert heading in {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_the_settings_reference_is_current_and_explains_every_key():
    page = settings_reference.page()
    assert settings_reference.PAGE.read_text("utf-8") == page, "Run python scripts/settings_reference.py"
    assert [line for line in page.splitlines() if line.endswith("|  |")] == []
