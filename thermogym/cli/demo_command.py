"""`thermogym demo`."""

from pathlib import Path

import click


@click.command("demo")
@click.option("--out", required=True, metavar="DIR", help="The folder for the log, model, agent and reports.")
@click.option("--force", is_flag=True, help="Replace DIR even if it holds other work.")
def command(out: str, force: bool) -> None:
    """Run the whole job: simulate a freezer's log, fit a model to it, train an agent, and compare controllers."""
    from thermogym.bench.reporting.findings import as_text
    from thermogym.demo import demo

    click.echo("Fitting a model to a simulated freezer's log, then training and comparing controllers on it.")
    click.echo(as_text(demo(out, force, progress=True)))
    click.echo(f"The fit's report:       {Path(out) / 'model' / 'report.html'}")
    click.echo(f"The benchmark's report: {Path(out) / 'results' / 'report.html'}")
