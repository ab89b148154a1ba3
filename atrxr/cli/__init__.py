"""The command line: argument parsing and printing only.

Each public module of this package defines a `command`. It imports the library inside that function,
so that help is instant.
"""

import logging
import pkgutil
import sys
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module

import click

from .. import __version__
from ..core.terminal import Printable, printable, printable_lines
from ._options import refuse_repeats


class Commands(click.Group):
    """The commands of this package's modules, with each expected error told in one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [info.name for info in pkgutil.iter_modules(__path__) if info.name[0] != "_"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f".{cmd_name}", __name__).command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            refuse_repeats(command, click.Context(command, ctx, name), rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> object:
        try:
            with redirect_stdout(Printable(sys.stdout)):
                return super().invoke(ctx)
        except click.UsageError as error:
            raise click.UsageError(printable_lines(error.format_message())) from None
        except BrokenPipeError:
            raise  # click ends quietly, as `atrxr info | head` expects
        except (ValueError, OSError, ImportError) as error:
            raise click.ClickException(printable(str(error).replace("\n", " "))) from None


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(cls=Commands, name="atrxr", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="atrxr")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Measure how hard images are for a target detector, over archives of any size."""
    logger, handler = logging.getLogger("atrxr"), _Echo()
    ctx.call_on_close(partial(logger.setLevel, logger.level))
    ctx.call_on_close(partial(logger.removeHandler, handler))
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
