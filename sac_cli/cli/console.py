"""What all commands share: help, messages and exit statuses."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from rich.console import Console
from rich.text import Text

from sac_cli.errors import RunError, UsageError

# Users' words are never markup, and a command to paste is never broken across lines.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def run_command(help_text: str, command: Callable[[list[str]], int]) -> NoReturn:
    arguments = sys.argv[1:]
    # BLAS starts a thread for each core as it loads. One is quicker here, and never fights.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    # Loading the libraries makes a million objects that live to the end. Spare the collector.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        if {"-h", "--help"} & set(arguments):
            styled = Text(help_text.strip())
            styled.highlight_regex(r"(?m)^[A-Z][\w ]+$", "bold")
            styled.highlight_regex(r"(?m)^  sac-.*$", "cyan")
            out.print(styled)
            sys.exit(0)
        sys.exit(command(arguments))
    except (UsageError, RunError) as error:
        show_error(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def show_error(message: str) -> None:
    err.print(Text.assemble(("Error: ", "bold red"), plain(message)))


def show_note(message: str, console: Console = out) -> None:
    console.print(Text.assemble(("Note: ", "bold yellow"), plain(message)))


def show_command(purpose: str, command: str) -> None:
    out.print(purpose)
    out.print(plain(command), style="bold cyan")


def plain(text: object) -> str:
    """Text that cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))
