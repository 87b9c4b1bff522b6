"""All that we use of Hydra's and OmegaConf's internals. pyproject.toml caps both for it."""

from hydra._internal.callbacks import Callbacks
from omegaconf import Container

# Launchers, sweepers and `run_job` are public and need a HydraContext, which holds one of these.
__all__ = ["Callbacks", "root_and_key"]


def root_and_key(config: Container) -> tuple[Container, str]:
    """A part of a config may refer to the rest, but has no public way to it."""
    return config._get_root(), config._get_full_key(None)
