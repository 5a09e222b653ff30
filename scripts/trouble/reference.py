"""The likelihood once more, in plain loops that share nothing with hepfit, and MIGRAD on it."""

import math

import numba
import numpy as np
from iminuit import Minuit

FACTOR, NORMSYS, HISTOSYS, GAUSSIAN, POISSON, CELL, BIN = range(7)
# MIGRAD needs a finite value to back away from.
OUTSIDE = 1e30

# Rows: the value, slope and curvature of a polynomial without constant term, at 1 and at −1.
_POWERS = np.arange(1, 7)
_AT_ONE = np.array([_POWERS**0, _POWERS, _POWERS * (_POWERS - 1)])
_CONDITIONS = np.vstack([_AT_ONE, _AT_ONE * (-1.0) ** (_POWERS - np.arange(3)[:, None])])


class Reference:
    """The deviance of a workspace, as a table with one row for each step of the sum."""

    def __init__(self, workspace, labels):
        self.index = {label: index for index, label in enumerate(labels)}
        self.rows, self.constraints, bins = [], {}, 0
        for channel in workspace["channels"]:
            for position in range(len(channel["samples"][0]["data"])):
                self._add_bin(channel["samples"], position)
                self._add(BIN, bins)
                bins += 1
        for label, (kind, size) in self.constraints.items():
            self._add(kind, self.index[label], size)
        self.table = np.array(self.rows)

    def _add(self, kind, index, *numbers):
        self.rows.append([kind, index, *numbers, *[0.0] * (8 - len(numbers))])

    def _add_bin(self, samples, position):
        pooled = np.zeros(2)
        for sample in samples:
            nominal = sample["data"][position]
            for modifier in sample["modifiers"]:
                name, kind, data = modifier["name"], modifier["type"], modifier["data"]
                label = name + f"[{position}]" * (kind in ("staterror", "shapesys"))
                if kind == "normsys":
                    self._add(NORMSYS, self.index[label], *_code4(data["hi"], data["lo"]))
                elif kind == "histosys":
                    up, down = (data[key][position] - nominal for key in ("hi_data", "lo_data"))
                    self._add(HISTOSYS, self.index[label], (up - down) / 2, (up + down) / 2)
                else:
                    self._add(FACTOR, self.index[label])
                if kind in ("normsys", "histosys"):
                    self.constraints[label] = GAUSSIAN, 1.0
                elif kind == "shapesys" and nominal:
                    self.constraints[label] = POISSON, (nominal / data[position]) ** 2
                elif kind == "staterror" and nominal:
                    pooled += data[position] ** 2, nominal
                    self.constraints[label] = GAUSSIAN, math.sqrt(pooled[0]) / pooled[1]
            self._add(CELL, 0, nominal)

    def value(self, theta, data):
        return deviance(np.array(theta), self.table, *_columns(data))

    def lowest(self, data, bounds, starts):
        """Return the lowest deviance that MIGRAD reaches from any start, and its parameters."""
        table, (counts, auxiliary) = self.table, _columns(data)
        found = []
        for start in starts:
            start = start.clip(*bounds)
            minuit = Minuit(lambda theta: deviance(theta, table, counts, auxiliary), start)
            minuit.errors = 0.01 * abs(start) + 1e-3
            minuit.limits = list(zip(*bounds, strict=True))
            minuit.strategy, minuit.tol, minuit.print_level = 0, 0.1, -1
            minuit.migrad(ncall=3000, iterate=1, use_simplex=False)
            found.append(np.array(minuit.values))
        best = min(found, key=lambda theta: self.value(theta, data))
        return self.value(best, data), best


def _columns(data):
    return data.counts[:, 0].copy(), data.auxiliary[:, 0].copy()


def _code4(hi, lo):
    up, down = math.log(hi), math.log(lo)
    wanted = [hi - 1, hi * up, hi * up**2, lo - 1, -lo * down, lo * down**2]
    return up, down, *np.linalg.solve(_CONDITIONS, wanted)


@numba.njit
def poisson(count, rate):
    if rate < 0 or (rate == 0 and count > 0):
        return OUTSIDE
    if count == 0:
        return 2 * rate
    excess = rate / count - 1
    return 2 * count * (excess - (math.log1p(excess) if excess > -0.5 else math.log(rate / count)))


@numba.njit
def deviance(theta, table, counts, auxiliary):
    total, rate, factor, shift = 0.0, 0.0, 1.0, 0.0
    for row in range(len(table)):
        kind, index, first, second = table[row, 0], int(table[row, 1]), table[row, 2], table[row, 3]
        if kind == BIN:
            total, rate = total + poisson(counts[index], rate), 0.0
            continue
        x = theta[index]
        if kind == CELL:
            rate, factor, shift = rate + factor * (first + shift), 1.0, 0.0
        elif kind == FACTOR:
            factor *= x
        elif kind == NORMSYS and abs(x) >= 1:
            factor *= math.exp(first * x if x > 0 else -second * x)
        elif kind == NORMSYS:
            polynomial = 0.0
            for column in range(9, 3, -1):
                polynomial = (polynomial + table[row, column]) * x
            factor *= 1 + polynomial
        elif kind == HISTOSYS:
            smooth = abs(x) if abs(x) >= 1 else x * x * (15 - 10 * x * x + 3 * x**4) / 8
            shift += first * x + second * smooth
        elif kind == GAUSSIAN:
            total += ((x - auxiliary[index]) / first) ** 2
        else:
            total += poisson(auxiliary[index], first * x)
    return total if total < OUTSIDE else OUTSIDE
