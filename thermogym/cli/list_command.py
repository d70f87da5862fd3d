"""`thermogym list`."""

import click

from thermogym.plant import registered_plants


@click.command("list")
def command() -> None:
    """List the environments, with their models, scenarios and agents, and the suite's tasks."""
    from thermogym import agents
    from thermogym.bench.suite.tasks import VERSION, suite
    from thermogym.fleet.control.catalog import RULES
    from thermogym.fleet.keywords import SCENARIOS
    from thermogym.tasks import make_task

    for plant in registered_plants().values():
        click.echo(f"{plant.name} ({plant.env_id})\n  models")
        for name, model in plant.models.items():
            task = make_task(plant.name, model=model)
            label = f"{name} (default)" if name == plant.default_model else name
            click.echo(f"    {label:<21}{task.model.source:<15}controls {', '.join(task.action_names)}")
        click.echo(f"  scenarios  {', '.join(task.scenarios)}")
        click.echo(f"  agents     {', '.join(agents.names(plant.name))}")
    click.echo(f"--fleet N, of any plant\n  scenarios  {', '.join(SCENARIOS)}, and the plant's")
    click.echo(f"  agents     {', '.join(RULES)}, and the plant's")
    click.echo(f"suite ({VERSION})\n  tasks      {', '.join(each.name for each in suite())}")
