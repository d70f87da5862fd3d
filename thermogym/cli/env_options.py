"""The options of every command that builds an environment."""

import json
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def env_options(several_scenarios: str = "", several_models: str = "") -> Decorator:
    """Add ENV, `--model`, `--scenario` and `--set`. The command receives the last as the dict `settings`.

    The arguments say what a repeated `--scenario` or `--model` does, if it is allowed.
    """
    meaning = f"A shipped model, or a folder from `fit`. {several_models}".strip()
    model = click.option("--model", multiple=bool(several_models), metavar="NAME|DIR", help=meaning)
    scenario = click.option(
        "--scenario",
        multiple=bool(several_scenarios),
        default=["default"] if several_scenarios else "default",
        metavar="NAME|FILE.toml",
        help=f"A scenario that `list` shows, or your own. {several_scenarios}",
    )
    meaning = "A keyword of the environment, such as episode_hours=48 or bands.ROLE=[LOW,HIGH]."
    settings = click.option("--set", "settings", multiple=True, callback=_keywords, metavar="KEY=VALUE", help=meaning)
    return lambda command: click.argument("env")(model(scenario(settings(command))))


def _keywords(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    """A value is JSON or else text. A dot in the key reaches into a dict."""
    keywords: dict[str, Any] = {}
    own = {parameter.name for parameter in context.command.params} - {"env", "settings"}
    for pair in pairs:
        key, _, text = (part.strip() for part in pair.partition("="))
        if not key or not text:
            raise click.BadParameter(f"{pair!r} is not of the form KEY=VALUE.")
        names = key.split(".")
        if names[0] in own:
            raise click.BadParameter(f"{names[0]} has an option of its own: use --{names[0].replace('_', '-')}.")
        if names[0] in ("self", "env", "env_id", "num_envs", "progress", "render_mode", "autoreset_mode"):
            raise click.BadParameter(f"{names[0]} is not a setting of the task.")
        place = keywords
        for name in names[:-1]:
            place = place.setdefault(name, {}) if isinstance(place, dict) else place
        if not isinstance(place, dict) or names[-1] in place:
            raise click.BadParameter(f"{key} is set twice.")
        try:
            place[names[-1]] = json.loads(text)
        except ValueError:
            place[names[-1]] = None if text.lower() == "none" else text
    return keywords
