"""The function classes of RooFit and Combine, as records of HS3."""

from collections.abc import Callable

import numpy as np

from hepfit.arrays import Floats
from hepfit.formats.hs3.functions import smooth_step, term
from hepfit.formats.hs3.schema import Value
from hepfit.formats.roofit import splines
from hepfit.formats.roofit.datasets import read_binned
from hepfit.formats.roofit.inputs import Inputs, Knots, Record
from hepfit.formats.roofit.workspace import members

MOST_KNOTS = 1000  # of a spline, whose formula must stay within the length of one
# A card may have thousands of splines of a held mass. A longer one than this becomes a number.
FEW_KNOTS = 16


def _generic(expression: str) -> Record:
    return {"type": "generic_function", "expression": expression}


def _product(inputs: Inputs) -> Record:
    if members(inputs.node["_compCSet"]):
        raise inputs.refusal("which is not read with a category among its factors")
    return inputs.record("product", factors="_compRSet")


def _polynomial(inputs: Inputs) -> Record:
    return {**inputs.record("polynomial", x="_x"), "coefficients": inputs.coefficients()}


def _linear(inputs: Inputs) -> Record:
    x, slope, offset = inputs.terms("_var", "_slope", "_offset")
    return _generic(f"{slope}*{x}+{offset}")


def _recursive_fraction(inputs: Inputs) -> Record:
    """The first of its list is the fraction, and the others are those taken before it."""
    first, *others = map(term, inputs["_list"])
    return _generic("*".join([first, *(f"(1-{other})" for other in others)]))


def _asymmetric_power(inputs: Inputs) -> Record:
    """Combine's asymmetric lnN, in which a smooth step in 2θ leads from 1/κ₋ to κ₊."""
    theta, *kappas = inputs.terms("theta_", "kappaLow_", "kappaHigh_")
    low, high = (f"log({kappa})" for kappa in kappas)
    return _generic(f"exp({theta}*({high}-{low}+{smooth_step(f'2*{theta}')}*({high}+{low}))/2)")


def _interpolation(inputs: Inputs) -> Record:
    node = inputs.node
    if node.get("_interpBoundary", 1.0) != 1:
        raise inputs.refusal("which is read only with a boundary of 1")
    arrays = {"high": "_high", "low": "_low", "interpolationCodes": "_interpCode"}
    record = inputs.record("interpolation0d", vars="_paramList")
    return {**record, "nom": node["_nominal"], **{k: node[v].tolist() for k, v in arrays.items()}}


def _spline(inputs: Inputs) -> Record:
    node = inputs.node
    solve = {"CSPLINE": splines.cubic_spline, "LINEAR": splines.linear_spline}.get(node["type_"])
    if solve is None:
        raise inputs.refusal(f"whose type {node['type_']} is not read; CSPLINE and LINEAR are")
    return _through(
        inputs, solve, inputs["xvar_"], node["x_"].astype(float), node["y_"].astype(float)
    )


def _interpolated_histogram(inputs: Inputs) -> Record:
    """Straight lines join the centres of the bins, and it is level beyond the outer ones."""
    node, arguments = inputs.node, inputs["_depList"]
    if node["_intOrder"] != 1 or len(arguments) != 1 or node.get("_cdfBoundaries"):
        raise inputs.refusal("which is read here only as straight lines in one variable")
    binned = read_binned(node["_dataHist"])
    (edges,) = map(np.array, binned.axes.values())
    knots = np.concatenate([edges[:1], (edges[:-1] + edges[1:]) / 2, edges[-1:]])
    values = np.pad(binned.values, 1, mode="edge")
    return _through(inputs, splines.linear_spline, arguments[0], knots, values)


def _through(
    inputs: Inputs,
    solve: Callable[[Floats, Floats], splines.Spline],
    x: Value,
    knots: Floats,
    values: Floats,
) -> Record:
    if not (1 < len(knots) <= MOST_KNOTS and (np.diff(knots) > 0).all()):
        raise inputs.refusal(f"which needs from 2 to {MOST_KNOTS} knots in rising order")
    spline, is_taken = solve(knots, values), x in inputs.held and len(knots) > FEW_KNOTS
    inputs.knots = Knots(x, float(knots[0]), float(knots[-1]), is_taken)
    return _generic(term(spline.at(inputs.held[x])) if is_taken else spline.formula(term(x)))


FUNCTIONS: dict[str, Callable[[Inputs], Record]] = {
    "AsymPow": _asymmetric_power,
    "RooAddition": lambda inputs: inputs.record("sum", summands="_set"),
    "RooFormulaVar": lambda inputs: _generic(inputs.expression()),
    "RooHistFunc": _interpolated_histogram,
    "RooLinearVar": _linear,
    "RooPolyVar": _polynomial,
    "RooProduct": _product,
    "RooRecursiveFraction": _recursive_fraction,
    "RooSpline1D": _spline,
    "RooStats::HistFactory::FlexibleInterpVar": _interpolation,
}
