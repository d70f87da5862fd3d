"""`thermogym list`."""

import click


@click.command("list")
def command() -> None:
    """List the environments, with their models, scenarios and agents."""
    from thermogym import agents
    from thermogym.envs import ENVIRONMENTS, make_task, plant_name, scenarios
    from thermogym.model import SHIPPED, shipped_models

    for env_id in ENVIRONMENTS:
        plant = plant_name(env_id)
        click.echo(f"{plant} ({env_id})\n  models")
        for name in shipped_models(plant):
            task = make_task(env_id, model=SHIPPED / plant / name)
            label = f"{name} (default)" if name == task.default_model else name
            click.echo(f"    {label:<21}{task.model.source:<15}controls {', '.join(task.action_names)}")
        click.echo(f"  scenarios  {', '.join(scenarios(env_id))}")
        click.echo(f"  agents     {', '.join(agents.names(env_id))}")
