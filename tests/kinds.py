"""One tiny model of each kind that goes beyond HistFactory with one signal strength."""

import numpy as np

import hepfit

KINDS = {}


def kind(function):
    """Register a function that returns a workspace."""
    KINDS[function.__name__] = function
    return function


def two_regions(builder, roles=(None, None)):
    """Add a control region and a signal region, and return the latter with its background."""
    control = builder.channel("control", [410, 290], role=roles[0])
    control.sample("top", [400, 300]).normfactor("k")
    region = builder.channel("region", [66, 58, 33], role=roles[1])
    top = region.sample("top", [60, 40, 25]).normfactor("k").normsys("scale", 1.1)
    return region, top


@kind
def several_pois():
    builder = hepfit.Builder(poi=["mu", "nu"])
    region, _ = two_regions(builder)
    region.sample("first", [2, 14, 2]).normfactor("mu")
    region.sample("second", [1, 2, 8]).normfactor("nu")
    return builder.workspace


@kind
def unfolding():
    builder = hepfit.Builder()
    spectrum = builder.spectrum("pt", [500, 300, 100], edges=[0, 50, 100, 200])
    events = np.array([[90, 9, 0], [60, 30, 1], [15, 60, 4], [1, 25, 13], [0, 3, 28]])
    channel = builder.channel("region", [129, 110, 88, 42, 29])
    channel.unfold(spectrum, events=events, mc_stat=False)
    channel.sample("top", [20, 14, 9, 5, 3]).normsys("scale", 1.1)
    return builder.regularise(spectrum, tau=3).workspace


@kind
def eft():
    builder = hepfit.Builder(poi="c").parameter("c", 0, bounds=(-3, 3))
    region, _ = two_regions(builder)
    region.eft("pairs", [5, 8, 3], linear={"c": [2, 9, 4]}, quadratic={"c": [1, 3, 3]})
    return builder.workspace


@kind
def morphing():
    builder = hepfit.Builder(poi="mass")
    peak = builder.channel("region", [250, 500, 250])
    templates = {170: [400, 500, 100], 172: [300, 500, 200], 174: [100, 500, 400]}
    peak.morph("top", "mass", templates).normsys("scale", 1.1)
    return builder.workspace


def mass_spectrum(builder):
    counts = [182, 151, 139, 134, 121, 82, 71, 66]
    channel = builder.channel("region", counts, edges=np.linspace(100, 140, 9))
    channel.density("signal", "gaussian(120, 4)", events=40).normfactor("mu")
    return channel


@kind
def density():
    builder = hepfit.Builder()
    mass_spectrum(builder).density("continuum", "exponential(slope)", 900).normfactor("k")
    return builder.workspace


@kind
def envelope():
    builder = hepfit.Builder()
    shapes = {"exponential": "exponential(slope)", "power": "power_law(power)"}
    mass_spectrum(builder).envelope("continuum", shapes, 900).normfactor("k")
    return builder.workspace


@kind
def transfer_factor():
    builder = hepfit.Builder()
    failing = [900, 700, 520, 400]
    multijet = builder.channel("control", failing).sample("multijet", failing)
    region = builder.channel("region", [50, 49, 33, 21])
    region.sample("signal", [0, 10, 4, 0]).normfactor("mu")
    builder.transfer(multijet, region, order=1, ratio=0.06)
    return builder.workspace


@kind
def third_moments():
    moments = {"covariance": [[36, 9], [9, 16]], "third_moments": [80, 30]}
    return hepfit.counting([10, 12], [50, 30], [58, 39], **moments).workspace


@kind
def roles():
    builder = hepfit.Builder()
    region, _ = two_regions(builder, ("control", "signal"))
    region.sample("signal", [2, 14, 6]).normfactor("mu")
    validation = builder.channel("validation", [130], role="validation")
    validation.sample("top", [100]).normfactor("k").normsys("extrapolation", 1.1)
    return builder.workspace


class Tilt:
    """exp(slope × x) in the bin at x."""

    parameters = {"slope": (0.0, -5.0, 5.0)}  # noqa: RUF012
    x = np.array([-1.0, 0.0, 1.0])

    def factor(self, slope):
        return np.exp(slope * self.x)

    def gradient(self, slope):
        return [self.x * self.factor(slope)]

    def hessian(self, slope):
        return [[self.x**2 * self.factor(slope)]]


@kind
def custom_modifier():
    builder = hepfit.Builder()
    region, _ = two_regions(builder)
    region.sample("signal", [2, 14, 6]).normfactor("mu")
    return hepfit.extend(builder, modifiers={("region", "top"): Tilt()}, constraints={"slope": 0.1})
