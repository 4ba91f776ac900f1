"""Every code block of the manual runs, and prints what the `text` block after it says."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import overlapstats as ovs
from overlapstats.engine.flags import GLOSSARY

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code, output in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            assert capsys.readouterr().out == output
        elif "pip install" not in code:  # .ci/run runs those
            subprocess.run(["sh", "-ec", code], check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("script", sorted((ROOT / "docs" / "examples").glob("*.py")), ids=lambda script: script.name)
def test_examples(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    # An undecided verdict gives its interval in words.
    assert re.search("95% interval|anything from .+ to .+ is still possible", capsys.readouterr().out)


def test_every_flag_and_public_name_is_documented():
    assert set(re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs" / "flags.md").read_text("utf-8"), re.MULTILINE)) == set(
        GLOSSARY
    )
    assert set(ovs.__all__) <= set(re.findall(r"(\w+)$", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE))


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(ImportError, match=re.escape('pip install ".[sklearn]"')):
        ovs.cross_predict(None, None, None, None)
