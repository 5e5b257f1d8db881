"""The command line.

Each module of `commands` is one command: a function with the module's name. It imports the library inside that
function, so that `--help` stays quick.
"""

import atexit
import gc
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from punctum import __version__
from punctum.cli import commands

# These go through their input once and end, so garbage in cycles cannot pile up.
_BRIEF = {"calibrate", "cluster", "convert", "dwell", "fit", "limits", "merge", "render", "resolution", "undrift"}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"punctum {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Single-molecule localization at the Cramér-Rao bound, with honest error bars. Lengths are in nm."""


def _app(wanted: Sequence[str] = ()) -> typer.Typer:
    """With the `wanted` commands only, if they exist: setting up the others would take longer than many a job."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [name for name in names if name in wanted] or names:
        app.command()(getattr(import_module(f"{commands.__name__}.{name}"), name))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. Bad input ends in one line and status 2."""
    if arguments is None:
        # The process is ours. Searching the libraries' objects for garbage, as they load and again at the end, would
        # take a fifth of a short command's time.
        gc.set_threshold(0 if _BRIEF.intersection(sys.argv[1:2]) else 5000)
        atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            _app(sys.argv[1:2] if arguments is None else arguments[:1])(arguments, prog_name="punctum")
        except (ValueError, TypeError, OSError, MemoryError) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)
