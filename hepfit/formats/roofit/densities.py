"""The density classes of RooFit, Combine and ATLAS, as records of HS3.

A class for which HS3 has no type becomes a generic distribution.
"""

import math
from collections.abc import Callable
from functools import partial

from hepfit.formats.hs3.densities import LOWER, UPPER
from hepfit.formats.hs3.functions import term
from hepfit.formats.roofit.datasets import read_template
from hepfit.formats.roofit.inputs import Inputs, Record
from hepfit.formats.roofit.workspace import members

Z_MASS, Z_WIDTH = 91.2, 2.5  # as Combine's shapes for H → μμ have them
HALF_WIDTH = math.sqrt(2 * math.log(2))  # of a Gaussian at half its height, in units of σ
NEARLY_ZERO = 1e-7  # where RooNovosibirsk changes its formula
_LOWER, _UPPER = term(LOWER), term(UPPER)


def _plain(kind: str, **keys: str) -> Callable[[Inputs], Record]:
    return lambda inputs: inputs.record(kind, **keys)


def _generic(expression: str) -> Record:
    return {"type": "generic_dist", "expression": expression}


def _formula(text: str) -> Callable[[Inputs], Record]:
    """Read a class that is a formula, in which each of its proxies stands in braces."""
    return lambda inputs: _generic(inputs.filled(text))


def _poisson(inputs: Inputs) -> Record:
    integer = not inputs.node.get("_noRounding", False)
    return {**inputs.record("poisson_dist", x="x", mean="mean"), "integer": integer}


def _exponential(inputs: Inputs) -> Record:
    falls = inputs.node.get("_negateCoefficient")
    return inputs.record("exponential_dist" if falls else "rising_exponential_dist", x="x", c="c")


def _histogram(inputs: Inputs) -> Record:
    binned = read_template(inputs.node, inputs.where)
    axes = [{"name": name, "edges": edges} for name, edges in binned.axes.items()]
    inputs.used += members(inputs.node["_pdfObsList"])
    return {"type": "histogram_dist", "data": {"axes": axes, "contents": binned.values.tolist()}}


def _polynomial(inputs: Inputs) -> Record:
    coefficients = inputs.coefficients()
    if inputs.node["_lowestOrder"]:
        coefficients[0] = 1.0
    return {**inputs.record("polynomial_dist", x="_x"), "coefficients": coefficients}


def _on_whole_range(kind: str, inputs: Inputs) -> Record:
    if inputs.node.get("_refRangeName"):
        raise inputs.refusal("which is not read with a reference range")
    return inputs.record(kind, x="_x", coefficients="_coefList")


def _fast_bernstein(inputs: Inputs) -> Record:
    record = _on_whole_range("bernstein_poly_dist", inputs)
    return {**record, "coefficients": [1.0, *record["coefficients"]]}


def _crystal_ball(inputs: Inputs) -> Record:
    if inputs["alphaR_"] is not None:
        sides = {"alpha_L": "alphaL_", "n_L": "nL_", "alpha_R": "alphaR_", "n_R": "nR_"}
        widths = {"sigma_L": "sigmaL_", "sigma_R": "sigmaR_"}
        return inputs.record("crystalball_doublesided_dist", m="x_", m0="x0_", **widths, **sides)
    keys = {"m": "x_", "m0": "x0_", "sigma": "sigmaL_", "alpha": "alphaL_", "n": "nL_"}
    return inputs.record("crystalball_dist", **keys)


def _two_tails(inputs: Inputs) -> Record:
    if inputs.node.get("xp") and inputs["xp"] is not None:
        raise inputs.refusal("which is not read with two observables")
    sides = {"alpha_L": "alpha1", "n_L": "n1", "alpha_R": "alpha2", "n_R": "n2"}
    widths = {"sigma_L": "width", "sigma_R": "width"}
    return inputs.record("crystalball_doublesided_dist", m="x", m0="mean", **widths, **sides)


def _two_sided(inputs: Inputs) -> Record:
    sides = {"alpha_L": "alphaLo", "n_L": "nLo", "alpha_R": "alphaHi", "n_R": "nHi"}
    widths = {"sigma_L": "sigma", "sigma_R": "sigma"}
    return inputs.record("crystalball_doublesided_dist", m="m", m0="m0", **widths, **sides)


def _johnson(inputs: Inputs) -> Record:
    z, threshold = "(({_mass}-{_mu})/{_lambda})", term(inputs.node["_massThreshold"])
    curve = f"exp(-({{_gamma}}+{{_delta}}*asinh({z}))^2/2)/sqrt(1+{z}^2)"
    return _generic(inputs.filled(f"{{_mass}}<{threshold}?0:{curve}"))


