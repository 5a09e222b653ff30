"""Yields that are a polynomial of second order in the coefficients of an effective field theory."""

from collections.abc import Mapping

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.workspace.formulas import quoted

# A coefficient, which stands for its square, or a pair of them.
Pair = str | tuple[str, str]


def eft_terms(
    standard: Floats, linear: Mapping[str, Floats], quadratic: Mapping[Pair, Floats], where: str
) -> tuple[dict[str, Floats], list[str]]:
    """Return the templates of SM + Σ cᵢ Aᵢ + Σ cᵢ cⱼ Bᵢⱼ by their weights, and the cᵢ."""
    terms = {"1": standard} | {quoted(name): own for name, own in linear.items()}
    names = list(linear)
    for key, own in quadratic.items():
        pair = [key, key] if isinstance(key, str) else sorted(key)
        if len(pair) != 2:
            raise InputError(f"{where}: {key!r} is neither a coefficient nor a pair of them")
        if (weight := "*".join(map(quoted, pair))) in terms:
            raise InputError(f"{where}: the term {weight} is given twice; give each pair once")
        terms[weight] = own
        names += pair
    if not names:
        raise InputError(f"{where} needs a linear or a quadratic term")
    return terms, list(dict.fromkeys(names))
