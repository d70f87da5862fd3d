"""`thermogym train`."""

from typing import Any

import click

from thermogym.agents.training import ALGORITHMS, train
from thermogym.cli.env_options import env_options


@click.command("train")
@env_options(several_scenarios=True)
@click.option("--algo", type=click.Choice(list(ALGORITHMS), case_sensitive=False), required=True)
@click.option("--out", required=True, metavar="DIR", help="The folder for the agent.")
@click.option("--steps", type=int, metavar="N", help="Environment steps. The default takes about 3 minutes.")
@click.option("--seed", type=int, default=0, metavar="N", help="Seeds the network and its training episodes.")
@click.option("--force", is_flag=True, help="Replace DIR even if it holds other work.")
def command(env: str, out: str, settings: dict[str, Any], **options: Any) -> None:
    """Train an agent on ENV, such as fridge, and save its best checkpoint."""
    kept = train(env, out, progress=True, **options, **settings).training["kept"]
    click.echo(
        f"Kept the checkpoint at {kept['steps']:,} steps, with validation return {kept['validation_return']:.1f}"
    )
    click.echo(f"Wrote {out}")
