"""What all commands share: help, messages and exit statuses."""

import atexit
import codecs
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TextIO

from rich.console import Console
from rich.text import Text

from sac_cli.errors import RunError, UsageError, conceal

_IN_ASCII = {"α": "alpha", "±": "+/-", "–": "-", "…": "..."}


def _spell_out(error: Any) -> tuple[str | bytes, int]:
    """For a stream that lacks a character. A path's undecodable bytes go out as they came."""
    character = error.object[error.start]
    if "\udc80" <= character <= "\udcff":
        return os.fsencode(character), error.start + 1
    return _IN_ASCII.get(character, ascii(character)[1:-1]), error.start + 1


codecs.register_error("sac-cli", _spell_out)


class _Forgiving:
    """A stream whose failure ends only the output. A closed pipe must not cost a run."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream, self.lost = stream or io.StringIO(), False
        self.edit: Callable[[str], str] = str

    def write(self, text: str) -> int:
        try:
            self._stream.write(self.edit(text))
            self._stream.flush()
        except OSError:
            self.lost = True
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _console(stream: Any) -> Console:
    """Users' words are never markup, and a command to paste is never broken across lines."""
    return Console(file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True)


_stdout, _stderr = _Forgiving(sys.stdout), _Forgiving(sys.stderr)
out, err = _console(_stdout), _console(_stderr)


def conceal_secrets() -> None:
    """For output that goes into a run's files."""
    _stdout.edit = _stderr.edit = conceal


def run_command(help_text: str, command: Callable[[list[str]], int]) -> NoReturn:
    arguments = sys.argv[1:]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="sac-cli")
    sys.stdout, sys.stderr = _stdout, _stderr  # For what the environment prints too.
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
    """On a terminal it wraps between words. In a file it stays one line."""
    note = Text.assemble(("Note: ", "bold yellow"), plain(message))
    console.print(note, soft_wrap=not console.is_terminal)


def show_command(purpose: str, command: str) -> None:
    text = Text.assemble(purpose, "\n", (plain(command), "bold cyan"))
    out.print(text)
    if _stdout.lost:  # Ctrl-C also ends the `tee` that the output went to.
        err.print(text)


def plain(text: object) -> str:
    """Text that cannot steer the terminal."""
    return "".join(
        c if c.isprintable() or c == "\n" or "\udc80" <= c <= "\udcff" else repr(c)[1:-1]
        for c in str(text)
    )
