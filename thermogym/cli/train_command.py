"""`thermogym train`."""

from typing import Any

import click

from thermogym.agents.learning.training import ALGORITHMS, train
from thermogym.cli.env_options import env_options


@click.command("train")
@env_options(several_scenarios="Repeat it for a mix.", several_models="Repeat it for a mix.")
@click.option("--algo", type=str.lower, metavar=f"[{'|'.join(ALGORITHMS)}]", default=ALGORITHMS[0], show_default=True)
@click.option("--out", required=True, metavar="DIR", help="The folder for the agent.")
@click.option("--steps", type=int, metavar="N", help="Environment steps. Each algorithm has its default.")
@click.option("--seed", type=int, default=0, metavar="N", help="Seeds the network and its training episodes.")
@click.option("--force", is_flag=True, help="Replace other work in DIR, or an unfinished run of other arguments.")
def command(env: str, out: str, model: tuple[str, ...], settings: dict[str, Any], **options: Any) -> None:
    """Train an agent on ENV, a plant that `list` shows, and save its best checkpoint.

    If it is interrupted, the same command goes on from the last checkpoint.
    """
    record = train(env, out, model=model or None, progress=True, **options, **settings).training
    ours, theirs = record["kept"]["validation_return"], record["thermostat_validation_return"]
    click.echo(
        f"The agent does {'worse' if ours < theirs else 'better'} than a roughly tuned thermostat.\n"
        f"Its return on validation episodes is {ours:.1f}, against {theirs:.1f}. Higher is better.\n"
        f"Wrote {out}. `thermogym bench` compares it with a fully tuned thermostat, on test episodes."
    )
