"""`hepfit examples`."""

from pathlib import Path

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.errors import InputError, listed
from hepfit.files import write_file


@subcommand
@click.argument("folder", default="workspaces", type=click.Path(path_type=Path))
def examples(folder: Path) -> None:
    """Copy the example models to a folder.

    FOLDER is by default `workspaces`. A file that is already there is never changed.
    """
    # A wheel holds them inside the package, and a checkout beside it.
    package = Path(hepfit.__file__).parent
    source = next(
        path for base in (package, package.parent) if (path := base / "workspaces").is_dir()
    )
    files = [path for path in sorted(source.rglob("*")) if path.is_file()]
    contents = {folder / path.relative_to(source): path.read_bytes() for path in files}
    try:
        others = [
            str(target)
            for target, content in contents.items()
            if target.exists() and target.read_bytes() != content
        ]
        if others:
            raise InputError(
                "nothing was copied, since these files are not this version's examples: "
                f"{listed(others)}. They may be edited, or from an earlier hepfit. Move them away "
                "and run this again, or name a new folder, as in `hepfit examples FOLDER`"
            )
        for target, content in contents.items():
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                write_file(target, content)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
    click.echo(
        f"The examples are in {folder}. Try: hepfit limit {folder / 'search.json'}", err=True
    )
