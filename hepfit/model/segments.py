"""Runs of neighbouring bins in which each sample has one overall factor."""

from itertools import groupby

import numpy as np

from hepfit.arrays import Floats


class Segments:
    """K = segments × S counts the samples of all the segments."""

    def __init__(self, lengths: list[int]) -> None:
        self.lengths = np.array(lengths)
        self.starts = self.lengths.cumsum() - self.lengths
        # Neighbouring segments of one length share a matrix product.
        self.runs: list[tuple[slice, slice, int]] = []
        first = first_bin = 0
        for length, run in groupby(lengths):
            count = len(list(run))
            bins = slice(first_bin, first_bin + count * length)
            self.runs.append((slice(first, first + count), bins, length))
            first, first_bin = first + count, bins.stop

    def __len__(self) -> int:
        return len(self.lengths)

    def sum(self, values: Floats) -> Floats:
        """Sum values (B, S, n) over the bins of each segment, as (K, n)."""
        if len(self.lengths) < len(values):
            values = np.add.reduceat(values, self.starts)
        return values.reshape(len(values) * values.shape[1], values.shape[2])

    def spread(self, values: Floats) -> Floats:
        """Repeat values (K, n) in each bin of their segments, as (B, S, n)."""
        shape = len(self.lengths), len(values) // len(self.lengths), values.shape[1]
        return values.reshape(shape).repeat(self.lengths, axis=0)

    def contract(self, cells: Floats, slopes: Floats, out: Floats | None = None) -> Floats:
        """Sum cells (B, S, R) times their samples' slopes (R, K, P) in each bin, as (B, R, P)."""
        (count, samples, rows), size = cells.shape, slopes.shape[-1]
        out = np.empty((count, rows, size)) if out is None else out
        cells = np.ascontiguousarray(cells.transpose(2, 0, 1))
        slopes, target = slopes.reshape(rows, -1, samples, size), out.transpose(1, 0, 2)
        for segments, bins, length in self.runs:
            np.matmul(
                cells[:, bins].reshape(rows, -1, length, samples),
                slopes[:, segments],
                out=target[:, bins].reshape(rows, -1, length, size),
            )
        return out

    def combine(self, cells: Floats, slopes: Floats) -> Floats:
        """Do the same for slopes (K, P) that all the rows share."""
        (count, samples, rows), size = cells.shape, slopes.shape[-1]
        out = np.empty((count, rows, size))
        cells, slopes = cells.transpose(0, 2, 1).copy(), slopes.reshape(-1, samples, size)
        for segments, bins, length in self.runs:
            np.matmul(
                cells[bins].reshape(-1, length * rows, samples),
                slopes[segments],
                out=out[bins].reshape(-1, length * rows, size),
            )
        return out

    def gather(self, weight: Floats, parts: Floats) -> Floats:
        """Sum weight (B, S, R) times parts (B, S, P) over each segment's bins, as (R, K, P)."""
        (_, samples, rows), size = weight.shape, parts.shape[-1]
        out = np.empty((rows, len(self), samples, size))
        for segments, bins, length in self.runs:
            left = weight[bins].reshape(-1, length, samples, rows).transpose(0, 2, 3, 1)
            right = parts[bins].reshape(-1, length, samples, size).transpose(0, 2, 1, 3)
            np.matmul(left.copy(), right, out=out[:, segments].transpose(1, 2, 0, 3))
        return out.reshape(rows, -1, size)