def _novosibirsk(inputs: Inputs) -> Record:
    x, peak, width, tail = inputs.terms("x", "peak", "width", "tail")
    base, spread = f"(1-({x}-{peak})*{tail}/{width})", f"(asinh({tail}*{HALF_WIDTH})/{HALF_WIDTH})"
    skewed = f"{base}<{NEARLY_ZERO}?0:exp(-(log({base})/{spread})^2/2)"
    return _generic(f"abs({tail})<{NEARLY_ZERO}?gaus({x},{peak},{width}):{skewed}")


def _bukin(inputs: Inputs) -> Record:
    x, peak, sigma, xi, left, right = inputs.terms("x", "Xp", "sigp", "xi", "rho1", "rho2")
    z, root = f"(({x}-{peak})/({sigma}*{HALF_WIDTH}))", f"sqrt(1+{xi}^2)"
    is_even, ln2 = f"abs({xi})<=exp(-6)", math.log(2)
    slope = f"{2 * ln2}*({is_even}?1:{xi}/asinh({xi}))*{root}"
    lower, upper = f"({xi}/{root}-1)", f"({xi}/{root}+1)"
    below = f"{left}*({z}/{lower}-1)^2-{ln2}+{slope}*({z}-{lower})/({root}-{xi})^2"
    above = f"{right}*({z}/{upper}-1)^2-{ln2}-{slope}*({z}-{upper})/({root}+{xi})^2"
    core = f"{is_even}?{z}:log(1+2*{xi}*{root}*{z})/log(1+2*{xi}*({xi}-{root}))"
    return _generic(f"exp({z}<{lower}?{below}:{z}<{upper}?-{ln2}*({core})^2:{above})")


def _multivariate(inputs: Inputs) -> Record:
    record = inputs.record("multivariate_normal_dist", x="_x", mean="_mu")
    return {**record, "covariances": inputs.node["_cov"].tolist()}


def _lognormal(inputs: Inputs) -> Record:
    if inputs.node.get("_useStandardParametrization"):
        return inputs.record("lognormal_dist", x="x", mu="m0", sigma="k")
    return inputs.record("median_lognormal_dist", x="x", median="m0", factor="k")


def _sum(inputs: Inputs) -> Record:
    if inputs.node.get("_refCoefRangeName"):
        raise inputs.refusal("whose fractions belong to another range, which is not read")
    record = inputs.record("mixture_dist", summands="_pdfList", coefficients="_coefList")
    return {**record, "extended": False if inputs.node.get("_recursive") else None}


def _extended(inputs: Inputs) -> Record:
    if inputs.node["_rangeName"]:
        raise inputs.refusal("whose yield belongs to another range, which is not read")
    return inputs.record("rate_extended_dist", distribution="_pdf", rate="_n")


def _power(inputs: Inputs) -> Record:
    """For a few versions, ROOT gave this name to its sum of powers."""
    if inputs.node.get("_expList"):
        return _POWER_SUM(inputs)
    return _generic("^".join(inputs.terms("x", "c")))


def _modified_z(inputs: Inputs) -> Record:
    if members(inputs.node["bernCoef"]):
        raise inputs.refusal("which is not read with a Bernstein polynomial")
    (x, a), b, power = inputs.terms("x", "a"), inputs.term("b", 0.0), inputs.term("c", 2.0)
    mass, width = inputs.term("m", Z_MASS), inputs.term("w", Z_WIDTH)
    return _generic(f"exp({a}*{x}+{b}*{x}^2)/(({x}^2-{mass}^2)^{power}+({width}*{mass})^{power})")


def _unit_exponential(x: str, slope: str) -> str:
    """Write one of area 1."""
    length = f"({_UPPER}-{_LOWER})"
    return f"exp({slope}*({x}-{_LOWER}))/({length}*exprel({slope}*{length}))"


def _unit_power(x: str, power: str, origin: str) -> str:
    """Write a power law of area 1, which is an exponential in ln x."""
    lower = f"({_LOWER}-{origin})"
    length = f"log(({_UPPER}-{origin})/{lower})"
    return f"(({x}-{origin})/{lower})^{power}/({lower}*{length}*exprel(({power}+1)*{length}))"


def _origin(inputs: Inputs) -> str:
    return inputs.term("m", Z_MASS) if inputs.node["offset"] else term(0.0)


