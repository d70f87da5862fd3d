"""The command line. Each command parses, calls the library and prints; heavy imports wait until it runs."""

import importlib
from typing import Any

import click

from thermogym.errors import ThermogymError

COMMANDS = ("list", "demo", "inspect", "fit", "study", "predict", "train", "bench", "record")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"thermogym.cli.{cmd_name}_command").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ThermogymError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands)
@click.version_option(package_name="thermogym")
def main() -> None:
    """Turn a measured log into a calibrated Gymnasium environment, and compare controllers on it."""
