"""`thermogym bench`."""

from pathlib import Path
from typing import Any

import click

from thermogym.cli.env_options import env_options


@click.command("bench")
@env_options(several_scenarios="Repeat it to run each.")
@click.option("--out", required=True, metavar="DIR", help="The folder for results.csv and report.html.")
@click.option(
    "--agents",
    multiple=True,
    metavar="A,B",
    help="Names, folders from `train`, or module:factory. LABEL=runs/ppo-* enters several training seeds as one agent. "
    "An algorithm that the plant ships no agent of is trained first. Default: all that fit, except mpc and oracle.",
)
@click.option(
    "--design-model", metavar="NAME|DIR", help="Tune, train and plan on this model, and score on that of --model."
)
@click.option("--episodes", type=int, default=100, show_default=True, metavar="N", help="Test episodes for each agent.")
@click.option("--seed", type=int, default=0, metavar="N", help="Start at the Nth test episode.")
@click.option("--trajectories", is_flag=True, help="Also save every step, as trajectories.csv.")
@click.option("--jobs", type=int, metavar="N", help="Worker processes, or 0 for none. Default: one for each core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option("--cache", metavar="DIR", help="Keep the results of thermogym's agents here, and reuse them.")
@click.option("--force", is_flag=True, help="Replace DIR even if it holds other work.")
def command(
    env: str, out: str, agents: tuple[str, ...], jobs: int | None, settings: dict[str, Any], **options: Any
) -> None:
    """Compare agents with the tuned thermostat on ENV, a plant that `list` shows.

    If it is interrupted, the same command goes on from the agents that had finished.
    """
    from loky import cpu_count

    from thermogym.bench import run

    if jobs is not None and options["scheduler"]:
        raise click.UsageError("Give --jobs or --scheduler, not both: a cluster uses all its workers.")
    names = [name.strip() for name in ",".join(agents).split(",") if name.strip()]
    jobs = cpu_count() if jobs is None else jobs
    if len(options["scenario"]) == 1:
        (options["scenario"],) = options["scenario"]
    results = run(env, out, agents=names or None, jobs=jobs, progress=True, **options, **settings)
    from thermogym.bench.reporting.findings import as_text

    click.echo(as_text(results))
    click.echo(f"\nWrote {Path(out) / 'results.csv'} and {Path(out) / 'report.html'}")
    if results.failures:
        raise click.ClickException("\n".join(f"{name} failed. {why}" for name, why in results.failures.items()))
