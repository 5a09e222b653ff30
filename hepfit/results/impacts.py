"""What makes up the uncertainty of the POI."""

from hepfit.results.base import Record, Result
from hepfit.results.labels import Label, joined
from hepfit.results.parameters import Fitted
from hepfit.results.styling import Styler
from hepfit.results.tables import Table, decimals_for, fixed, signed, with_errors


class Impact(Fitted, frozen=True, kw_only=True):
    """How the POI moves with one nuisance parameter. What does not exist is None.

    The four refits hold the parameter one standard deviation above or below its best fit.
    """

    postfit_up: float | None
    postfit_down: float | None
    prefit_up: float | None
    prefit_down: float | None
    linear: float  # the post-fit impact that the covariance predicts
    global_impact: float | None  # the move if the auxiliary measurement rose by its uncertainty

    @property
    def size(self) -> float:
        """The larger post-fit impact, by which the ranking is ordered."""
        refits = [abs(move) for move in (self.postfit_up, self.postfit_down) if move is not None]
        return max(refits, default=abs(self.linear))


class Part(Record, frozen=True, kw_only=True):
    """A part of the POI's uncertainty, by two definitions."""

    name: str
    parameters: int
    global_impact: float | None  # these add up in quadrature
    frozen: float | None  # what holding the parameters at their best fit takes off, in quadrature

    def _labels(self, field: str, styler: Styler) -> dict[str, Label]:
        return styler.parameters if field == "name" else super()._labels(field, styler)


class Impacts(Result, frozen=True, kw_only=True):
    """The ranking of the nuisance parameters, and the breakdown. Index it with a name."""

    best_fit: float
    uncertainty: float
    # The signed sides of the profile's interval, where that is not the Hessian's parabola.
    profile_errors: tuple[float, float] | None = None
    ranking: list[Impact]
    statistical: Part
    systematic: Part
    breakdown: list[Part]
    groups: dict[str, list[str]]
    refit: int
    minimizer: str

    def __getitem__(self, name: str) -> Impact:
        return {item.name: item for item in self.ranking}[name]

    def tables(self) -> list[Table]:
        decimals = decimals_for(self.uncertainty)
        ranking = [
            [
                item.name,
                signed(item.pull),
                fixed(item.constraint),
                *(
                    signed(move, decimals)
                    for move in (
                        *(item.postfit_up, item.postfit_down, item.prefit_up, item.prefit_down),
                        item.global_impact,
                    )
                ),
            ]
            for item in self.ranking
        ]
        header = ["parameter", "pull", "constraint", "post +", "post −", "pre +", "pre −", "global"]
        parts = [
            [
                joined(indent, part.name),
                *(fixed(x, decimals) for x in (part.global_impact, part.frozen)),
            ]
            for indent, own in (("", [self.statistical, self.systematic]), ("  ", self.breakdown))
            for part in own
        ]
        total = ["total", *[fixed(self.uncertainty, decimals)] * 2]
        value = with_errors(self.best_fit, self.uncertainty, self.profile_errors)
        return [
            Table(joined("Impacts on ", self.poi, f" = {value}"), header, ranking),
            Table(
                joined("Uncertainty of ", self.poi), ["source", "global", "frozen"], [total, *parts]
            ),
        ]
