"""The options that a sweep gave its cluster's launcher, which a resume must not lose."""

import oslex

from sac_cli.errors import UsageError
from sac_cli.hydra_app.project import Project
from sac_cli.sweeps.directory import SweepDirectory


def _by_key(overrides: list[str]) -> dict[str, str]:
    keyed = {str(each).lstrip("+~").partition("=")[0]: str(each) for each in overrides}
    return {key: each for key, each in keyed.items() if key.startswith("hydra.launcher.")}


def store_options(directory: SweepDirectory, launcher: str, project: Project) -> None:
    directory.mark(options={launcher: list(_by_key(project.overrides).values())})


def with_stored_options(
    directory: SweepDirectory, launcher: str, project: Project, trust: bool
) -> Project:
    """Those that were not typed again. They can name commands to run, so they need `trust`."""
    typed, stored = _by_key(project.overrides), directory.marking().get("options", {})
    missing = [each for key, each in _by_key(stored.get(launcher, [])).items() if key not in typed]
    if missing and not trust:
        raise UsageError(
            "This sweep gave its launcher options, which a stored file may not ask for. If you "
            f"trust it, add trust=true to the command, or {oslex.join(missing)}"
        )
    return Project(project.folders, [*missing, *project.overrides]) if missing else project
