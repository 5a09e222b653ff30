"""The entry point: set the process up, and turn errors into exit statuses."""

import gc
import io
import os
import sys

from hepfit.errors import HepfitError, InputError


def main() -> None:
    # The matrices are too small for threads to help, and starting them delays NumPy's import.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    from hepfit.cli.group import cli

    try:
        cli(prog_name="hepfit")
    except (HepfitError, MemoryError) as error:
        print(f"Error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # spares the collection at exit
