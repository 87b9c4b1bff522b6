"""Having Hydra compose the files of a search path."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf

from sac_cli.config.schema import Settings, flatten
from sac_cli.errors import RunError, UsageError, missing_extra
from sac_cli.hydra_app.folders import (
    NO_PRIMARY,
    PRESETS,
    SHIPPED,
    Folders,
    FolderSearchPath,
    FolderSource,
)

_EXTRAS = {"joblib": "joblib", "submitit": "slurm", "optuna": "optuna"}


@dataclass(frozen=True)
class Composed:
    config: DictConfig
    settings: Settings  # Those that some file asks for, unresolved.
    hydra: dict[str, Any]
    grids: list[dict[str, Any]]


@contextmanager
def refusals() -> Iterator[None]:
    """What Hydra or a plugin raises at a config becomes one line. They raise all kinds."""
    try:
        yield
    except (UsageError, RunError, BrokenPipeError):
        raise
    except RecursionError:
        raise UsageError("A config extends itself. Check the defaults lists.") from None
    except Exception as error:
        missing = str(getattr(error, "missing_cfg_file", ""))
        for plugin, extra in _EXTRAS.items():
            if missing.startswith("hydra/") and plugin in missing:
                raise missing_extra(missing, extra) from None
        text = f"{error}\n{error.__cause__ or ''}".partition("Config search path")[0]
        reason = re.sub(r"\s+", " ", text).strip() or repr(error)
        raise UsageError(f"Hydra refuses the config: {reason}") from None


class Project:
    """The folders, the primary config and the `hydra...` overrides of one command."""

    def __init__(self, folders: Folders, overrides: Sequence[str] = ()) -> None:
        self.folders, self.overrides = folders, list(overrides)
        self._composed: dict[tuple[str, ...], Composed] = {}
        self._options: dict[tuple[str, str], Settings] = {}
        self._listed: dict[str, list[str]] = {}
        with self.active():
            self.loader = _new_loader()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Hydra searches our folders meanwhile."""
        for plugin in (FolderSource, FolderSearchPath):
            Plugins.instance().register(plugin)
        with refusals(), self.folders.searched():
            yield

    def compose(self, *choices: str) -> Composed:
        """Once for each choice of groups: it takes 70 ms, and a sweep may have a thousand jobs."""
        if choices not in self._composed:
            with self.active():
                overrides = [*self.overrides, *choices]
                config = self.loader.load_configuration(
                    self.folders.primary, overrides, RunMode.RUN
                )
            data: Any = OmegaConf.to_container(config)
            hydra, grids = data.pop("hydra"), data.pop("grids", [])
            for source in config.hydra.runtime.config_sources:  # Those of hydra.searchpath too.
                if source.schema == "sac" and Path(source.path) not in (
                    *self.folders.paths,
                    SHIPPED,
                ):
                    self.folders.paths.append(Path(source.path))
            settings = {key: value for key, value in flatten(data).items() if value != MISSING}
            self._composed[choices] = Composed(config, settings, hydra, grids)
        return self._composed[choices]

    def option(self, group: str, option: object) -> Settings:
        """One option's settings, with those of any file that it extends. Do not change them."""
        if (group, str(option)) not in self._options:
            settings, others, package = self.folders.read(self.folders.find(group, option), group)
            for key in others.keys() - {"defaults"} if group in PRESETS else ():
                raise UsageError(
                    f"{key} has no effect in {group}/{option}.yaml. Move it to an experiment."
                )
            if package != "_global_":
                settings = flatten({package: settings})
            if "defaults" in others:
                alone = replace(self.folders, primary=NO_PRIMARY, whole_presets=True)
                settings = Project(alone).compose(f"{group}={option}").settings
            self._options[group, str(option)] = settings
        return self._options[group, str(option)]

    def presets(self) -> list[str]:
        """Once the search path is known, which it is after composing."""
        if "env/" not in self._listed:
            self._listed["env/"] = self.folders.options("env")
        return self._listed["env/"]

    def options(self, group: str) -> list[str]:
        """On the whole search path."""
        if group not in self._listed:
            with self.active():
                given = {"config_name": self.folders.primary, "overrides": self.overrides}
                found = self.loader.get_group_options(group, **given)  # type: ignore[arg-type]
            self._listed[group] = sorted({*found, *self.folders.options(group)})
        return self._listed[group]


@cache
def shipped() -> Project:
    return Project(Folders())


def _new_loader() -> ConfigLoader:
    """Hydra's global one, and its job's name, may belong to the program that calls `train`."""
    theirs, name = GlobalHydra.instance().hydra, JobRuntime().conf.get("name")
    GlobalHydra.instance().clear()
    try:
        # This folder has no configs: our plugin brings them. `initialize` would take 40 ms.
        initialize_config_dir(str(Path(__file__).parent), name or "sac-train", version_base="1.3")
        return GlobalHydra.instance().config_loader()
    finally:
        GlobalHydra.instance().hydra = theirs
