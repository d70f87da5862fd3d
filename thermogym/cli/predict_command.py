"""`thermogym predict`."""

import click

from thermogym.cli.log_options import log_options
from thermogym.data.options import ReadOptions


@click.command("predict")
@click.argument("model")
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@click.option("--out", required=True, metavar="FILE.csv", help="A row for each row of the log.")
@click.option("--force", is_flag=True, help="Replace FILE.csv even if it holds other work.")
@log_options
def command(model: str, logs: tuple[str, ...], out: str, force: bool, options: ReadOptions) -> None:
    """Predict each row of a log, with a 95% band.

    A plant that stores heat is forecast from earlier rows, and open loop where readings are blank. Any other is
    predicted from the row's operating conditions.
    """
    from thermogym.calibration.prediction import predict

    click.echo(f"Wrote {len(predict(model, logs, out, options=options, force=force)):,} rows to {out}")
