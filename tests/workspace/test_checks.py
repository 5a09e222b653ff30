"""Bad workspaces are refused on loading, with the place named."""

import math

import pytest
from support import modifier

import hepfit

SIGNAL = "/channels/1/samples/0"
SETTINGS = "/measurements/0/config/parameters"


def replace(path, value):
    return {"op": "replace", "path": path, "value": value}


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def add_modifier(*fields):
    return add(f"{SIGNAL}/modifiers/-", modifier(*fields))


IN_SIGNAL = "channel 'signal_region', sample 'signal'"
FAULTS = {
    "infinite yield": (replace(f"{SIGNAL}/data/0", math.inf), f"{IN_SIGNAL}, bin 0"),
    "text for a yield": (replace(f"{SIGNAL}/data/0", "15"), IN_SIGNAL),
    "lengths differ": (add(f"{SIGNAL}/data/-", 1), "'signal_region', sample 'background'.*length"),
    "misspelt key": (add(f"{SIGNAL}/modifers", []), f"{IN_SIGNAL}.*modifers"),
    "unknown type": (add_modifier("x", "gamma"), f"{IN_SIGNAL}, modifier 'x'"),
    "repeated modifier": (add_modifier("mu"), f"{IN_SIGNAL} has the normfactor 'mu' 2 times"),
    "name of two types": (add_modifier("extrapolation"), "'extrapolation' shares its name"),
    "negative error": (add_modifier("g", "staterror", [-1]), f"{IN_SIGNAL}, staterror 'g', bin 0"),
    "long error": (add_modifier("g", "shapesys", [1, 1]), f"{IN_SIGNAL}, shapesys 'g'.*length"),
    "repeated channel": (replace("/channels/0/name", "signal_region"), "'signal_region' 2 times"),
    "no samples": (replace("/channels/0/samples", []), "'control_region' has no samples"),
    "no channels": (replace("/channels", []), "no channels"),
    "no measurements": (replace("/measurements", []), "no measurements"),
    "no observation": (replace("/observations/0/name", "x"), "'control_region' has no observation"),
    "negative count": (replace("/observations/1/data/0", -1), "'signal_region', bin 0.*negative"),
    "long observation": (add("/observations/1/data/-", 1), "'signal_region'.*length"),
    "falling bounds": (replace(f"{SETTINGS}/0/bounds", [[2, 1]]), "parameter 'lumi'.*bounds"),
    "zero sigma": (replace(f"{SETTINGS}/0/sigmas", [0]), "parameter 'lumi'.*positive"),
    "long setting": (add(f"{SETTINGS}/-", {"name": "mu", "inits": [1, 1]}), "'mu': inits"),
    "idle setting": (add(f"{SETTINGS}/-", {"name": "mu", "sigmas": [1]}), "'mu'.*sigmas"),
}


@pytest.mark.parametrize(("operation", "message"), FAULTS.values(), ids=FAULTS)
def test_fault_is_located(spec, operation, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load(spec, patches=[[operation]])


def test_leftovers_are_ignored(spec):
    leftovers = [
        add("/observations/-", {"name": "pruned", "data": [3]}),
        add(f"{SETTINGS}/-", {"name": "pruned", "fixed": True}),
    ]
    got, want = hepfit.load(spec, patches=[leftovers]), hepfit.load(spec)
    assert hepfit.fit(got).mle_parameters == hepfit.fit(want).mle_parameters
