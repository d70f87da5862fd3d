"""`thermogym predict`."""

import click

from thermogym.cli.log_options import log_options
from thermogym.data.options import ReadOptions


@click.command("predict")
@click.argument("model")
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@click.option("--out", required=True, metavar="FILE.csv", help="A row for each row of the log.")
@log_options
def command(model: str, logs: tuple[str, ...], out: str, options: ReadOptions) -> None:
    """Forecast each row of a log from earlier rows, with a 95% band. Blank readings are forecast open loop."""
    from thermogym.model_zoo.prediction import predict

    click.echo(f"Wrote {len(predict(model, logs, out, options=options)):,} rows to {out}")
