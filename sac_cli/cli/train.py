"""sac-train"""

from contextlib import closing
from functools import partial
from typing import NoReturn

from sac_cli.cli.console import run_command, show_command, show_error
from sac_cli.errors import DiskFull, DivergenceError, RunError, UsageError

HELP = """
sac-train: train a Soft Actor-Critic agent on a Gymnasium environment.

Examples
  sac-train env=Pendulum-v1
  sac-train env=HalfCheetah-v5 algo=sac_v2 alpha=0.2 gamma=0.98 networks=large
  sac-train env=my_robot.py:Robot env.kwargs.mass=2.5
  sac-train -m env=Hopper-v5 alpha=0.05,0.2,learned seed=0,1,2
  sac-train resume=outputs/Hopper-v5/2027-01-04_09-30-12_k3f9 total_steps=2e6

The task
  env=ID                 a registered id, module:Id, module:Class or file.py:Class
  env.kwargs.NAME=VALUE  an argument of its constructor
  env.max_episode_steps  its time limit
  env.num, env.subprocesses   copies that collect, and where they run
  env.log_info=[a,b]     entries of info to log for each episode

The agent
  algo=sac_v1            with a V network; sac_v2 is without
  algo=sac_plus          more return in fewer minutes; it changes the defaults
  alpha=learned          or fixed, or a number; alpha.value, alpha.target_entropy
  networks=paper         2x256; small, large, or networks.hidden=[400,300]
  networks.activation=relu   or tanh, elu, silu
  critic.hidden=[512,512]  critics of other widths than the policy
  gamma=0.99  tau=0.005  lr=3e-4  batch_size=256  buffer_size=1e6
  n_step=1  reward_scale=1  target_interval=1  noise_correlation=0
  critic.bins=64, critic.layer_norm=true   sac_plus's critics, for any algo
  normalise.observations=true, normalise.rewards=true   so units do not matter

The run
  total_steps=1e5  warmup_steps=1000  updates_per_step=1  seed=0
  eval.every=1e4  eval.episodes=10  eval.seed=0  log.every=1000  save.every=5e4
  backend=auto  device=cpu  threads=1
  out=DIR                its directory; by default a new one in outputs/
  resume=DIR             carry on a run or a sweep; Ctrl-C saves first
  init=CHECKPOINT        start from trained networks, on their task
  config=FILE            settings from a YAML file, or a run's config.yaml
  trust=true             import and resolve what a stored run names
  --cfg job              print the settings and stop

Sweeps
  -m                     run every combination of comma-separated values
  jobs=N                 how many at once; by default one for each core
  experiment=NAME        a shipped grid, such as learning_curves
  search=sac             let Optuna look for good settings
  hydra/launcher=NAME    slurm, submitit_local or joblib

A task's preset, such as Pendulum's, changes these defaults. What you type wins.
Afterwards: sac-eval, sac-report and sac-export, each with its own --help.
"""


def main(if_disk_full: int = 1) -> NoReturn:
    run_command(HELP, partial(_train, if_disk_full))


def _train(if_disk_full: int, arguments: list[str]) -> int:
    from sac_cli.hydra_app.overrides import single_values, split
    from sac_cli.sweeps.directory import is_sweep_directory

    multirun = any([_take(arguments, "-m"), _take(arguments, "--multirun")])
    print_only = _take(arguments, "--cfg", "job") or _take(arguments, "--cfg=job")
    texts = split(arguments)
    resume = single_values({"resume": texts["resume"]})["resume"] if "resume" in texts else None
    if resume is not None and print_only:
        raise UsageError("The settings of a run to resume are in its config.yaml. Drop --cfg job.")
    if is_sweep_directory(resume) if resume is not None else multirun:
        from sac_cli.cli.multirun import sweep

        return sweep(texts, print_only)
    for key in texts:
        if key in ("jobs", "experiment", "search") or key.startswith("hydra"):
            raise UsageError(f"{key} belongs to a sweep. Add -m, or leave it out.")
    if print_only:
        from sac_cli.config.files import dump_yaml
        from sac_cli.hydra_app.layers import compose

        texts.pop("out", None)
        print(dump_yaml(compose(single_values(texts)).to_stored()), end="")
        return 0
    return _one_run(single_values(texts), if_disk_full)


def _take(arguments: list[str], *words: str) -> bool:
    """Remove these consecutive words, wherever they stand. Returns whether they did."""
    for index in range(len(arguments)):
        if tuple(arguments[index : index + len(words)]) == words:
            del arguments[index : index + len(words)]
            return True
    return False


def _one_run(settings: dict[str, object], if_disk_full: int) -> int:
    from sac_cli.cli.run_view import RunView
    from sac_cli.runs.launch import launch

    view = RunView()
    try:
        with closing(view):
            outcome = launch(settings, listeners=[view], last_words=view.conclude)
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
