"""The program ``punctum``: finding its commands, and running one."""

import atexit
import gc
import io
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import nullcontext

import click

from punctum import __version__
from punctum.cli import messages
from punctum.cli.catalogue import command_named, command_names
from punctum.cli.invocation import runnable
from punctum.cli.parsing import parser_for
from punctum.cli.progress import at_work
from punctum.cli.signals import interrupted_by_signals

_SECONDS_WITHOUT_COLLECTIONS = 3  # most commands have ended by then, and little garbage can have piled up
_OBJECTS_BETWEEN_COLLECTIONS = 5000  # Python's own default is 700


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command and exits. Bad input ends in one line and status 2, and a bug in status 1."""
    words = sys.argv[1:] if arguments is None else list(arguments)
    name = next((word for word in words if not word.startswith("-")), "")
    own_options = words[: words.index(name)] if name else words
    if arguments is None:  # the process is ours
        _collect_less_garbage()
        _escape_unprintable_letters()

    program = build_program(only=name)
    parameters = program.commands[name].params if name in program.commands else ()
    signals = nullcontext() if name == "gui" else interrupted_by_signals()  # Qt's loop would keep a handler waiting
    signs_of_life = nullcontext() if name == "gui" else at_work(name)
    with signals, signs_of_life, messages.spelling_for(parameters) as speller, warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: messages.show_warning(message, speller)
        try:
            program(arguments, prog_name="punctum")
        except Exception as error:
            sys.exit(messages.show_error(error, speller, with_traceback="--traceback" in own_options))


def build_program(only: str = "") -> click.Group:
    """The parser of the command line.

    If `only` names a command, the others are left out, since setting them up would take longer than many a job.
    """
    names = command_names()
    if only in names:
        names = [only]
    program = _Program(
        "punctum",
        commands=[parser_for(runnable(command_named(name))) for name in names],
        help="Single-molecule localization at the Cramér-Rao bound, with honest error bars. Lengths are in nm.",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    click.version_option(__version__, message="punctum %(version)s", help="Print the version.")(program)
    click.option("--traceback", is_flag=True, help="Show where in the code an error arose.")(program)
    return program


class _Program(click.Group):
    def invoke(self, context: click.Context) -> None:
        """Click would end an interrupted command with the status of a bug."""
        try:
            super().invoke(context)
        except KeyboardInterrupt:
            sys.exit(messages.INTERRUPTED)


def _collect_less_garbage() -> None:
    """Searching the libraries' objects, as they load and again at the end, takes a fifth of a short command's time."""
    gc.disable()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    timer = threading.Timer(_SECONDS_WITHOUT_COLLECTIONS, gc.enable)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)


def _escape_unprintable_letters() -> None:
    """Windows gives a pipe the local code page, which lacks most letters. Python's own errors are escaped likewise."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
