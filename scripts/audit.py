"""Hold `fit`, `limit` and `measure` to separate code, on generated troublesome workspaces.

python scripts/audit.py 0:10000 --workers 2
python scripts/audit.py 1234 --dump > trouble-1234.json
python scripts/audit.py trouble-1234.json
python scripts/audit.py 0:100 --measure
"""

import json
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import click
from trouble import intervals
from trouble.checks import faults
from trouble.workspaces import TROUBLES, troubles, troublesome

from hepfit.parallel import Pool


def parse_cases(_context, _option, texts):
    """Return a seed for each case, with the file of one that is saved."""
    cases = []
    for text in texts:
        first, colon, stop = text.partition(":")
        if first.isdecimal() and (stop.isdecimal() or not colon):
            cases += [(seed, None) for seed in range(int(first), int(stop or int(first) + 1))]
        elif (path := Path(text)).is_file() and (seed := path.stem.split("-")[-1]).isdecimal():
            cases.append((int(seed), path))
        else:
            raise click.BadParameter("write seeds, ranges as 0:100, or files named NAME-SEED.json")
    return cases


def audit(case, starts, measure):
    seed, path = case
    if measure:
        return intervals.faults(seed)
    return faults(json.loads(path.read_bytes()) if path else troublesome(seed), seed, starts)


@click.command(help=__doc__.splitlines()[0])
@click.argument("cases", nargs=-1, required=True, callback=parse_cases)
@click.option("--workers", default=1, help="The number of processes.")
@click.option("--starts", default=2, help="Random starts per fit, besides two chosen ones.")
@click.option("--without", type=click.Choice(TROUBLES), multiple=True, help="Skip such seeds.")
@click.option("--dump", is_flag=True, help="Print the first seed's workspace, and do no more.")
@click.option("--measure", is_flag=True, help="Audit unfoldings, couplings, masses and peaks.")
def main(cases, workers, starts, without, dump, measure):
    if dump:
        print(json.dumps(troublesome(cases[0][0])))
        return
    cases = [case for case in cases if not set(without) & set(troubles(case[0]))]
    kinds, fates, faulty = Counter(), Counter(), 0
    with Pool(workers) as pool:
        work = partial(audit, starts=starts, measure=measure)
        for index, (found, fate) in pool.run(work, cases, "Audit"):
            (seed, path), faulty = cases[index], faulty + bool(found)
            name = path or f"seed {seed} ({fate if measure else ', '.join(troubles(seed))})"
            fates[fate] += 1
            kinds.update({fault.kind for fault in found})
            for kind, detail in found:
                print(f"{name} {kind}: {detail}", flush=True)
    counts = "".join(f"{count} {fate}, " for fate, count in fates.most_common())
    print(f"{len(cases)} workspaces, {counts}{faulty} with a fault", dict(kinds))
    sys.exit(bool(faulty))


if __name__ == "__main__":
    main()
