"""Config folders as Hydra sees them, through two of its plugin interfaces.

Hydra's own reader trips over a byte-order mark and has no limits. Ours also spells out shorthands
such as `alpha: 0.2`, and fits our groups into the defaults lists.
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
from sac_cli.config.references import each_text
from sac_cli.config.rules import looks_like_a_number
from sac_cli.config.schema import ARGUMENTS, KEYS, Settings, flatten, is_known, nest
from sac_cli.config.shorthands import expand
from sac_cli.errors import UsageError, did_you_mean
from sac_cli.hydra_app.defaults_list import LAST_GROUPS, take_choices, with_our_groups

_PACKAGE = Path(__file__).parent.parent
# A wheel carries them inside the package. In a checkout they lie beside it.
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

# A choice of these only names the task or the algorithm. What comes with it lies beneath all files.
PRESETS = {"env": "env.id", "algo": "algo"}
NO_PRIMARY = "_nothing_"  # The primary config under which an option is composed alone.
NOT_SETTINGS = ("defaults", "hydra", "grids")
REQUIRED = "<required>"  # For a user's `???`. Ours means that nobody has asked for the setting.


@dataclass
class Folders:
    """The user's, which come before ours."""

    paths: list[Path] = field(default_factory=list)
    primary: str = "config"
    whole_presets: bool = False
    origins: dict[str, Path] = field(default_factory=dict)  # The file of each unknown key.

    def options(self, group: str) -> list[str]:
        folders = (path / group for path in (*self.paths, SHIPPED))
        files = (file.relative_to(each) for each in folders for file in each.rglob("[!.]*.yaml"))
        return sorted({file.with_suffix("").as_posix() for file in files})

    def find(self, group: str, option: object) -> Path:
        files = (folder / group / f"{option}.yaml" for folder in (*self.paths, SHIPPED))
        if file := next(filter(_is_spelt_so, files), None):
            return file
        other = {"alpha": ", or a number", "networks": ", or a list of widths"}.get(group, "")
        raise UsageError(
            f"There is no {group}={option}.{did_you_mean(str(option), self.options(group))} "
            f"The choices are {', '.join(self.options(group))}{other}."
        )

    def read(
        self, file: Path, package: str = "_global_", is_primary: bool = False
    ) -> tuple[Settings, dict[str, Any], str]:
        """A file's settings, its other keys, and its package, which its header may give."""
        data = each_text(read_yaml(file), lambda text: REQUIRED if text == MISSING else text)
        if is_primary:
            data["defaults"] = take_choices(data, data.get("defaults") or [])
        header = re.match(r"\s*(?:#.*\s*)*?#\s*@package\s+(\S+)", file.read_text("utf-8-sig"))
        package = header[1] if header else package
        others = nest({k: data.pop(k) for k in list(data) if str(k).split(".")[0] in NOT_SETTINGS})
        others = each_text(others, lambda text: MISSING if text == REQUIRED else text)
        grids = others.get("grids", [])
        if not isinstance(grids, list) or not all(isinstance(grid, dict) for grid in grids):
            raise UsageError(f"{file}: grids must be a list of mappings, each starting with -.")
        if not isinstance(others.get("hydra", {}), dict):
            raise UsageError(
                f"{file}: hydra is a section. Put its settings under it, or remove it."
            )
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


def _is_spelt_so(file: Path) -> bool:
    """macOS and Windows would take a user's pendulum.yaml for Pendulum.yaml."""
    return file.is_file() and any(each.name == file.name for each in file.parent.iterdir())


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
        return bool(self._made_up(config_path)) or self._file(config_path).is_file()

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        entries = list(Path(self.path, config_path).glob("[!._]*"))
        groups = {e.name for e in entries if e.is_dir() and results_filter != ObjectType.CONFIG}
        files = {
            e.stem for e in entries if e.suffix == ".yaml" and results_filter != ObjectType.GROUP
        }
        return sorted(groups | files)

    def load_config(self, config_path: str) -> ConfigResult:
        folders, name = _searched.get() or Folders(), config_path.removesuffix(".yaml")
        group = name.rpartition("/")[0]
        if made_up := self._made_up(name):
            return self._result(made_up, "_global_")
        is_primary = name == folders.primary
        is_global = is_primary or group in LAST_GROUPS
        usual = "_global_" if is_global or not group else group.replace("/", ".")
        settings, others, package = folders.read(self._file(name), usual, is_primary)
        if name == "sac":  # Every key exists, and one that is still missing has not been asked for.
            settings = dict.fromkeys(KEYS, MISSING) | {key: {} for key in ARGUMENTS}
        if "defaults" in others:
            others["defaults"] = with_our_groups(others["defaults"] or [], name, is_primary)
        hydra = others["hydra"] = nest(others.get("hydra", {}))
        if isinstance(hydra.get("searchpath"), list):
            hydra["searchpath"] = [*map(as_source, hydra["searchpath"])]
        data = nest(settings) | {key: value for key, value in others.items() if value}
        return self._result(data, package if is_global or package != usual else None)

    def _result(self, data: dict[str, Any], package: str | None) -> ConfigResult:
        return ConfigResult(
            self.provider, self.full_path(), OmegaConf.create(data), {"package": package}
        )

    def _file(self, config_path: str) -> Path:
        return Path(self.path, config_path.removesuffix(".yaml") + ".yaml")

    def _made_up(self, name: str) -> dict[str, Any]:
        """The configs that need no file."""
        group, _, option = name.removesuffix(".yaml").partition("/")
        if option and group in PRESETS and not (_searched.get() or Folders()).whole_presets:
            return nest({PRESETS[group]: option})
        if group == "alpha" and looks_like_a_number(option):
            return {"alpha": {"learned": False, "value": float(option), "target_entropy": None}}
        return {"defaults": with_our_groups([], name, True)} if name == NO_PRIMARY else {}