def _two_exponentials(inputs: Inputs) -> Record:
    x, first, second, f = inputs.terms("x", "a1", "a2", "f")
    return _generic(f"{f}*{_unit_exponential(x, first)}+(1-{f})*{_unit_exponential(x, second)}")


def _one_power(inputs: Inputs) -> Record:
    x, power = inputs.terms("x", "a1")
    return _generic(f"({x}-{_origin(inputs)})^{power}")


def _two_powers(inputs: Inputs) -> Record:
    x, first, second, f = inputs.terms("x", "a1", "a2", "f")
    one, two = _unit_power(x, first, _origin(inputs)), _unit_power(x, second, term(0.0))
    return _generic(f"{f}*{one}+(1-{f})*{two}")


_GAUSSIAN = _plain("gaussian_dist", x="x", mean="mean", sigma="sigma")
_POWER_SUM = _plain("power_sum_dist", x="_x", coefficients="_coefList", exponents="_expList")

# By the name of the class, without the arguments of a template.
DENSITIES: dict[str, Callable[[Inputs], Record]] = {
    "RooAddPdf": _sum,
    "RooArgusBG": _plain("ARGUS_dist", mass="m", resonance="m0", slope="c", power="p"),
    "RooBernstein": partial(_on_whole_range, "bernstein_poly_dist"),
    "RooBifurGauss": _plain(
        "bifurkated_gaussian_dist", x="x", mean="mean", sigmaL="sigmaL", sigmaR="sigmaR"
    ),
    "RooBreitWigner": _formula("breitwigner({x},{mean},{width})"),
    "RooBukinPdf": _bukin,
    "RooCBShape": _plain("crystalball_dist", m="m", m0="m0", sigma="sigma", alpha="alpha", n="n"),
    "RooChebychev": partial(_on_whole_range, "chebychev_dist"),
    "RooCrystalBall": _crystal_ball,
    "RooDstD0BG": _formula(
        "{dm}<={dm0}?0:max((1-exp(({dm0}-{dm})/{C}))*({dm}/{dm0})^{A}+{B}*({dm}/{dm0}-1),0.0)"
    ),
    "RooEffProd": _plain("efficiency_product_pdf_dist", pdf="_pdf", eff="_eff"),
    "RooExponential": _exponential,
    "RooExtendPdf": _extended,
    "RooGamma": _plain("gamma_dist", x="x", gamma="gamma", beta="beta", mu="mu"),
    "RooGaussian": _GAUSSIAN,
    "RooGenericPdf": lambda inputs: _generic(inputs.expression()),
    "RooHistPdf": _histogram,
    "RooJohnson": _johnson,
    "RooLognormal": _lognormal,
    "RooMultiVarGaussian": _multivariate,
    "RooNovosibirsk": _novosibirsk,
    "RooPoisson": _poisson,
    "RooPolynomial": _polynomial,
    "RooPower": _power,
    "RooPowerSum": _POWER_SUM,
    "RooProdPdf": _plain("product_dist", factors="_pdfList"),
    "RooRealSumPdf": _plain("weighted_sum_dist", samples="_funcList", coefficients="_coefList"),
    "RooUniform": _plain("uniform_dist", x="x"),
    "RooVoigtian": _plain("voigtian_dist", x="x", mean="mean", width="width", sigma="sigma"),
    # Combine's
    "GaussExp": _formula(
        "({x}-{p0})/{p1}<{p2}?gaus({x},{p0},{p1}):exp({p2}^2/2-{p2}*({x}-{p0})/{p1})"
    ),
    "RooErfExpPdf": _formula("exp({c}*{x})*erfc(({offset}-{x})/max({width},0.01))"),
    "RooExpNPdf": _formula("exp({c}*{x}+{n}/{x})"),
    "RooExpTailPdf": _formula("exp(-{x}/({s}+{a}*{x}))"),
    "RooFermi": _formula("1/(exp(({cutOff}-{x})/{beta})+1)"),
    "RooBernsteinFast": _fast_bernstein,
    "RooDoubleCB": _two_tails,
    "RooDoubleCBFast": _two_tails,
    "RooExpPdf": _plain("rising_exponential_dist", x="x", c="a1"),
    "RooModZPdf": _modified_z,
    "RooPowerLawPdf": _one_power,
    "RooSumTwoExpPdf": _two_exponentials,
    "RooSumTwoPowerLawPdf": _two_powers,
    "SimpleGaussianConstraint": _GAUSSIAN,
    "SimplePoissonConstraint": _poisson,
    # ATLAS's
    "HggTwoSidedCBPdf": _two_sided,
    "RooTwoSidedCBShape": _two_sided,
}
