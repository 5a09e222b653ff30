"""Fast binned likelihood fits and limits for particle physics."""

from types import FunctionType

import lazy_loader

# The public names are listed in __init__.pyi, and each is imported on first use.
_import, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    """Return a public name. Every public function runs with one BLAS thread."""
    from hepfit.threads import one_blas_thread

    item = _import(name)
    if isinstance(item, FunctionType):
        item = one_blas_thread(item)
        item.__module__ = __name__  # where pickle will look for it
    globals()[name] = item
    return item
