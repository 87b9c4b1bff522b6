"""sac-train"""

from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from sac_cli.cli.console import run_command, show_command, show_error
from sac_cli.config.listing import help_lines
from sac_cli.errors import DiskFull, DivergenceError, RunError, UsageError

if TYPE_CHECKING:
    from sac_cli.hydra_app.command_line import CommandLine

HELP = f"""
sac-train: train a Soft Actor-Critic agent on a Gymnasium environment.

Examples
  sac-train env=Pendulum-v1
  sac-train env=HalfCheetah-v5 algo=sac_v2 alpha=0.2 gamma=0.98 networks=large
  sac-train env=my_robot.py:Robot env.kwargs.mass=2.5
  sac-train -m env=Hopper-v5 alpha=0.05,0.2,learned seed=0,1,2
  sac-train resume=outputs/Hopper-v5/2027-01-04_09-30-12_k3f9 total_steps=2e6
  sac-train --config-dir conf experiment=heavy_load

Choices
  env=ID                      the task. Its preset may change the defaults below
  algo=sac_plus               so does this, the default if there is no preset
  alpha=learned               or fixed, or a number
  networks=paper              or small, large, or a list of widths

Settings
{help_lines()}

The run
  out=DIR                     its directory; by default a new one in outputs/
  resume=DIR                  carry on a run or a sweep; Ctrl-C saves first
  trust=true                  import and resolve what a stored run names
  config=FILE                 settings from a YAML file, or a run's config.yaml
  --config-dir DIR            your own Hydra configs; --hydra-help has its flags
  --cfg job                   print the settings and stop

Sweeps
  -m                          run every combination of comma-separated values
  jobs=N                      how many at once; by default one for each core
  experiment=NAME             one of yours, or of ours such as learning_curves
  search=sac                  let Optuna look for good settings, on each seed=
  leaders=3 fresh_seeds=3     what a search runs again at its end
  hydra/launcher=NAME         slurm, joblib, or any other of Hydra's

Afterwards: sac-eval, sac-report and sac-export, each with its own --help.
"""


def main(if_disk_full: int = 1) -> NoReturn:
    run_command(HELP, partial(_train, if_disk_full))


def _train(if_disk_full: int, arguments: list[str]) -> int:
    from sac_cli.cli.inspection import answer_at_once, show_config
    from sac_cli.hydra_app.command_line import read_command_line
    from sac_cli.hydra_app.overrides import single_values

    if answer_at_once(arguments):
        return 0
    line = read_command_line(arguments)
    if "resume" in line.texts and line.flags.cfg:
        raise UsageError("The settings of a run to resume are in its config.yaml. Drop --cfg job.")
    if _is_sweep(line) and not line.flags.info and line.flags.cfg in (None, "job"):
        from sac_cli.cli.multirun import sweep

        _refuse_idle(
            line, ("hydra.run",), "has no effect on a sweep. Use out=DIR or hydra.sweep.dir"
        )
        of_a_run = "hydra.output_subdir", "hydra/job_logging", "hydra.job_logging"
        _refuse_idle(line, of_a_run, "has no effect on a sweep's jobs. Leave it out")
        return sweep(line)
    if line.flags.cfg or line.flags.info:
        return show_config(line)
    of_a_sweep = (
        "jobs",
        "search",
        "leaders",
        "fresh_seeds",
        "hydra/launcher",
        "hydra.launcher",
        "hydra/sweeper",
        "hydra.sweeper",
        "hydra.sweep",
    )
    _refuse_idle(line, of_a_sweep, "belongs to a sweep. Add -m, or leave it out")
    return _one_run(single_values(line.job_texts), line, if_disk_full)


def _is_sweep(line: "CommandLine") -> bool:
    from sac_cli.hydra_app.grid import master
    from sac_cli.hydra_app.overrides import single_values

    if "resume" in line.texts:
        from sac_cli.sweeps.directory import is_sweep_directory

        return is_sweep_directory(single_values({"resume": line.texts["resume"]})["resume"])
    mode = "MULTIRUN" if line.flags.multirun else master(line.job_texts, line.project).hydra["mode"]
    return str(mode).endswith("MULTIRUN") and not line.flags.run


def _refuse_idle(line: "CommandLine", idle: tuple[str, ...], reason: str) -> None:
    """`idle` are keys, or sections of them."""
    for key in line.texts:
        if any(key == each or key.startswith((f"{each}.", f"{each}/")) for each in idle):
            raise UsageError(f"{key} {reason}.")


def _one_run(settings: dict[str, object], line: "CommandLine", if_disk_full: int) -> int:
    from sac_cli.cli.run_view import RunView
    from sac_cli.runs.launch import launch

    view = RunView()
    try:
        with closing(view):
            outcome = launch(
                settings, listeners=[view], last_words=view.conclude, project=line.project
            )
    except RunError as error:
        show_error(str(error))
        if view.resume_command and not isinstance(error, DivergenceError):
            show_command("Once the cause is mended, carry on with:", view.resume_command)
        return if_disk_full if isinstance(error, DiskFull) else 1
    except KeyboardInterrupt:
        if view.resume_command:
            show_command("Stopped at once. Carry on from the last save with:", view.resume_command)
        raise
    return view.conclude(outcome)


if __name__ == "__main__":
    main()
