"""The `constr` lines of a datacard, which regularise an unfolding."""

import math
import re

from hepfit.formats.datacard.lines import Line, is_number
from hepfit.formats.datacard.parameters import FreeParameters
from hepfit.workspace import formulas
from hepfit.workspace.spec import FormulaConstraint, Setting

# RooFit's way to declare a constant where it is used, as in delta[0.03].
_CONSTANT = re.compile(r"(\w+)\[([^\[\]]*)\]")


def read_penalty(line: Line, free: FreeParameters) -> FormulaConstraint:
    """Read `NAME constr FORMULA [ARGUMENTS] WIDTH`, a Gaussian of the formula about 0.

    In Combine that 0 is no global observable, so toys and Asimov data keep it.
    """
    text, last = line.word(2, "a formula"), max(len(line.words) - 1, 3)
    if last > 4:
        raise line.error(5, "expected a formula without spaces, its arguments, and a width")
    if last == 4:
        words = line.words[3].strip("{}").split(",")
        arguments = [_declared(word, line, 3, free) for word in words]
    else:
        arguments = formulas.names(formulas.parse(text, line.where(2)))
    free.use(arguments, line, last - 1)
    text = formulas.with_arguments(text, arguments, line.where(2))
    text = formulas.expanded(text, free.formulas, line.where(2))
    width = _declared(line.word(last, "the width"), line, last, free)
    if is_number(width):
        sigma = value = line.value(last)
    elif (own := free.card.settings.get(width)) and own.inits and free.is_constant(width):
        # As a part of the formula, it can be held at another value.
        text, sigma, value = f"({text})/{formulas.quoted(width)}", 1.0, own.inits[0]
    else:
        raise line.error(last, "the width must be a number, NAME[VALUE], or a constant extArg")
    if not value > 0:
        raise line.error(last, "the width must be positive")
    return FormulaConstraint(line.words[0], text, sigma)


def _declared(word: str, line: Line, index: int, free: FreeParameters) -> str:
    """Return the word, or the name of the constant that it declares. The first value holds."""
    if not (match := _CONSTANT.fullmatch(word)) or not is_number(match[2]):
        return word
    name, value = match[1], float(match[2])
    if name not in free.known:
        free.known.add(name)
        free.card.settings[name] = Setting(name, [value], [(-math.inf, math.inf)], fixed=True)
        if value == 0:
            free.card.note(line, f"unless --fix sets {name!r}, its 0 may turn the penalty off")
    return name
