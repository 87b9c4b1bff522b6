"""sac-train's arguments: Hydra's flags, wherever they stand, and overrides."""

import argparse
import os
import re
import shlex
import sys
from dataclasses import dataclass
from typing import NoReturn

import hydra

from sac_cli.config import rules
from sac_cli.errors import UsageError
from sac_cli.hydra_app.defaults_list import STAND_INS
from sac_cli.hydra_app.folders import Folders, as_source
from sac_cli.hydra_app.overrides import as_text, split
from sac_cli.hydra_app.project import Project


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.capitalize()}. sac-train --help shows examples.")


_FLAGS = _Parser(add_help=False, allow_abbrev=False)
for _names in ("--multirun -m", "--run -r", "--resolve", "--hydra-help", "--shell-completion -sc"):
    _FLAGS.add_argument(*_names.split(), action="store_true")
for _names in ("--config-dir -cd", "--config-path -cp", "--config-name -cn", "--package -p"):
    _FLAGS.add_argument(*_names.split())
_FLAGS.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
_FLAGS.add_argument("--info", "-i", nargs="?", const="all")


@dataclass(frozen=True)
class CommandLine:
    flags: argparse.Namespace
    texts: dict[str, str]  # Every override, by key.
    project: Project

    @property
    def job_texts(self) -> dict[str, str]:
        """Without Hydra's own settings, which the project has."""
        return {key: text for key, text in self.texts.items() if not _is_hydras(key)}

    @property
    def folder_flags(self) -> list[str]:
        given = {name: getattr(self.flags, f"config_{name}") for name in ("path", "dir", "name")}
        return [f"--config-{name}={value}" for name, value in given.items() if value]


def read_command_line(arguments: list[str]) -> CommandLine:
    flags, rest = _FLAGS.parse_known_args(arguments)
    if "=" in (flags.info or ""):  # An override that follows it.
        rest, flags.info = [flags.info, *rest], "all"
    if flags.resolve and not flags.cfg:
        raise UsageError("--resolve goes with --cfg job. Add that.")
    texts = split(rest)
    overrides = [_hydra_override(key, text) for key, text in texts.items() if _is_hydras(key)]
    return CommandLine(flags, texts, Project(_folders(flags), overrides))


def _is_hydras(key: str) -> bool:
    return key.lstrip("~").startswith(("hydra.", "hydra/"))


def _folders(flags: argparse.Namespace) -> Folders:
    paths = [rules.path(path).absolute() for path in (flags.config_path, flags.config_dir) if path]
    for path in paths:
        if not path.is_dir():
            raise UsageError(f"There is no folder {path}. Check --config-dir or --config-path.")
    folders = Folders(paths, (flags.config_name or "config").removesuffix(".yaml"))
    loose = sorted(file.name for path in paths for file in path.glob("*.y*ml"))
    has_groups = any(entry.is_dir() for path in paths for entry in path.iterdir())
    is_meant = flags.config_name or "config.yml" in loose or (loose and not has_groups)
    if is_meant and not any((path / f"{folders.primary}.yaml").is_file() for path in paths):
        raise UsageError(
            f"There is no {folders.primary}.yaml in --config-dir, which has: "
            f"{', '.join(loose) or 'none'}. Name a .yaml file with --config-name."
        )
    return folders


def _hydra_override(key: str, text: str) -> str:
    if key.startswith("~"):
        return key
    if key.startswith("hydra/"):
        return f"{key}={STAND_INS.get(text, text)}"
    if key == "hydra.searchpath":
        entries = (entry.strip().strip("'\"") for entry in text.strip("[]").split(","))
        return f"{key}={as_text('', [*map(as_source, entries)])}"
    if key in ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir") and text[0] not in "'\"":
        return f"{key}={as_text('', text)}"  # A path needs no quotes.
    if key.startswith("hydra.launcher.") and re.match(r"\w.*[,\[ ]", text):
        text = as_text("", text)  # Nor do Slurm's short,long and node[1-3].
    # A misspelt key must be refused, but these take any name.
    is_open = key.startswith(("hydra.job.env_set.", "hydra.sweeper.params.", "hydra.callbacks."))
    return f"{'++' if is_open or key.count('.') > 2 else ''}{key}={text}"


def let_hydra_answer(project: Project, arguments: list[str]) -> None:
    """For what only prints: --info, --hydra-help, --cfg hydra and shell completion."""
    sys.argv[1:] = arguments
    os.environ["HYDRA_FULL_ERROR"] = "1"
    with project.active():
        hydra.main(None, project.folders.primary, version_base="1.3")(lambda _: None)()


def complete(arguments: list[str]) -> None:
    """The line being typed names the folders. Hydra is shown only what it can read of the rest."""
    line = os.environ.get("COMP_LINE", "sac-train ")
    *before, word = [*line.split(), *[""] * line.endswith(" ")] or [""]
    try:
        command = read_command_line(before[1:])
        kept = shlex.join(command.project.overrides)
        os.environ["COMP_LINE"] = f"sac-train {kept} {word if before and word[:1] != '-' else ''}"
        let_hydra_answer(command.project, arguments)
    except UsageError:  # It is half typed.
        pass
