"""A digest of the code behind an environment, so that an edit to the task can be noticed.

Comments, layout and the place of the files do not count. Gymnasium's own code does not either:
its ids carry a version.
"""

import ast
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

from sac_cli.envs import ids
from sac_cli.envs.layers import nested

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_FRAMEWORKS = ("gymnasium", "torch", "builtins", "typing", "abc")
_PLAIN = (bool, int, float, str, tuple, type(None))


def fingerprint(env_id: str, env: Any) -> str | None:
    """None if all of it is Gymnasium's."""
    classes = {kind for layer in nested(env) for kind in type(layer).__mro__}
    classes = {kind for kind in classes if kind.__module__.partition(".")[0] not in _FRAMEWORKS}
    # A script also holds the seeds and settings of the day, so only its classes count.
    parts = {_class_text(kind) for kind in classes if kind.__module__ == "__main__"}
    modules = {kind.__module__ for kind in classes} - {"__main__"}
    located = ids.file_and_name(env_id)
    if not located and ":" in env_id:
        modules.add(env_id.rpartition(":")[0])
    sources: dict[Path, str] = {}
    if located:
        _read(located[0], located[0].parent, sources)
    for name in modules:
        if file := getattr(sys.modules.get(name), "__file__", None):
            depth = name.count(".") + (Path(file).stem == "__init__")
            _read(Path(file), Path(file).parents[depth], sources)
    parts |= set(sources.values())
    return hashlib.sha256("\0".join(sorted(parts)).encode()).hexdigest()[:8] if parts else None


def _read(file: Path, root: Path, sources: dict[Path, str]) -> None:
    """The file and, unless it is installed, all that it imports from below `root`."""
    if file in sources or not file.is_file():
        return
    with suppress(SyntaxError, ValueError, OSError):  # It may be compiled code.
        tree = ast.parse(file.read_bytes())
        sources[file] = ascii(ast.unparse(tree))
        if not any(map(file.is_relative_to, _INSTALLED)):
            for path in _imports(tree, file, root):
                _read(path.with_name(f"{path.name}.py"), root, sources)
                _read(path / "__init__.py", root, sources)


def _imports(tree: ast.AST, file: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (root.joinpath(*alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = file.parents[node.level - 1] if node.level else root
            module = base.joinpath(*(node.module or "").split("."))
            yield from (module, *(module / alias.name for alias in node.names))


def _class_text(kind: type) -> str:
    seen: set[int] = set()
    return ascii([(name, _text(value, seen)) for name, value in vars(kind).items()])


def _text(value: Any, seen: set[int]) -> Any:
    """A constant, or a function with the script's constants and functions that it uses."""
    value = inspect.unwrap(getattr(value, "fget", value))
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_text(const, seen) for const in value.co_consts]
    if not inspect.isfunction(value) or value.__module__ != "__main__" or id(value) in seen:
        return None
    seen.add(id(value))
    used = sorted(inspect.getclosurevars(value).globals.items())
    parts = value.__code__, value.__defaults__, *(item for _, item in used)
    return [_text(part, seen) for part in parts]
