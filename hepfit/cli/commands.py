"""The commands. Each is the public function of the same name."""

from typing import TYPE_CHECKING, Any

import click

import hepfit
from hepfit.cli.options import (
    MINIMIZER,
    PLOT,
    STYLE,
    check_outputs,
    number_pair,
    on_model,
    together,
)
from hepfit.results.base import Result
from hepfit.version import __version__

if TYPE_CHECKING:
    from hepfit import Model


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="hepfit")
def cli() -> None:
    """Binned likelihood fits and limits.

    A WORKSPACE is a pyhf JSON file, gzipped or not, or - for standard input.
    """


def _asimov(inject: float) -> Any:
    return together(
        click.option(
            "--asimov",
            type=click.Choice(["postfit", "prefit"]),
            help="The nuisance parameters of the Asimov data [default: postfit, unless blind].",
        ),
        click.option(
            "--inject", metavar="MU", default=inject, help="The true signal behind expected values."
        ),
    )


@cli.command()
@click.option("--cl", default=0.95, help="The confidence level.")
@click.option(
    "--method",
    type=click.Choice(["asymptotic", "wilks"]),
    default="asymptotic",
    help="Asymptotic CLs, or a fixed threshold on the likelihood ratio.",
)
@together(_asimov(0.0), MINIMIZER, PLOT)
@on_model
def limit(model: "Model", **options: Any) -> Result:
    """Set the observed and expected upper limits."""
    return hepfit.limit(model, **options)


@cli.command()
@click.option("--test-poi", "mu", default=1.0, help="The signal strength to test.")
@together(_asimov(0.0), MINIMIZER)
@on_model
def cls(model: "Model", **options: Any) -> Result:
    """Test one signal strength: CLs, CLs+b and CLb."""
    return hepfit.cls(model, **options)


@cli.command()
@together(_asimov(1.0), MINIMIZER)
@on_model
def significance(model: "Model", **options: Any) -> Result:
    """Give the observed and expected discovery significance."""
    return hepfit.significance(model, **options)


@cli.command()
@click.option("--minos", is_flag=True, help="Add MINOS errors for the POI and the free factors.")
@click.option("--minos-for", metavar="PATTERN", multiple=True, help="Add them for these instead.")
@MINIMIZER
@on_model
def fit(model: "Model", minos: bool, minos_for: tuple[str, ...], **options: Any) -> Result:
    """Give the best fit, with uncertainties and correlations."""
    return hepfit.fit(model, minos=minos_for or minos, **options)


@cli.command()
@click.option("--cl", type=float, help="The confidence level [default: 0.6827].")
@MINIMIZER
@on_model
def interval(model: "Model", **options: Any) -> Result:
    """Give a two-sided interval on the POI."""
    return hepfit.interval(
        model, **{key: item for key, item in options.items() if item is not None}
    )


@cli.command()
@click.option("--range", "span", metavar="LO,HI", type=number_pair, help="[default: ±3σ]")
@click.option("--points", type=click.IntRange(2, 10_000), default=41, help="How many values.")
@together(MINIMIZER, PLOT)
@on_model
def scan(model: "Model", span: tuple[float, float] | None, points: int, **options: Any) -> Result:
    """Scan the profile likelihood of the POI."""
    values = (
        [span[0] + (span[1] - span[0]) * i / (points - 1) for i in range(points)] if span else None
    )
    return hepfit.scan(model, values, points=points, **options)


@cli.command()
@on_model
def inspect(model: "Model") -> Result:
    """Summarise a workspace, and point out suspect templates."""
    return hepfit.inspect(model)


@cli.command()
@click.argument("result")
@click.option(
    "-o", "--output", "--plot", metavar="FILE", help="PDF, PNG or SVG [default: RESULT as .pdf]."
)
@STYLE
def plot(result: str, output: str | None, **style: Any) -> None:
    """Draw a saved result."""
    figure = output or ("plot" if result == "-" else result.removesuffix(".json")) + ".pdf"
    check_outputs(None, figure, inputs=[result])
    hepfit.plot(hepfit.load_result(result), figure, **style)
    click.echo(f"Wrote {figure}", err=True)
