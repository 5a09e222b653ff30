"""Hold `fit` and `limit` to a multi-start MIGRAD search, on generated troublesome workspaces.

python scripts/audit.py 0:10000 --workers 2
python scripts/audit.py 1234 --dump > trouble.json
"""

import json
import sys
from collections import Counter
from functools import partial

import click
from trouble.checks import faults
from trouble.workspaces import TROUBLES, troubles, troublesome

from hepfit.parallel import Pool


def parse_seeds(_context, _option, texts):
    seeds = []
    for first, colon, stop in (text.partition(":") for text in texts):
        if not (first.isdecimal() and (stop.isdecimal() or not colon)):
            raise click.BadParameter("write seeds, or ranges as 0:100")
        seeds += range(int(first), int(stop or int(first) + 1))
    return seeds


@click.command(help=__doc__.splitlines()[0])
@click.argument("seeds", nargs=-1, required=True, callback=parse_seeds)
@click.option("--workers", default=1, help="The number of processes.")
@click.option("--starts", default=2, help="Random starts per fit, besides two chosen ones.")
@click.option("--without", type=click.Choice(TROUBLES), multiple=True, help="Skip such seeds.")
@click.option("--dump", is_flag=True, help="Print the first seed's workspace, and do no more.")
def main(seeds, workers, starts, without, dump):
    if dump:
        print(json.dumps(troublesome(seeds[0])))
        return
    seeds = [seed for seed in seeds if not set(without) & set(troubles(seed))]
    kinds, fates, faulty = Counter(), Counter(), 0
    with Pool(workers) as pool:
        for index, (found, fate) in pool.run(partial(faults, starts=starts), seeds, "Audit"):
            seed, faulty = seeds[index], faulty + bool(found)
            fates[fate] += 1
            kinds.update({fault.kind for fault in found})
            for kind, detail in found:
                print(f"seed {seed} ({', '.join(troubles(seed))}) {kind}: {detail}", flush=True)
    counts = "".join(f"{count} {fate}, " for fate, count in fates.most_common())
    print(f"{len(seeds)} workspaces, {counts}{faulty} with a fault", dict(kinds))
    sys.exit(bool(faulty))


if __name__ == "__main__":
    main()
