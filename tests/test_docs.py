import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import cv2
import library_reference
import msgspec
import pytest

from vj.cli.main import main
from vj.formats.annotations import read_labels
from vj.formats.config_yaml import load_config
from vj.model.config import Config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_library_examples_run(run, problem, astronaut):
    for name in ("signs", "backgrounds", "test"):
        shutil.copytree(problem / name, name)
    cv2.imwrite("photo.jpg", astronaut)
    exec("\n".join(blocks("library.md", "python") + blocks("opencv.md", "python")), names := {})
    assert len(names["found"]) == len(names["boxes"]) == 1 and names["result"].curve.average_precision > 0.9


def test_the_tutorial_lays_out_its_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "scripts", "scripts")
    programs = {
        "python": lambda *words: subprocess.run([sys.executable, *words], check=True),
        "cd": monkeypatch.chdir,
        "mv": os.rename,
    }
    for program, *words in map(shlex.split, blocks("tutorial.md", "sh")[0].split("&&")):
        programs[program](*words)
    for folder in ("train", "test"):
        pictures = read_labels(tmp_path / "first" / folder).pictures
        assert len({item.label for picture in pictures for item in picture.annotations}) == 3


def test_every_setting_is_documented(tmp_path):
    sections = [field.type for field in msgspec.inspect.type_info(Config).fields if field.name != "stated_defaults"]
    words = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "configs.md").read_text()))
    assert {field.name for section in sections for field in section.fields} <= words
    (tmp_path / "c.yaml").write_text(blocks("configs.md", "yaml")[0])
    assert load_config(tmp_path / "c.yaml").presets.fast.step == 3


@pytest.mark.parametrize("name", ["prep", "train", "detect", "eval", "audit"])
def test_every_flag_is_documented(name):
    text = "".join((ROOT / "docs" / page).read_text() for page in ("commands.md", "evaluating.md"))
    assert [
        flag.opts[0] for flag in main.commands[name].params if flag.opts[0][0] == "-" and flag.opts[0] not in text
    ] == []


def test_the_reference_is_up_to_date():
    assert library_reference.PAGE.read_text(encoding="utf-8") == library_reference.page(), "run `make reference`"


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_install_without_opencv_names_every_other_dependency():
    [names] = re.findall(r"^pip install --no-deps \.\npip install (.*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert shlex.split(names) == [name for name in required if not name.startswith("opencv")]
