"""Making MuJoCo's warnings Python's. Else it writes MUJOCO_LOG.TXT into the working directory."""

import sys
import warnings
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


def catch_mujoco_warnings() -> None:
    """From now on, also if the user's code imports MuJoCo later and builds a model at once."""
    if "mujoco" in sys.modules:
        _redirect(sys.modules["mujoco"])
    elif _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def _redirect(mujoco: Any) -> None:
    if hasattr(mujoco, "set_mju_user_warning"):  # A user's own mujoco.py has none.
        mujoco.set_mju_user_warning(warnings.warn)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _redirect(module)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "mujoco" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec
