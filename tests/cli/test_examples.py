"""The examples that come with an installation."""

from pathlib import Path

from support import EXAMPLES, run


def test_examples_are_copied_and_an_edited_one_is_kept():
    assert run("examples", "new/folder").returncode == 0
    for path in EXAMPLES.rglob("*.*"):
        assert Path("new/folder", path.relative_to(EXAMPLES)).read_bytes() == path.read_bytes()
    assert run("examples", "new/folder").returncode == 0

    edited = Path("new/folder/search.json")
    edited.write_text("mine")
    refused = run("examples", "new/folder")
    assert (refused.returncode, edited.read_text()) == (2, "mine")
    assert "search.json. They may be edited, or from an earlier hepfit. Move" in refused.stderr
    assert "cannot write" in run("examples", edited).stderr
