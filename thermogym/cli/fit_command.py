"""`thermogym fit`."""

from pathlib import Path
from typing import Any

import click

from thermogym.cli.log_options import log_options
from thermogym.cli.plant_options import merged_options
from thermogym.plant import registered_plants


class _FitCommand(click.Command):
    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        fitted = {name: plant.load("fit_options") for name, plant in registered_plants().items() if plant.fit}
        return [*super().get_params(ctx), *merged_options(fitted)]


@click.command("fit", cls=_FitCommand)
@click.argument("plant")
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@click.option("--out", required=True, metavar="DIR", help="Folder for the model and its report.")
@click.option("--hold-out", type=float, metavar="SHARE", help="Share of the log kept to check on. Default: 0.15.")
@click.option("--draws", type=int, metavar="N", help="Posterior draws. Default: 1500.")
@click.option("--seed", type=int, metavar="N", help="Default: 0.")
@click.option("--simulated", is_flag=True, help="Mark the log as simulated in every report.")
@click.option("--credit", metavar="TEXT", help="Where the log comes from.")
@click.option("--force", is_flag=True, help="Replace the folder, whatever it holds.")
@log_options
def command(plant: str, **given: Any) -> None:
    """Calibrate a model of PLANT on a log. `thermogym list` names the plants."""
    from thermogym.calibration.fitting import fit, summary

    model = fit(plant, **{name: value for name, value in given.items() if value is not None})
    click.echo("\n".join(summary(model)))
    click.echo(f"Wrote {Path(given['out']) / 'report.html'}")
