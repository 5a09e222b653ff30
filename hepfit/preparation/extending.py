"""Add users' own modifiers and constraints to a workspace."""

from collections.abc import Mapping

from msgspec.structs import replace

from hepfit.errors import InputError, check_choice
from hepfit.formats.reading import Source, read
from hepfit.workspace.checks import check_model
from hepfit.workspace.editing import map_samples
from hepfit.workspace.parameters import declare
from hepfit.workspace.plugins import Constraint, ConstraintPlugin, Modifier, ModifierPlugin
from hepfit.workspace.spec import Channel, Custom, Measurement, Sample, Setting, Workspace, place


def extend(
    workspace: Source,
    *,
    modifiers: Mapping[tuple[str, str], Modifier] | None = None,
    constraints: Mapping[str, Constraint | float] | None = None,
) -> Workspace:
    """Return a workspace with modifiers and constraints of your own, for `load`.

    Their derivatives are checked against finite differences. No file can hold your code, so such
    a workspace cannot be saved or patched.

    Parameters
    ----------
    workspace
        Anything that `load` takes.
    modifiers
        Maps (channel, sample) to a `Modifier`, which multiplies that sample.
    constraints
        Maps a parameter's name to a `Constraint`, or to the width of a Gaussian. It replaces any
        that the parameter has and keeps its centre. A free parameter's centre is its start.

    Returns
    -------
    Workspace

    Raises
    ------
    InputError
        If a name is unknown, a method is missing, or a derivative is wrong.

    Examples
    --------
    >>> class Square:
    ...     parameters = {"g": (1.0, 0.0, 10.0)}
    ...     def factor(self, g): return g**2
    ...     def gradient(self, g): return [2 * g]
    ...     def hessian(self, g): return [[2.0]]
    >>> builder = hepfit.Builder(poi="g")
    >>> _ = builder.channel("SR", [90]).sample("signal", [10])
    >>> workspace = hepfit.extend(builder, modifiers={("SR", "signal"): Square()})
    >>> round(hepfit.fit(hepfit.load(workspace)).values["g"], 3)
    3.0
    """
    result = _with_modifiers(read(workspace), modifiers or {})
    check_model(result)
    measurements = [_constrained(result, item, constraints or {}) for item in result.measurements]
    return replace(result, measurements=measurements)


def _with_modifiers(
    workspace: Workspace, modifiers: Mapping[tuple[str, str], Modifier]
) -> Workspace:
    samples = {item.name: [x.name for x in item.samples] for item in workspace.channels}
    for key in modifiers:
        if not (isinstance(key, tuple) and len(key) == 2):
            raise InputError(f"a modifier's key must be (channel, sample), not {key!r}")
        check_choice("channel", key[0], samples)
        check_choice("sample", key[1], samples[key[0]])

    def modified(channel: Channel, sample: Sample) -> Sample:
        if (code := modifiers.get((channel.name, sample.name))) is None:
            return sample
        plugin, names = ModifierPlugin(code, place(channel, sample)), list(code.parameters)
        modifier = Custom(f"{plugin.name}({', '.join(names)})", plugin, names)
        return replace(sample, modifiers=[*sample.modifiers, modifier])

    return map_samples(workspace, modified)


def _constrained(
    workspace: Workspace, measurement: Measurement, constraints: Mapping[str, Constraint | float]
) -> Measurement:
    parameters = declare(workspace, measurement)
    settings = {item.name: item for item in measurement.config.parameters}
    for name, code in constraints.items():
        check_choice("parameter", name, sorted({item.name for item in parameters}))
        centres = [item.centre for item in parameters if item.name == name]
        setting = settings.get(name, Setting(name))
        if isinstance(code, int | float):
            gaussian = Setting(name, setting.inits, setting.bounds, setting.fixed, centres)
            setting = replace(gaussian, sigmas=[float(code)] * len(centres), constraint="gaussian")
        else:
            plugin = ConstraintPlugin(code, centres[0], f"parameter {name!r}")
            setting = replace(setting, plugin=plugin)
        settings[name] = setting
    config = replace(measurement.config, parameters=list(settings.values()))
    return replace(measurement, config=config)
