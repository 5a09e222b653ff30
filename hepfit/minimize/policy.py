"""How hard a fit is tried: its precision, its persistence, and its search for a lower minimum."""

from dataclasses import dataclass

# A minimum must be this much lower in −ln L than another to count as a different one.
DISTINCT = 1e-5


@dataclass(frozen=True)
class RandomStarts:
    """How many random starts a fit gets. That follows from the model, never from the machine."""

    # A round of starts. Large models get fewer, so that starts × bins × shared parameters, which
    # is about their cost, stays within the budget.
    most: int = 24
    fewest: int = 4
    budget: int = 60_000
    # With no more bins and floating parameters than this, a start costs next to nothing. Such a
    # model always gets a round, and then larger ones while they find lower minima.
    small_model: int = 40
    larger_round: int = 144
    larger_rounds: int = 5

    def first_round(self, bins: int, shared_parameters: int) -> int:
        """Return the number of starts in the first round."""
        affordable = self.budget // max(bins * shared_parameters, 1)
        return max(self.fewest, min(self.most, affordable))


@dataclass(frozen=True)
class Policy:
    """How hard to try. Each field acts alone: no choice follows from another."""

    # A fit ends when it expects to lower −2 ln L by less than this.
    tolerance: float
    # Whether a fit that does not converge climbs the whole retry ladder, or fails at once.
    persistent: bool = True
    # So many parameters are tried on their other side, the most promising first.
    flips: int = 0
    # So many values of single α are tried that would bring back a factor which has vanished.
    revivals: int = 0
    # Whether to restart from the mirror image of the pulls, and from the model's own start.
    distant_starts: bool = False
    random_starts: RandomStarts | None = None
    # Whether to scan along a parameter of a quadratic too, whose other dip can be estimated.
    full_scans: bool = False

    def without_search(self) -> "Policy":
        """Return the policy that ends at the nearest minimum."""
        return Policy(self.tolerance, self.persistent)


# A fit that stands behind a reported number.
REPORTED = Policy(
    1e-9, flips=6, revivals=12, distant_starts=True, random_starts=RandomStarts(), full_scans=True
)
# One of many fits near the best one, as for impacts: it ends within 3e-4 σ of its minimum.
REFIT = Policy(1e-7, flips=2)
# One of thousands of toys, whose sampling noise is far larger than this tolerance.
TOY = Policy(2e-4, flips=3)
# The nearest minimum, to full precision: a step of a root finder, which verifies its last one.
TIGHT = REPORTED.without_search()
# The nearest minimum, well enough to say where to look next.
LOOSE = Policy(1e-4)
# Quick, and may fail: a survey of points that may press against a rate of 0, where the whole
# ladder would take minutes. The caller must look at `converged`.
SURVEY = Policy(1e-5, persistent=False)
