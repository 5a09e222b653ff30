"""Run the examples of the documentation.

Each page runs from top to bottom in a folder of its own. `sh` and `python` blocks must succeed.
`console` and `pycon` blocks must also print what they show, where `...` stands for any text.
A block is left out if the line before it is `<!-- not run: REASON -->`.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from support import EXAMPLES, ROOT

import hepfit
from hepfit.cli.group import cli

PAGES = [ROOT / "README.md", EXAMPLES / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n+)?```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# The tests already run in an installation, so only what follows the README's is repeated.
INSTALL = re.compile(r"^python3 -m venv .* pip install [^&]*&& ", re.MULTILINE)
TEST_COMMAND = "pytest -n auto"


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    return done.stdout


def run_script(code, _names):
    if (script := INSTALL.sub("", code).strip()) != TEST_COMMAND:
        shell(script)


def run_console(code, _names):
    before, *entries = re.split(r"^\$ ", code, flags=re.MULTILINE)
    assert not before, "a console block starts with a command"
    for entry in entries:
        command, want = re.split(r"(?<!\\)\n", entry, maxsplit=1)
        got = shell(INSTALL.sub("", command))
        assert doctest.OutputChecker().check_output(want, got, doctest.ELLIPSIS), (
            f"$ {command}\n{got}"
        )


def run_session(code, names):
    test, report = doctest.DocTestParser().get_doctest(code, names, "example", None, 0), []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)
    names.update(test.globs)


RUNNERS = {
    "sh": run_script,
    "bash": run_script,
    "console": run_console,
    "python": exec,
    "pycon": run_session,
}


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [
        (language, code)
        for skipped, language, code in blocks
        if not skipped and language not in ("json", "math", "text", "toml")
    ]


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_examples(page, request):
    request.addfinalizer(lambda: plt.close("all"))
    for folder in ("workspaces", "scripts"):
        shutil.copytree(ROOT / folder, folder)
    names = {}
    for language, code in examples(page):
        assert language in RUNNERS, f"give this block a known language:\n{code}"
        RUNNERS[language](code, names)


def test_ci_runs_the_readmes_test_command():
    assert f'".[dev]" && {TEST_COMMAND}\n' in (ROOT / "README.md").read_text(encoding="utf-8")
    assert f"\n{TEST_COMMAND}\n" in (ROOT / ".ci" / "run").read_text()


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text):
            path, _, anchor = link.partition("#")
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((name(page), link))
    assert broken == []


def test_the_contents_list_every_page():
    contents = ROOT / "docs" / "README.md"
    links = re.findall(r"^\| \[.+?\]\((.+?)\)", contents.read_text(encoding="utf-8"), re.MULTILINE)
    listed = {(contents.parent / link).resolve() for link in links}
    assert set(PAGES) - listed == {ROOT / "README.md", contents}


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_reference_pages_are_complete():
    pages = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    commands = {name: cli.get_command(None, name) for name in cli.list_commands(None)}
    options = [flag for item in commands.values() for p in item.params for flag in p.opts]
    # The site has a page of all the result types.
    names = [x for x in hepfit.__all__ if not hasattr(getattr(hepfit, x), "to_json")]
    words = {*commands, *names, *(flag for flag in options if flag[0] == "-")}
    assert [word for word in words - {"__version__"} if not re.search(rf"`{word}\b", pages)] == []
