"""The manual's examples run as they are written."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import save

import spanwatch
from spanwatch.results import Result

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


@pytest.fixture
def workplace(tmp_path, monkeypatch, scenes, objects):
    save(tmp_path / "CARD" / "photo.jpg", scenes["covering"].image, (30, 120.001))
    (tmp_path / "towers.csv").write_text("name,latitude,longitude\n1,30,120\n2,30,120.002\n")
    shutil.copytree(objects, tmp_path / "DATA", ignore=shutil.ignore_patterns("??.png", "??.txt"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code.split("\n")[-2][:20])
def test_python_examples(workplace, code):
    names = {}
    exec(code, names)
    assert names.keys() & {"result", "metrics", "svm"}


def is_quick(command):
    """test_deep_recipes.py runs the deep model, if its backbone can be downloaded."""
    return "deep" not in command and any(word.startswith(("CARD", "DATA")) for word in command)


def test_command_examples(cli, workplace):
    """Review and what follows from it wait for a person; test_review.py plays that part."""
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("spanwatch ")]
    for arguments in dict.fromkeys(tuple(c) for c in commands if is_quick(c)):
        assert cli(*arguments).returncode == 0, arguments
    assert (workplace / "comparison" / "comparison.html").exists()


def test_recipe_and_result_examples(tmp_path):
    (tmp_path / "r.toml").write_text(blocks("toml")[0])
    assert spanwatch.load_recipe(tmp_path / "r.toml").svm.generations == 10
    row = json.loads(blocks("json")[0])
    assert Result.from_json(row).to_json() == row


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
