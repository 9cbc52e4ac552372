"""The `lake` command."""

import errno
import gc
import importlib
import io
import os
import pkgutil
import signal
import sys

import click

from lake_app import commands, terminal
from lake_format.errors import LakeError


class _Commands(click.Group):
    """Each module of `lake_app.commands` is a command, and imports what it needs only when it runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            from lake_format.names import did_you_mean

            ctx.fail(f"No such command {cmd_name!r}.{did_you_mean(cmd_name, self.list_commands(ctx))}")
        return importlib.import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.option("--lake", "folder", metavar="DIR", help="The lake's folder. Default: LAKE_HOME, else the current folder.")
@click.version_option(package_name="training-data-lake")
@click.pass_context
def cli(context: click.Context, folder: str | None) -> None:
    """Turn raw files into screened, deduplicated, tokenized versions of a dataset.

    Start with `lake demo` to see it work on sample data, or with `lake init DIR` to make your own lake.

    Where a command takes REF, give a version such as web@3, or a dataset's name such as web for its latest live
    version.
    """
    context.obj = folder


def run() -> int:
    """As a process of its own."""
    # Imports make many lasting objects. Collecting among them, at exit too, costs a quarter of a short command.
    gc.set_threshold(1_000_000, 20, 20)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> int:
    terminal.show_logs()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that cannot show every character
    try:
        status = cli.main(arguments, "lake", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except LakeError as error:
        terminal.fail(error)
        return error.exit_status
    except (click.Abort, KeyboardInterrupt):
        terminal.note("Stopped. Finished work is kept: run the command again to go on.")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # else the flush at exit fails as well
        return 1
    except OSError as error:
        fix = " Free some space and run it again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        terminal.fail(LakeError(f"{error.filename or 'The system'}: {error.strerror or error}.{fix}"))
        return 1
    return status if isinstance(status, int) else 0
