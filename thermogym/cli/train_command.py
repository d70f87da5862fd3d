"""`thermogym train`."""

import warnings
from typing import Any

import click

from thermogym.agents.training import ALGORITHMS, DEFAULT_ALGORITHM, train
from thermogym.cli.env_options import env_options


@click.command("train")
@env_options(several_scenarios=True)
@click.option(
    "--algo", type=click.Choice(list(ALGORITHMS), case_sensitive=False), default=DEFAULT_ALGORITHM, show_default=True
)
@click.option("--out", required=True, metavar="DIR", help="The folder for the agent.")
@click.option("--steps", type=int, metavar="N", help="Environment steps. Each algorithm has its default.")
@click.option("--seed", type=int, default=0, metavar="N", help="Seeds the network and its training episodes.")
@click.option("--force", is_flag=True, help="Replace other work in DIR, or an unfinished run of other arguments.")
def command(env: str, out: str, settings: dict[str, Any], **options: Any) -> None:
    """Train an agent on ENV, such as fridge, and save its best checkpoint.

    If it is interrupted, the same command goes on from the last checkpoint.
    """
    with warnings.catch_warnings(record=True) as caught:
        kept = train(env, out, progress=True, **options, **settings).training["kept"]
    for warning in caught:
        click.echo(f"Warning: {warning.message}", err=True)
    click.echo(
        f"Kept the checkpoint at {kept['steps']:,} steps, with validation return {kept['validation_return']:.1f}"
    )
    click.echo(f"Wrote {out}")
