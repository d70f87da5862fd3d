"""`thermogym train`."""

import shlex
from typing import Any

import click

from thermogym.agents.learning.training import ALGORITHMS, train
from thermogym.cli.env_options import env_options, fleet_option, is_suite, tasks_option, worker_count


@click.command("train")
@env_options(several_scenarios="Repeat it for a mix.", several_models="Repeat it for a mix.")
@click.option("--algo", type=str.lower, metavar=f"[{'|'.join(ALGORITHMS)}]", default=ALGORITHMS[0], show_default=True)
@click.option("--out", required=True, metavar="DIR", help="The folder for the agent, or for all the suite's.")
@click.option("--steps", type=int, metavar="N", help="Environment steps. Each algorithm has its default.")
@click.option("--seed", type=int, default=0, metavar="N", help="Seeds the network and its training episodes.")
@click.option("--tensorboard", metavar="DIR", help="Also log the learning curve there, for TensorBoard.")
@fleet_option
@tasks_option
@click.option("--jobs", type=int, metavar="N", help="Suite tasks to train at once. Default: one for each core.")
@click.option("--scheduler", metavar="ADDRESS", help="Train the suite's tasks on this Dask cluster instead.")
@click.option("--force", is_flag=True, help="Replace other work in DIR, or an unfinished run of other arguments.")
def command(env: str, out: str, model: tuple[str, ...], settings: dict[str, Any], **options: Any) -> None:
    """Train an agent on ENV, a plant that `list` shows, and save its best checkpoint.

    With `suite` as ENV, it trains one for each standard task, into DIR/TASK/seed-N. If it is interrupted, the same
    command goes on from the last checkpoint.
    """
    shared_out = {name: options.pop(name) for name in ("tasks", "jobs", "scheduler")}
    if is_suite(env, **shared_out):
        from thermogym.bench.suite.tasks import refuse_changes
        from thermogym.bench.suite.training import pattern, train_suite

        refuse_changes(
            model=model or None,
            scenario=options.pop("scenario"),
            fleet=options.pop("fleet"),
            **{"--set": settings or None},
        )
        shared_out["jobs"] = worker_count(shared_out["jobs"], shared_out["scheduler"])
        train_suite(out, progress=True, **shared_out, **options)
        agents = shlex.quote(f"{options['algo']}={pattern(out, '*')}")
        click.echo(f"Wrote {out}. To score it: thermogym bench suite --agents {agents} --out results")
        return
    record = train(env, out, model=model or None, progress=True, **options, **settings).training
    ours, theirs = record["kept"]["validation_return"], record["thermostat_validation_return"]
    rival = "a roughly tuned thermostat" if options["fleet"] is None else "the members' own thermostats"
    click.echo(
        f"The agent does {'worse' if ours < theirs else 'better'} than {rival}.\n"
        f"Its return on validation episodes is {ours:.1f}, against {theirs:.1f}. Higher is better.\n"
        f"Wrote {out}. `thermogym bench` compares it with a fully tuned thermostat, on test episodes."
    )
