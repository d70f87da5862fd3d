"""`thermogym inspect`."""

import click

from thermogym.cli.log_options import log_options
from thermogym.data.options import ReadOptions
from thermogym.outputs import check_file, one_run_at_a_time, paths_among


@click.command("inspect")
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@click.option("--out", metavar="FILE.csv", help="Save the log tidy: ISO times, a column per role, default units.")
@click.option("--force", is_flag=True, help="Replace FILE.csv even if it holds other work.")
@log_options
@one_run_at_a_time
def command(logs: tuple[str, ...], out: str | None, force: bool, options: ReadOptions) -> None:
    """Print what is understood of a log, whatever the plant, or of a weather file."""
    from thermogym.data.csv_out import write_csv
    from thermogym.data.logs.log import read_log
    from thermogym.data.outdoors.files import read_weather
    from thermogym.data.outdoors.formats import is_weather_file

    alone = len(logs) == 1 and not out and options == ReadOptions()
    if not alone and any(log.lower().endswith((".epw", ".epw.gz")) for log in logs):
        raise click.UsageError("An EPW file is inspected alone, and takes no options.")
    if alone and is_weather_file(logs[0]):
        click.echo(read_weather(logs[0]).describe())
        return
    if out:
        check_file(out, "inspect", force, keep=paths_among(logs))
    log = read_log(logs, options=options)
    click.echo(log.describe())
    if out:
        write_csv(log.to_tidy(), out, "inspect", force)
        click.echo(f"Wrote {out}")
