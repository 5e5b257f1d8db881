"""Runs the Python and the commands of every page as they stand, and follows every link."""

import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import punctum as pt
from scenes.manual import FILES, FILES_BY_PAGE, VARIABLES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a screen, a cluster or ten seconds each, and have tests of their own.
ELSEWHERE = re.compile(r"punctum gui|--scheduler|^punctum demo|^punctum study(?!.*--sweep)")


def examples(page):
    """Each block's language and code. Of a shell's lines, those that call punctum, with any output shown."""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        commands = re.findall(
            r"^(?:\$ )?(?:\.venv/bin/)?(punctum .*)\n((?:(?!\$ ).*\n)*?)(?=\$ |\S*punctum |\Z)", code, re.M
        )
        if language == "python":
            yield code, None
        elif commands := [
            (line, shown * (language == "console")) for line, shown in commands if not ELSEWHERE.search(line)
        ]:
            yield "\n".join(line for line, _ in commands), commands


def expand(line):
    return [
        name
        for word in shlex.split(line, comments=True)[1:]
        for name in ("*" in word and sorted(Path().glob(word))) or [word]
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.stem)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    variables = {"np": np, "pd": pd, "pt": pt, "ax": Figure().subplots()} | VARIABLES.get(page.stem, dict)()
    for number, (code, commands) in enumerate(examples(page)):
        (folder := tmp_path / str(number)).mkdir()
        monkeypatch.chdir(folder)
        for name, write in (FILES | FILES_BY_PAGE.get(page.stem, {})).items():
            if re.search(rf"[ \"]{re.escape(name)}(?![\w.])", code):
                write(folder / name)
        if commands is None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", category=DeprecationWarning, module="trackpy")
                exec(compile(code, page.name, "exec"), variables)
        for line, shown in commands or ():
            result = cli(*expand(line))
            assert result.status == 0, f"{line}\n{result.err}"
            assert shown.strip() in result.out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor and target.exists() else []
        anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{file}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_list_of_commands_cuts_no_description(cli):
    commands = cli("--help").out.partition("Commands:")[2]
    assert "localize" in commands
    assert "..." not in commands
