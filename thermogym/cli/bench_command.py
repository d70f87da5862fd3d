"""`thermogym bench`."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from thermogym.cli.env_options import comma_separated, env_options, fleet_option, is_suite, tasks_option, worker_count


@click.command("bench")
@env_options(several_scenarios="Repeat it to run each.", several_models="Repeat it for a fleet of several.")
@click.option("--out", required=True, metavar="DIR", help="The folder for results.csv and report.html.")
@click.option(
    "--agents",
    multiple=True,
    metavar="A,B",
    help="Names, folders from `train`, or module:factory. LABEL=runs/ppo-* enters several training seeds as one agent. "
    "An algorithm that the plant ships no agent of is trained first. Default: all that fit, except mpc and oracle. "
    "In the suite, {task} in a folder stands for each task's name.",
)
@fleet_option
@tasks_option
@click.option(
    "--design-model", metavar="NAME|DIR", help="Tune, train and plan on this model, and score on that of --model."
)
@click.option(
    "--episodes", type=int, metavar="N", help="Test episodes. Default: 100, or 50 in the suite and 30 for a fleet."
)
@click.option("--seed", type=int, default=0, metavar="N", help="Start at the Nth test episode.")
@click.option("--trajectories", is_flag=True, help="Also save every step, as trajectories.csv.")
@click.option("--jobs", type=int, metavar="N", help="Worker processes, or 0 for none. Default: one for each core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option("--cache", metavar="DIR", help="Keep the results of thermogym's agents here, and reuse them.")
@click.option("--force", is_flag=True, help="Replace DIR even if it holds other work.")
def command(env: str, out: str, agents: tuple[str, ...], settings: dict[str, Any], **options: Any) -> None:
    """Compare agents with the tuned thermostat on ENV: a plant that `list` shows, or `suite` for the standard tasks.

    If it is interrupted, the same command goes on from the agents that had finished.
    """
    from thermogym.bench import run

    suite = is_suite(env, tasks=options["tasks"])
    options["jobs"] = worker_count(options["jobs"], options["scheduler"])
    if len(options["scenario"]) == 1:
        (options["scenario"],) = options["scenario"]
    if len(models := options["model"]) > 1 and options["fleet"] is None:
        raise click.UsageError(f"--model is given {len(models)} times. Only a --fleet takes several.")
    options["model"] = list(models) if len(models) > 1 else next(iter(models), None)
    options = {name: value for name, value in options.items() if value is not None}
    results = run(env, out, agents=comma_separated(agents), progress=True, **options, **settings)
    part = "suite.tables" if suite else "fleet.findings" if "fleet" in options else "reporting.findings"
    as_text = resolve_name(f"thermogym.bench.{part}:as_text")
    click.echo(as_text(results))
    click.echo(f"\nWrote {Path(out) / ('suite.csv' if suite else 'results.csv')} and {Path(out) / 'report.html'}")
    if results.failures:
        raise click.ClickException("\n".join(f"{name} failed. {why}" for name, why in results.failures.items()))
