"""The manual's commands run, its links lead somewhere, and its generated page is current."""

import re
import shlex
import subprocess

import pytest
from font_intuitive import font_files

from calotype.cli import build_parser
from calotype.media.faces.example import write_portrait
from calotype.media.images import read_rgb, write_image
from calotype.recipes.deblur.example import shaken_photos
from calotype.recipes.depth.demo import write_example
from calotype.recipes.font.sheets.template import write_template
from scripts import settings_reference
from tests.media.samples import make_clip
from tests.recipes.font import photos
from tests.runs import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]

SKETCH = f"{ROOT}/examples/sketch/sketch/recipe.py:Sketch"
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [text for language, text in FENCE.findall(page.read_text("utf-8")) if language in languages]


def lines_of(block):
    return [line.strip() for line in block.replace("\\\n", " ").splitlines()]


def shell_commands(page):
    for block in blocks(page, "sh", "bash"):
        for line in lines_of(block):
            if words := shlex.split(line, comments=True):
                yield words


def calotype_commands(page):
    """The arguments of each calotype command in a fence, whatever language the fence names or omits."""
    for _, block in FENCE.findall(page.read_text("utf-8")):
        for line in lines_of(block):
            if line.startswith(("calotype ", "$ calotype ")):
                yield shlex.split(line.removeprefix("$ "), comments=True)[1:]


def write_the_readmes_files(folder):
    """Small ones, with few glyphs and frames."""
    write_image(folder / "shaken.png", shaken_photos()["cat"][:96, :96])
    files = write_example(folder)
    files["color"].rename(folder / "photo.png")
    write_template(list("an"), folder / "blank.pdf", None, overwrite=False)
    [page] = photos.printed(folder / "blank.pdf")
    photos.write(page, 0, "a", font_files["Intuitive"])
    page.save(folder / "sheet.jpg")
    make_clip(folder / "talk.mp4", [read_rgb(write_portrait(folder))] * 2)


@pytest.mark.parametrize("page", [pytest.param("README.md", marks=pytest.mark.shared), "docs/writing-a-recipe.md"])
def test_the_commands_of_the_readme_and_the_tutorial_run(page, cli, tmp_path, monkeypatch):
    """Training is cut to two steps, and a font to two glyphs. What would install packages is only rehearsed."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    if page == "README.md":
        write_the_readmes_files(tmp_path)
    for program, *words in shell_commands(ROOT / page):
        if program == "calotype":
            shortened = {"demo": ["--set", "steps=2"], "train": ["--steps", "2"]}.get(words[0], [])
            result = cli(*words, *shortened, *(["--text", "ab"] if words[:2] == ["predict", "font"] else []))
            assert result.code == 0, (words, result.err)
        elif program == "make":
            subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
        elif program in ("mkdir", "cp"):
            subprocess.run([program, *words], check=True)
        else:
            assert program in ("python3", "pip", "source")
    for program in blocks(ROOT / page, "python"):
        exec(program, {"__name__": "__main__"})
    assert list(tmp_path.glob("runs/*/model.safetensors"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_pages_commands_parse_and_its_links_lead_somewhere(page):
    for words in calotype_commands(page):
        if words[:2] == ["predict", "sketch"]:  # The plug-in page's example, which is not installed here.
            words[1] = SKETCH
        build_parser(words).parse_intermixed_args(words[1:])
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert heading in {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("language", ["", "sh", "text"])
def test_a_command_is_found_in_any_fence(language, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        f"```python\nimport calotype\n```\ncalotype is\n```{language}\ncalotype info \\\n run  # why\n```\n"
    )
    assert list(calotype_commands(page)) == [["info", "run"]]


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "CONTRIBUTING.md"], ids=lambda page: page.stem)
def test_users_pages_leave_out_what_only_developers_have(page):
    """The benchmark's own unit and targets, and remarks on how one run went."""
    assert re.findall(r"\byards?\b|bf16 goal|other work\b|\.\./shared", page.read_text("utf-8"), re.IGNORECASE) == []


@pytest.mark.parametrize("file", sorted((ROOT / "examples/published").iterdir()), ids=lambda file: file.stem)
def test_the_settings_of_the_published_runs_are_valid(file, cli):
    result = cli("train", file.stem.partition("-")[0], "--preset", "paper", "--config", file, "--dry-run")
    assert result.code == 0 and "kind: published" in result.out, result.err


def test_the_architecture_page_names_only_paths_that_exist():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", page)
    assert "engine/storage/checkpoints.py" in paths
    for path in paths:
        pattern = path.replace("NAME", "*").removesuffix("/")
        assert (ROOT / path).exists() or any((ROOT / "src/calotype").rglob(pattern)), path


def test_the_settings_reference_is_current_and_explains_every_key():
    page = settings_reference.page()
    assert settings_reference.PAGE.read_text("utf-8") == page, "Run python scripts/settings_reference.py"
    assert [line for line in page.splitlines() if line.endswith("|  |")] == []
