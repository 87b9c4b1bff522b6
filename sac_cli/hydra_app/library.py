"""The shipped configs, loaded through Hydra."""

from functools import cache
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.utils import setup_globals
from hydra.types import RunMode
from omegaconf import OmegaConf

from sac_cli.config.schema import Settings, flatten
from sac_cli.errors import UsageError, did_you_mean

_PACKAGE = Path(__file__).parent.parent
# A wheel carries them inside the package. In a checkout they lie beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


@cache
def loader() -> ConfigLoaderImpl:
    """A loader of our own: Hydra's global one may belong to the program that calls `train`."""
    setup_globals()
    return ConfigLoaderImpl(create_config_search_path(str(CONFIGS)))


@cache
def options(group: str) -> list[str]:
    return sorted(path.stem for path in (CONFIGS / group).glob("*.yaml"))


@cache
def load(name: str) -> Settings:
    """`config` with its defaults list, or one option such as `env/Pendulum`. Do not change it."""
    group, _, _ = name.rpartition("/")
    data: Any
    if not group:
        data = OmegaConf.to_container(loader().load_configuration(name, [], RunMode.RUN))
        del data["hydra"]
        return flatten(data)
    option = loader().repository.load_config(name)  # Ten times as quick as composing it.
    assert option is not None
    data = OmegaConf.to_container(option.config)
    return flatten(data if option.header["package"] == "_global_" else {group: data})


def choice(group: str, option: Any) -> Settings:
    check_choice(group, option)
    return load(f"{group}/{option}")


def check_choice(group: str, option: Any) -> None:
    if option not in options(group):
        other = {"alpha": ", or a number", "networks": ", or a list of widths"}.get(group, "")
        raise UsageError(
            f"There is no {group}={option}.{did_you_mean(str(option), options(group))} "
            f"The choices are {', '.join(options(group))}{other}."
        )
