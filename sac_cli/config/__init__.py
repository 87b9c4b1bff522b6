"""A run's settings, as frozen dataclasses that can only be built from valid values."""

from sac_cli.config.schema import AlphaConfig, Config, EnvConfig, ObservationConfig

__all__ = ["AlphaConfig", "Config", "EnvConfig", "ObservationConfig"]
