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
    settings = settings_option("A keyword of the environment, such as episode_hours=48 or bands.ROLE=[LOW,HIGH].")
    return lambda command: click.argument("env")(model(scenario(settings(command))))


def settings_option(meaning: str) -> Decorator:
    return click.option("--set", "settings", multiple=True, callback=_keywords, metavar="KEY=VALUE", help=meaning)


def comma_separated(given: tuple[str, ...]) -> list[str] | None:
    """Of an option that may also be repeated."""
    return [name.strip() for name in ",".join(given).split(",") if name.strip()] or None


tasks_option = click.option(
    "--tasks",
    multiple=True,
    callback=lambda context, option, given: comma_separated(given),
    metavar="A,B",
    help="Only these of the suite's tasks.",
)


fleet_option = click.option("--fleet", type=int, metavar="N", help="Control a fleet of N plants, in place of one.")


def is_suite(env: str, **only_for_it: Any) -> bool:
    from thermogym.bench.suite.tasks import NAMES

    if env not in NAMES and (given := [name for name, value in only_for_it.items() if value is not None]):
        raise click.UsageError(f"--{given[0]} is only for the suite, and not for {env}.")
    return env in NAMES


def worker_count(jobs: int | None, scheduler: str | None) -> int:
    from loky import cpu_count

    if jobs is not None and scheduler:
        raise click.UsageError("Give --jobs or --scheduler, not both: a cluster uses all its workers.")
    return cpu_count() if jobs is None else jobs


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
