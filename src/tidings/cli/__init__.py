"""The `tidings` command. Subcommands use lazy imports, so that each loads only the modules that it needs."""

import gc
import os
import signal
import sys
from typing import NoReturn

import click

from tidings import __version__
from tidings.cli.common import Invocation, common_options
from tidings.cli.subcommands import SUBCOMMANDS, LazyGroup
from tidings.errors import UsageError, explain
lazy from tidings.cli.terminal import safe_line


@click.group(
    cls=LazyGroup,
    commands=SUBCOMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, "-v", "--version", message="tidings %(version)s")
@common_options
def cli() -> None:
    """One live feed of what is happening in your projects.

    To begin: tidings up PATH-OR-URL...
    """


def main() -> NoReturn:
    """Exit with 0 if all is done, 1 if something failed, and 2 if the call was wrong."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _interrupt_again
    # Imports and batches make many objects and few cycles, so the default threshold mostly finds nothing.
    gc.set_threshold(20_000)
    # A thread that runs git or talks to a server needs the interpreter back after every system call.
    sys.setswitchinterval(0.0005)
    invocation = Invocation()
    try:
        status = cli.main(prog_name="tidings", standalone_mode=False, obj=invocation)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = 2
    except click.UsageError as error:
        status = _fail(2, f"{error.format_message()} (see {error.ctx.command_path if error.ctx else 'tidings'} --help)")
    except click.Abort, KeyboardInterrupt:
        status = _fail(1, "stopped before the end")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains of it again at exit
        status = 1
    except Exception as error:
        invocation.log().debug("The command failed", exc_info=True)
        status = _fail(2 if isinstance(error, UsageError) else 1, explain(error))
    gc.freeze()  # or Python looks through every object for cycles on its way out
    sys.exit(status or 0)


def _interrupt_again(unraisable: sys.UnraisableHookArgs) -> None:
    """Python drops a Ctrl-C that lands in a finalizer, so send it again a moment later."""
    if unraisable.exc_type is KeyboardInterrupt:
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGTERM))
        signal.setitimer(signal.ITIMER_REAL, 0.01)
    else:
        sys.__unraisablehook__(unraisable)


def _fail(status: int, message: str) -> int:
    print(f"tidings: {safe_line(message)}", file=sys.stderr)
    return status
