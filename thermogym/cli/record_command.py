"""`thermogym record`."""

from pathlib import Path
from typing import Any

import click

from thermogym.cli.env_options import env_options


@click.command("record")
@env_options()
@click.option("--out", required=True, metavar="DIR", help="The data set's folder, named as in my-data-v0.")
@click.option("--agent", default="thermostat", show_default=True, help="A name, a folder or module:factory.")
@click.option("--episodes", type=int, default=100, show_default=True, metavar="N", help="Episodes to record.")
@click.option("--seed", type=int, default=0, metavar="N", help="Start at the Nth training episode.")
@click.option(
    "--references",
    default="thermostat,oracle",
    show_default=True,
    metavar="A,B",
    help="The agents whose returns are 0 and 1 in Minari's normalised score, or none.",
)
@click.option(
    "--reference-episodes",
    type=int,
    default=100,
    show_default=True,
    metavar="N",
    help="Test episodes for each of them.",
)
@click.option("--force", is_flag=True, help="Replace DIR even if it holds other work.")
def command(env: str, out: str, references: str, settings: dict[str, Any], **options: Any) -> None:
    """Save an agent's episodes on ENV as a Minari data set, for offline RL."""
    from thermogym.bench import record

    pair = None if references.lower() == "none" else [name.strip() for name in references.split(",")]
    dataset = record(env, out, references=pair, **options, **settings)
    click.echo(f"Wrote {dataset.total_episodes:,} episodes, {dataset.total_steps:,} steps in all, to {out}")
    click.echo(f"Open them with minari.MinariDataset({str(Path(out) / 'data')!r})")
