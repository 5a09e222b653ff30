"""The entry point: set the process up, and turn errors into exit statuses."""

import gc
import io
import os
import sys
import warnings

from hepfit.errors import HepfitError, InputError
from hepfit.threads import one_blas_thread


def main() -> None:
    one_blas_thread.hold_from_the_start()
    # Imports make many objects and no garbage.
    gc.set_threshold(200_000)
    warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_status())
    except KeyboardInterrupt:
        # Python then ends by the signal, which tells a shell to stop its loop too.
        sys.excepthook = lambda *_: print("Interrupted", file=sys.stderr)
        raise
    finally:
        gc.freeze()  # spares the collection at exit


def _status() -> int:
    import click

    from hepfit.cli.group import cli

    try:
        cli(prog_name="hepfit", standalone_mode=False)
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (HepfitError, MemoryError) as error:
        print(f"Error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:  # such as a full disk behind standard output
        print(f"Error: {error}", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or what is buffered fails again at exit
        return 2
    return 0
