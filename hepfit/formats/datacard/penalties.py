"""The `constr` lines of a datacard, which regularise an unfolding."""

from hepfit.formats.datacard.lines import Line, is_number
from hepfit.formats.datacard.parameters import FreeParameters
from hepfit.workspace import formulas
from hepfit.workspace.spec import FormulaConstraint


def read_penalty(line: Line, free: FreeParameters) -> FormulaConstraint:
    """Read `NAME constr FORMULA [ARGUMENTS] WIDTH`, a Gaussian of the formula about 0.

    In Combine that 0 is no global observable, so toys and Asimov data keep it.
    """
    text, last = line.word(2, "a formula"), max(len(line.words) - 1, 3)
    if last > 4:
        raise line.error(5, "expected a formula without spaces, its arguments, and a width")
    if last == 4:
        arguments = line.words[3].strip("{}").split(",")
    else:
        arguments = formulas.names(formulas.parse(text, line.where(2)))
    free.use(arguments, line, last - 1)
    text = formulas.with_arguments(text, arguments, line.where(2))
    text = formulas.expanded(text, free.formulas, line.where(2))
    return FormulaConstraint(line.words[0], text, _width(line, last, free))


def _width(line: Line, index: int, free: FreeParameters) -> float:
    """It is a number, or the name of a constant."""
    word = line.word(index, "the width")
    if is_number(word):
        width = line.value(index)
    elif (own := free.card.settings.get(word)) and own.inits and free.is_constant(word):
        width = own.inits[0]
        free.card.note(line, f"the width is the value that {word!r} has in the card")
    else:
        raise line.error(index, "the width must be a number, or an extArg that is constant")
    if not width > 0:
        raise line.error(index, "the width must be positive")
    return width
