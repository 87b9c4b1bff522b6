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
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sac_cli.config.schema import Settings, flatten
from sac_cli.errors import UsageError, missing_extra
from sac_cli.hydra_app.folders import NO_PRIMARY, SHIPPED, Folders, FolderSearchPath, FolderSource

_EXTRAS = {"joblib": "joblib", "submitit": "slurm", "optuna": "optuna"}


@dataclass(frozen=True)
class Composed:
    config: DictConfig
    settings: Settings  # Those that some file asks for, unresolved.
    hydra: dict[str, Any]
    grids: list[dict[str, Any]]


class Project:
    """The folders, the primary config and the `hydra...` overrides of one command."""

    def __init__(self, folders: Folders, overrides: Sequence[str] = ()) -> None:
        self.folders, self.overrides = folders, list(overrides)
        self._composed: dict[tuple[str, ...], Composed] = {}
        self._options: dict[tuple[str, str], Settings] = {}
        with self.active():
            self.loader = _new_loader()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Hydra searches our folders meanwhile, and what it refuses becomes one line."""
        for plugin in (FolderSource, FolderSearchPath):
            Plugins.instance().register(plugin)
        try:
            with self.folders.searched():
                yield
        except RecursionError:
            raise UsageError("A config extends itself. Check the defaults lists.") from None
        except (HydraException, OmegaConfBaseException) as error:
            missing = str(getattr(error, "missing_cfg_file", ""))
            for plugin_name, extra in _EXTRAS.items():
                if missing.startswith("hydra/") and plugin_name in missing:
                    raise missing_extra(missing, extra) from None
            text = f"{error}\n{error.__cause__ or ''}".partition("Config search path")[0]
            raise UsageError(
                "Hydra refuses the config: " + re.sub(r"\s+", " ", text).strip()
            ) from None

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
            if package != "_global_":
                settings = flatten({package: settings})
            if "defaults" in others:
                alone = replace(self.folders, primary=NO_PRIMARY, whole_presets=True)
                settings = Project(alone).compose(f"{group}={option}").settings
            self._options[group, str(option)] = settings
        return self._options[group, str(option)]

    def options(self, group: str) -> list[str]:
        with self.active():
            return self.loader.get_group_options(
                group, config_name=self.folders.primary, overrides=self.overrides
            )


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
