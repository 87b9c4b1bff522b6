"""A digest of the code behind an environment, so that an edit to the task can be noticed.

Comments, layout and the place of the files do not count. Gymnasium's own code does not either:
its ids carry a version.
"""

import ast
import dis
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from types import CodeType
from typing import Any

import gymnasium as gym

from sac_cli.envs import ids
from sac_cli.envs.layers import is_framework, users_classes

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_PLAIN = (bool, int, float, str, tuple, type(None))


def fingerprint(env_id: str, env: Any) -> str | None:
    """None if all of it is Gymnasium's."""
    makers = [*users_classes(env), *filter(None, [_entry_point(env_id)])]
    # A script also holds the seeds and settings of the day, so only what makes the task counts.
    parts = {_script_text(maker) for maker in makers if _module(maker) == "__main__"}
    modules = {
        name for name in map(_module, makers) if name != "__main__" and not is_framework(name)
    }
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


def _entry_point(env_id: str) -> Any:
    spec = gym.registry.get(env_id.rpartition(":")[2])
    if spec and isinstance(spec.entry_point, str):
        module, _, name = spec.entry_point.partition(":")
        return getattr(sys.modules.get(module), name, None)
    return spec and spec.entry_point


def _module(maker: Any) -> str:
    return str(getattr(getattr(maker, "func", maker), "__module__", ""))  # Through a `partial`.


def _read(file: Path, root: Path, sources: dict[Path, str]) -> None:
    """The file and, unless it is installed, all that it imports and is not."""
    if file in sources or not file.is_file():
        return
    with suppress(SyntaxError, ValueError, OSError):  # It may be compiled code.
        tree = ast.parse(file.read_bytes())
        sources[file] = ascii(ast.unparse(tree))
        if not _is_installed(file):
            for path in _imports(tree, file, root):
                _read(path.with_name(f"{path.name}.py"), root, sources)
                _read(path / "__init__.py", root, sources)


def _imports(tree: ast.AST, file: Path, root: Path) -> Iterator[Path]:
    """Without their endings. Below `root`, or wherever a module of that name has been found."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            yield from (module, *(module / alias.name for alias in node.names))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names]
            if isinstance(node, ast.ImportFrom):
                names = [str(node.module), *(f"{node.module}.{name}" for name in names)]
            for name in filterfalse(is_framework, names):
                yield root.joinpath(*name.split("."))
                found = Path(getattr(sys.modules.get(name), "__file__", None) or _INSTALLED[0])
                if not _is_installed(found):
                    yield found.with_suffix("")


def _is_installed(file: Path) -> bool:
    return "site-packages" in file.parts or any(map(file.is_relative_to, _INSTALLED))


def _script_text(maker: Any) -> str:
    seen: set[int] = set()
    members = vars(maker) if inspect.isclass(maker) else {"": getattr(maker, "func", maker)}
    return ascii([(name, _text(value, seen)) for name, value in members.items()])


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
    used = [value.__globals__.get(name) for name in _names(value.__code__)]
    parts = value.__code__, value.__defaults__, *used
    return [_text(part, seen) for part in parts]


def _names(code: CodeType) -> Iterator[str]:
    """The globals that it reads, also in its lambdas."""
    yield from (i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
