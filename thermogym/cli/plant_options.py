"""Command-line options made from the plants' options dataclasses."""

from collections.abc import Mapping
from dataclasses import fields
from typing import get_args, get_type_hints

import click


def options_of(options_class: type) -> list[click.Option]:
    """An option for each field declared with `thermogym.options.option`. One that isn't given arrives as None."""
    annotations, made = get_type_hints(options_class), []
    for each in (each for each in fields(options_class) if "help" in each.metadata):
        kind = (get_args(annotations[each.name]) or [annotations[each.name]])[0]
        flag, text = [f"--{each.name.replace('_', '-')}"], each.metadata["help"]
        if kind is bool:
            made.append(click.Option(flag, is_flag=True, default=None, help=text))
            continue
        if each.default is not None:
            text += f" Default: {each.default:{'g' if kind is float else ''}}."
        made.append(
            click.Option(flag, type=each.metadata["parse"] or kind, metavar=each.metadata["metavar"], help=text)
        )
    return made


def merged_options(classes_by_plant: Mapping[str, type]) -> list[click.Option]:
    """The options of several plants for one command. Each one's help says which plants take it."""
    merged: dict[str, click.Option] = {}
    takers: dict[str, dict[str | None, list[str]]] = {}
    for plant, options_class in classes_by_plant.items():
        for option in options_of(options_class):
            merged.setdefault(option.opts[0], option)
            takers.setdefault(option.opts[0], {}).setdefault(option.help, []).append(plant)
    for flag, option in merged.items():
        option.help = " ".join(f"[{', '.join(plants)}] {text}" for text, plants in takers[flag].items())
    return list(merged.values())
