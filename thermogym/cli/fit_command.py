"""`thermogym fit`."""

from pathlib import Path
from typing import Any

import click

from thermogym.cli.dx_options import dx_options
from thermogym.cli.log_options import log_options


@click.command("fit")
@click.argument("plant")
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@click.option("--out", required=True, metavar="DIR", help="Folder for the model and its report.")
@click.option("--structure", metavar="NAME", help="Fridge: network (default), or paper for Eq. 12.")
@click.option("--likelihood", metavar="NAME", help="Of Eq. 12: one-step (default) or open-loop.")
@click.option("--latent", is_flag=True, default=None, help="Room: also fit a melting point and a latent heat.")
@click.option("--rated-power", type=float, metavar="W", help="Electric power when running, for a log without power.")
@click.option("--nominal-cop", type=float, metavar="N", help="Heat per electricity. Fridge: 2. Cooler: 3. Heater: 1.")
@click.option("--hold-out", type=float, metavar="SHARE", help="Share of the log kept to check on. Default: 0.15.")
@click.option("--draws", type=int, metavar="N", help="Posterior draws. Default: 1500.")
@click.option("--seed", type=int, metavar="N", help="Default: 0.")
@click.option("--simulated", is_flag=True, help="Mark the log as simulated in every report.")
@click.option("--credit", metavar="TEXT", help="Where the log comes from.")
@click.option("--force", is_flag=True, help="Replace the folder, whatever it holds.")
@log_options
@dx_options
def command(plant: str, **given: Any) -> None:
    """Calibrate a model of PLANT, fridge, room or dx, on a log. The options from --thresholds on are for dx."""
    from thermogym.calibration.fit_report import summary
    from thermogym.calibration.fitting import fit

    model = fit(plant, **{name: value for name, value in given.items() if value is not None})
    click.echo("\n".join(summary(model)))
    click.echo(f"Wrote {Path(given['out']) / 'report.html'}")
