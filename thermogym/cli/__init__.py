"""The command line. Each command parses, calls the library and prints; heavy imports wait until it runs."""

import io
import sys
import warnings
from collections import Counter
from pkgutil import resolve_name
from typing import Any

import click

from thermogym.cli.stopping import stopping_cleanly
from thermogym.errors import ThermogymError, unknown_name
from thermogym.processes import share_the_gpu

COMMANDS = ("list", "demo", "inspect", "fit", "study", "predict", "train", "bench", "record", "export")


class SuggestingGroup(click.Group):
    """It suggests the nearest command, and refuses a repeated option, of which click would keep only the last."""

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self.list_commands(ctx) and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(str(unknown_name("command", args[0], self.list_commands(ctx))))
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            context = click.Context(command, ctx, name)
            for option, count in Counter(command.make_parser(context).parse_args(list(rest))[2]).items():
                if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                    context.fail(f"{option.opts[0]} is given {count} times, but {name} takes only one.")
        return name, command, rest


class _Commands(SuggestingGroup):
    def main(self, *args: Any, **keywords: Any) -> Any:
        # Windows gives a pipe or a file a code page that lacks Δ, − and most people's alphabets.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        share_the_gpu()
        return super().main(*args, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"thermogym.cli.{cmd_name}_command:command") if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with stopping_cleanly(), warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `thermogym list | head` should
        except (ThermogymError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Use fewer episodes, draws or rows.") from error


@click.group(cls=_Commands)
@click.version_option(package_name="thermogym")
def main() -> None:
    """Turn a measured log into a calibrated Gymnasium environment, and compare controllers on it."""
