"""Config folders as Hydra sees them, through two of its plugin interfaces.

Hydra's own reader trips over a byte-order mark and has no limits. Ours also spells out shorthands
such as `alpha: 0.2`, and puts our groups into the primary config's defaults list.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import MISSING, OmegaConf

from sac_cli.config.files import read_yaml
from sac_cli.config.schema import KEYS, KWARGS, Settings, flatten, is_known, nest
from sac_cli.config.shorthands import expand
from sac_cli.errors import UsageError, did_you_mean

_PACKAGE = Path(__file__).parent.parent
# A wheel carries them inside the package. In a checkout they lie beside it.
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

GROUPS, LAST_GROUPS = ("env", "algo", "networks", "alpha"), ("experiment", "search")
# A choice of these only names the task or the algorithm. What comes with it lies beneath all files.
PRESETS = {"env": "env.id", "algo": "algo"}
NO_PRIMARY = "_nothing_"  # The primary config under which an option is composed alone.
NOT_SETTINGS = ("defaults", "hydra", "grids")
# Hydra's options that we ship with safer defaults.
STAND_INS = {"optuna": "optuna_for_returns", "submitit_slurm": "slurm"}


@dataclass
class Folders:
    """The user's, which come before ours."""

    paths: list[Path] = field(default_factory=list)
    primary: str = "config"
    whole_presets: bool = False
    origins: dict[str, Path] = field(default_factory=dict)  # The file of each unknown key.

    def options(self, group: str) -> list[str]:
        folders = (*self.paths, SHIPPED)
        return sorted({file.stem for folder in folders for file in (folder / group).glob("*.yaml")})

    def find(self, group: str, option: object) -> Path:
        files = (folder / group / f"{option}.yaml" for folder in (*self.paths, SHIPPED))
        if file := next(filter(Path.is_file, files), None):
            return file
        other = {"alpha": ", or a number", "networks": ", or a list of widths"}.get(group, "")
        raise UsageError(
            f"There is no {group}={option}.{did_you_mean(str(option), self.options(group))} "
            f"The choices are {', '.join(self.options(group))}{other}."
        )

    def read(self, file: Path, package: str = "_global_") -> tuple[Settings, dict[str, Any], str]:
        """A file's settings, its other keys, and its package, which its header may give."""
        data = read_yaml(file)
        header = re.match(r"\s*(?:#.*\s*)*?#\s*@package\s+(\S+)", file.read_text("utf-8-sig"))
        package = header[1] if header else package
        others = nest({k: data.pop(k) for k in list(data) if str(k).split(".")[0] in NOT_SETTINGS})
        try:
            settings = expand(flatten(data), self._choice) if package == "_global_" else data
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from None
        prefix = "" if package == "_global_" else f"{package}."
        self.origins |= {f"{prefix}{k}": file for k in settings if not is_known(f"{prefix}{k}")}
        return settings, others, package

    def _choice(self, group: str, option: object) -> Settings:
        settings, _, package = self.read(self.find(group, option), group)
        return settings if package == "_global_" else flatten({package: settings})

    @contextmanager
    def searched(self) -> Iterator[None]:
        token = _searched.set(self)
        try:
            yield
        finally:
            _searched.reset(token)


_searched: ContextVar[Folders | None] = ContextVar("searched", default=None)


def as_source(entry: object) -> str:
    """An entry of `hydra.searchpath`, read by our reader if it is a folder."""
    text = str(entry).removeprefix("file://")
    return text if "://" in text else f"sac://{text}"


class FolderSearchPath(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if folders := _searched.get():  # Other applications in this process are left alone.
            for path in folders.paths:
                search_path.append("user", as_source(path))
            search_path.append("sac-cli", as_source(SHIPPED))


class FolderSource(ConfigSource):
    @staticmethod
    def scheme() -> str:
        return "sac"

    def available(self) -> bool:
        return Path(self.path).is_dir()

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        is_made_up = self._names_a_preset(config_path) or config_path == NO_PRIMARY
        return is_made_up or self._file(config_path).is_file()

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        entries = list(Path(self.path, config_path).glob("[!._]*"))
        groups = {e.name for e in entries if e.is_dir() and results_filter != ObjectType.CONFIG}
        files = {
            e.stem for e in entries if e.suffix == ".yaml" and results_filter != ObjectType.GROUP
        }
        return sorted(groups | files)

    def load_config(self, config_path: str) -> ConfigResult:
        folders, name = _searched.get() or Folders(), config_path.removesuffix(".yaml")
        group, _, option = name.rpartition("/")
        if self._names_a_preset(name):
            return self._result(nest({PRESETS[group]: option}), "_global_")
        if name == NO_PRIMARY:
            return self._result({"defaults": _defaults_list([], name, name)}, None)
        is_global = name == folders.primary or group in LAST_GROUPS
        usual = "_global_" if is_global or not group else group.replace("/", ".")
        settings, others, package = folders.read(self._file(name), usual)
        if name == "sac":  # Every key exists, and one that is still missing has not been asked for.
            settings = dict.fromkeys(KEYS, MISSING) | {KWARGS: {}}
        if "defaults" in others or name == folders.primary:
            others["defaults"] = _defaults_list(others.get("defaults") or [], name, folders.primary)
        if isinstance(others.get("hydra"), dict):
            others["hydra"] = nest(others["hydra"])
        if isinstance(hydra := others.get("hydra"), dict) and "searchpath" in hydra:
            hydra["searchpath"] = [*map(as_source, hydra["searchpath"])]
        return self._result(
            nest(settings) | others, package if is_global or package != usual else None
        )

    def _result(self, data: dict[str, Any], package: str | None) -> ConfigResult:
        return ConfigResult(
            self.provider, self.full_path(), OmegaConf.create(data), {"package": package}
        )

    def _file(self, config_path: str) -> Path:
        return Path(self.path, config_path.removesuffix(".yaml") + ".yaml")

    def _names_a_preset(self, config_path: str) -> bool:
        folders = _searched.get() or Folders()
        return config_path.rpartition("/")[0] in PRESETS and not folders.whole_presets


def _defaults_list(entries: Any, name: str, primary: str) -> list[Any]:
    """Our groups stand once in the whole tree, in the primary config. Other files override them."""
    if not isinstance(entries, list):
        raise UsageError(f"The defaults in {name}.yaml must be a list, each line starting with -.")
    plain: list[Any] = []
    overrides: list[Any] = []
    for entry in entries:
        key, option = next(iter(entry.items())) if isinstance(entry, dict) else ("", None)
        group = str(key).split(" ")[-1].lstrip("/")
        if group.startswith("hydra/"):
            entry = {key: STAND_INS.get(str(option), option)}
        is_ours = group in GROUPS and ("/" not in name or "/" in key)
        if is_ours and name != primary:
            entry = {f"override /{group}": option}
        is_override = isinstance(entry, dict) and str(next(iter(entry))).startswith("override ")
        (overrides if is_override else plain).append(entry)
    plain += ["_self_"] * ("_self_" not in plain)
    if name != primary:
        return plain + overrides
    named = {
        str(next(iter(e)) if isinstance(e, dict) else e).split(" ")[-1].lstrip("/") for e in plain
    }
    first, last = (
        [{g: None} for g in groups if g not in named] for groups in (GROUPS, LAST_GROUPS)
    )
    return ["sac"] * ("sac" not in named) + first + plain + last + overrides
