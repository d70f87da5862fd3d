"""`thermogym study`: a subcommand per plant, as each paper leaves its own choices open."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from thermogym.cli import SuggestingGroup
from thermogym.cli.dx_options import dx_options
from thermogym.cli.log_options import log_options


@click.group("study", cls=SuggestingGroup)
def command() -> None:
    """Run a source paper's analysis on a log."""


def _study_options(subcommand: Callable[..., None]) -> Callable[..., None]:
    shared = (
        click.argument("logs", nargs=-1, required=True, metavar="LOG..."),
        click.option("--out", required=True, metavar="DIR", help="Folder for the report and its tables."),
        click.option("--note", metavar="TEXT", help="A notice to head the report."),
        click.option("--seed", type=int, metavar="N", help="Default: 0."),
        click.option("--force", is_flag=True, help="Replace the folder, whatever it holds."),
    )
    subcommand = log_options(subcommand)
    for option in reversed(shared):
        subcommand = option(subcommand)
    return subcommand


def _run(plant: str, given: dict[str, Any]) -> None:
    from thermogym.studies import study

    found = study(plant, **{name: value for name, value in given.items() if value is not None})
    for caution in found.cautions:
        click.echo(f"Note: {caution}", err=True)
    click.echo("\n".join(found.summary))
    click.echo(f"Wrote {Path(given['out']) / 'report.html'}")


@command.command()
@click.option("--step-minutes", type=float, metavar="N", help="Step to resample to. Default: 3.")
@click.option("--scaling", metavar="NAME", help="The learners' inputs: min-max (default) or z-score.")
@click.option("--missing", metavar="NAME", help="Short gaps in training readings: impute (default) or remove.")
@click.option("--likelihood", metavar="NAME", help="Of Eq. 12: one-step (default) or open-loop.")
@click.option("--fan", metavar="NAME", help="In Eq. 12: independent (default), or locked to the compressor.")
@click.option("--ambient-temp", type=float, metavar="CELSIUS", help="For a log without that column. Default: 23.")
@click.option("--draws", type=int, metavar="N", help="Posterior draws. Default: 1500.")
@click.option("--trees", type=int, metavar="N", help="Trees in a forest. Default: 400.")
@click.option("--candidates", type=int, metavar="N", help="Random settings in the forest's search. Default: 12.")
@_study_options
def fridge(**given: Any) -> None:
    """Linear regression and a random forest against a Bayesian heat balance (Yoo 2024)."""
    _run("fridge", given)


@command.command()
@click.option("--split", metavar="NAME", help="blocked (default), or the paper's random. The report scores both.")
@click.option("--airflow-error", type=float, metavar="PERCENT", help="Of the airflow. Default: 3.5.")
@click.option("--temp-error", type=float, metavar="K", help="Of each temperature and dew point. Default: 0.5.")
@click.option("--rh-error", type=float, metavar="POINTS", help="Of each relative humidity. Default: 2.5.")
@dx_options
@_study_options
def dx(**given: Any) -> None:
    """Six filters and 46 regressions for a DX unit's capacity (Min and Kim 2025)."""
    _run("dx", given)


@command.command()
@click.option("--shift", type=float, metavar="K", help="Taken off interior temperatures. Default: 5; 0 for a room.")
@click.option("--hot-temp", type=float, metavar="CELSIUS", help="Cooling is called from here up. Default: 28.")
@click.option("--index-threshold", type=float, metavar="K", help="Cooling is called from this D down. Default: 2.")
@click.option("--baseline", metavar="NAME", help="For D: the constant threshold (default), or its posterior mean.")
@click.option("--prior-mean", type=float, metavar="K", help="Of the mean of D. Default: 0.")
@click.option("--prior-sd", type=float, metavar="K", help="Of the mean of D. Default: 10.")
@click.option("--hidden", type=int, metavar="N", help="Units in each network. Default: 32.")
@click.option("--epochs", type=int, metavar="N", help="Default: 50.")
@click.option("--learning-rate", type=float, metavar="RATE", help="Default: 0.001.")
@_study_options
def room(**given: Any) -> None:
    """Discomfort indices, a Bayesian threshold and the smRNN's cooling hours (Materials 2024)."""
    _run("room", given)
