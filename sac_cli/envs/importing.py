"""Importing the code that an id names: a module, or a file with its neighbours."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from types import ModuleType
from typing import Any

from sac_cli.config import rules
from sac_cli.envs.faults import OLD_API, users_code
from sac_cli.errors import UsageError, did_you_mean


class _Script:
    """A file, imported as a script would be: with its own folder first on the path."""

    def __init__(self, file: Path, kind: str = "env") -> None:
        self.file, self._modules_before = file, set(sys.modules)
        self._who = "The environment" if kind == "env" else f"The {kind.removesuffix('s')}"
        self._stamps: dict[Path, int] | None = None
        spec = importlib.util.spec_from_file_location(f"sac_cli_{kind}_{file.stem}", file)
        assert spec is not None
        self.module = importlib.util.module_from_spec(spec)

    def run(self) -> None:
        sys.modules[self.module.__name__] = self.module
        sys.path.insert(0, str(self.file.parent))
        with _importing(self.file.name, self._who):
            exec(compile(self.file.read_bytes(), self.file, "exec"), vars(self.module))
        self._stamps = {path: _stamp(path) for path in (self.file, *self.neighbours().values())}

    def is_current(self) -> bool:
        return bool(self._stamps and all(_stamp(p) == at for p, at in self._stamps.items()))

    def forget(self) -> None:
        """Another folder may have neighbours of the same names, and an edited one is stale."""
        for name in self.neighbours():
            del sys.modules[name]
        if str(self.file.parent) in sys.path:
            sys.path.remove(str(self.file.parent))
        importlib.invalidate_caches()

    def neighbours(self) -> dict[str, Path]:
        found = {}
        for name in sys.modules.keys() - self._modules_before:
            package = name.partition(".")[0]
            module = sys.modules[name]
            origin = getattr(module, "__file__", None) or next(
                iter(vars(module).get("__path__", ())), ""
            )
            path, beside = Path(origin), self.file.parent / package
            is_beside = (path.parent, path.stem) == (
                self.file.parent,
                package,
            ) or path.is_relative_to(beside)
            if is_beside and package not in self._modules_before:
                found[name] = path
        return found


_latest: _Script | None = None


def import_file(file: Path) -> ModuleType:
    """Imports it again only after another file, or after an edit, as happens beside a notebook."""
    global _latest
    if _latest is None or _latest.file != file or not _latest.is_current():
        if _latest is not None:
            _latest.forget()
        _latest = _Script(file)
        _latest.run()
    return _latest.module


def _fresh_modules(file: Path, kind: str) -> Iterator[ModuleType]:
    """Each is new, as are the neighbours that it imports, whatever was imported before."""
    while True:
        script = _Script(file, kind)
        script.run()
        neighbours = script.neighbours()
        sys.path.remove(str(file.parent))
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))  # For what it imports later.
        yield script.module
        for name in neighbours:
            sys.modules.pop(name, None)


def definitions(named: str, setting: str) -> Iterator[Any]:
    """What `file.py:Name` or `module:Name` names. A file is run anew for each."""
    source, _, name = named.rpartition(":")
    if not source or named.endswith(".py"):
        raise UsageError(f"{setting}={named} must name something in a file, as in FILE.py:NAME.")
    modules: Iterator[ModuleType] = map(import_module, repeat(source))
    if source.endswith(".py"):
        if not (file := rules.path(source).absolute()).is_file():
            raise UsageError(f"There is no file {file}. Check the path in {setting}=.")
        modules = _fresh_modules(file, setting.rpartition(".")[2])
    for module in modules:
        if (found := getattr(module, name, None)) is None:
            hint = did_you_mean(name, vars(module)) or " Check the name after the colon."
            raise UsageError(f"{source} has no function or class {name}.{hint}")
        yield found


def import_module(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    with _importing(name):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if f"{name}.".startswith(f"{error.name}."):
                raise UsageError(
                    f"There is no module {name}. Install it, or name a file: env=file.py:Class"
                ) from None
            raise


def _stamp(path: Path) -> int:
    return path.stat().st_mtime_ns if path.is_file() else 0


@contextmanager
def _importing(name: str, who: str = "The environment") -> Iterator[None]:
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # No __pycache__ left behind.
    with users_code(f"while {name} was imported", who):
        try:
            yield
        except ModuleNotFoundError as error:
            if error.name == "gym":
                raise UsageError(OLD_API.format(f"{name} imports gym")) from None
            raise
        finally:
            sys.dont_write_bytecode = before
