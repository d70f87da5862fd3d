"""`thermogym study`: a subcommand for each plant that has a study."""

from pathlib import Path
from typing import Any

import click

from thermogym.cli import SuggestingGroup
from thermogym.cli.log_options import log_options
from thermogym.cli.plant_options import options_of
from thermogym.plant import registered_plants


@click.command()
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@click.option("--out", required=True, metavar="DIR", help="Folder for the report and its tables.")
@click.option("--note", metavar="TEXT", help="A notice to head the report.")
@click.option("--seed", type=int, metavar="N", help="Default: 0.")
@click.option("--force", is_flag=True, help="Replace the folder, whatever it holds.")
@log_options
def _any_study(**given: Any) -> None:
    from thermogym.studies import study

    plant = str(click.get_current_context().info_name)
    found = study(plant, **{name: value for name, value in given.items() if value is not None})
    click.echo("\n".join(found.summary))
    for caution in found.cautions:
        click.echo(f"Note: {caution}", err=True)
    click.echo(f"Wrote {Path(given['out']) / 'report.html'}")


class _Studies(SuggestingGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name, plant in registered_plants().items() if plant.study]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        own = registered_plants()[cmd_name].load("study_options")
        params = [*options_of(own), *_any_study.params]
        return click.Command(cmd_name, callback=_any_study.callback, params=params, help=own.__doc__.splitlines()[0])


command = _Studies("study", help="Run a source paper's analysis on a log.")
