"""A layout's styles, as they apply to the channels and samples of one model."""

from hepfit.errors import InputError, check_choice
from hepfit.model.model import Model
from hepfit.results.layout import Layout
from hepfit.studies.groups import partition


def checked_layout(model: Model) -> Layout:
    """Return the model's layout, if its names and edges suit the model."""
    layout = model.options.layout
    try:
        _check(layout, model)
    except InputError as error:
        raise InputError(f"cannot use the layout: {error}") from None
    return layout


def sample_groups(layout: Layout, model: Model) -> dict[str, list[str]]:
    """Return the rows of a table of yields, each with its samples."""
    names = (sample.name for channel in model.workspace.channels for sample in channel.samples)
    return partition("sample", list(dict.fromkeys(names)), layout.groups)


def _check(layout: Layout, model: Model) -> None:
    sizes = {channel.name: channel.bins for channel in model.workspace.channels}
    for name, channel in layout.channels.items():
        check_choice("channel", name, sizes)
        channel.check(name, sizes[name])
    rows = sample_groups(layout, model)
    for name in (*layout.samples, *layout.order):
        check_choice("sample or group", name, rows)
