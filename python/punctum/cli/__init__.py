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
from typing import Annotated, Any

import typer

from punctum import __version__
from punctum.cli import commands, messages

# These go through their input once and end, so garbage in cycles cannot pile up.
_BRIEF = {"calibrate", "cluster", "convert", "dwell", "fit", "limits", "merge", "render", "resolution", "undrift"}
_OBJECTS_BETWEEN_COLLECTIONS = 5000  # for the others; Python's own default is 700


def _show_version(asked: bool) -> None:
    if asked:
        print(f"punctum {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
    traceback: Annotated[bool, typer.Option("--traceback", help="Show where in the code an error arose.")] = False,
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
    """Run a command and exit. Bad input ends in one line and status 2, and a bug in status 1."""
    words = sys.argv[1:] if arguments is None else list(arguments)
    name = next((word for word in words if not word.startswith("-")), "")
    own_options = words[: words.index(name)] if name else words
    if arguments is None:
        # The process is ours. Searching the libraries' objects for garbage, as they load and again at the end, would
        # take a fifth of a short command's time.
        gc.set_threshold(0 if name in _BRIEF else _OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    program: Any = typer.main.get_command(_app([name]))
    speller = messages.speller_for(program.commands[name].params if name in program.commands else ())
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: messages.show_warning(message, speller)
        try:
            program(arguments, prog_name="punctum")
        except Exception as error:
            sys.exit(messages.show_error(error, speller, with_traceback="--traceback" in own_options))
