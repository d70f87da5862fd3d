"""`thermogym export`."""

from pathlib import Path
from typing import Any

import click

from thermogym.agents.exporting.writing import STUCK_HOURS, export
from thermogym.cli.env_options import settings_option


@click.command("export")
@click.argument("agent")
@click.option("--out", required=True, metavar="FILE.onnx", help="The policy. FILE.json is written beside it.")
@click.option(
    "--model", metavar="NAME|DIR", help="The model that it was trained on, if that moved or is one of several."
)
@click.option("--scenario", multiple=True, metavar="NAME|FILE.toml", help="Each of its scenarios, if one has moved.")
@settings_option("A keyword that it was trained with, if that names a file that has moved.")
@click.option(
    "--stuck-hours",
    type=float,
    default=STUCK_HOURS,
    show_default=True,
    metavar="H",
    help="A sensor that reads the same for so long has failed. 0 turns the check off.",
)
@click.option("--force", is_flag=True, help="Replace either file even if it holds other work.")
def command(agent: str, out: str, settings: dict[str, Any], **options: Any) -> None:
    """Write AGENT as an ONNX file, for a device without Python.

    AGENT is a folder from `train`, or a shipped agent as PLANT/NAME.
    """
    description = export(agent, out, **options, **settings)
    click.echo(
        f"Wrote {out}, which has {len(description['inputs'])} inputs and a memory. "
        f"Call it every {description['call_every_s']:g} s.\n"
        f"{Path(out).with_suffix('.json')} says how to compute each input."
    )
