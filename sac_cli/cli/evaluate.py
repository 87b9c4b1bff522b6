"""sac-eval"""

import json
import os
import signal
from typing import NoReturn

from sac_cli.cli.console import err, out, plain, run_command, show_note

HELP = """
sac-eval: score a trained policy, or a controller of your own.

Examples
  sac-eval checkpoint=outputs/Pendulum-v1/2027-01-04_09-12-40_x81c
  sac-eval checkpoint=RUN/checkpoints/last.safetensors episodes=50 json=true
  sac-eval checkpoint=RUN env=my_robot.py:Robot env.kwargs.mass=4
  sac-eval checkpoint=RUN episodes=1 video=agent.mp4
  sac-eval env=oven.py:Oven controller=pid.py:control record=recordings/pid

Settings
  checkpoint=PATH        a checkpoint file, or a run's directory for its best one
  controller=FILE:NAME   instead: your function from observation to action
  episodes=10            how many episodes to play
  seed=0                 episode k resets with seed + k
  deterministic=true     false samples the actions
  json=false             true prints one JSON object and nothing else
  env=ID                 another environment with the same spaces; also repeat
                         it if the run's was module:Id or file.py:Class
  trust=false            true imports and resolves what the checkpoint names
  networks.encoder=...   repeat it if the run had one
  env.kwargs.NAME=VALUE  change an argument of its constructor
  env.max_episode_steps  change its time limit
  env.log_info=[NAME]    also show these entries of info, summed over an episode
  video=FILE             film the episodes, as .mp4 or .gif
  render=false           true shows them in a window
  record=DIR             keep them as a Minari dataset, for sac-train demos=DIR
"""


class _Signalled(KeyboardInterrupt):
    """Unwinds as Ctrl-C does, so that the environment is closed."""


def _stop(number: int, _: object) -> NoReturn:
    raise _Signalled(number)


def main() -> NoReturn:
    run_command(HELP, _evaluate)


def _evaluate(arguments: list[str]) -> int:
    from sac_cli.cli.options import read_options
    from sac_cli.config import rules
    from sac_cli.errors import UsageError
    from sac_cli.processes import STOP_SIGNALS
    from sac_cli.reports.formatting import figure, marked
    from sac_cli.runs.scoring import OwnController, Player, TrainedPolicy, score

    options = read_options(
        "sac-eval",
        arguments,
        {
            "checkpoint": (None, rules.path),
            "controller": (None, rules.text),
            "record": (None, rules.path),
            "episodes": (10, rules.count(1)),
            "seed": (0, rules.count(0)),
            "deterministic": (True, rules.flag),
            "json": (False, rules.flag),
            "video": (None, rules.path),
            "render": (False, rules.flag),
            "trust": (False, rules.flag),
            "networks.encoder": (None, rules.text),
        },
        section="env",
    )
    as_json = options.pop("json")
    if as_json:  # Simulators like to print, from C too.
        json_output = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
    checkpoint, controller, env = (options.pop(k) for k in ("checkpoint", "controller", "env"))
    deterministic, trust = options.pop("deterministic"), options.pop("trust")
    encoder = options.pop("networks.encoder")
    if bool(checkpoint) == bool(controller):
        raise UsageError(
            "sac-eval needs checkpoint=PATH or controller=FILE.py:NAME, and only one of them. "
            "sac-eval --help shows examples."
        )
    if controller and not deterministic:
        raise UsageError("deterministic=false has no effect on a controller. Leave it out.")
    player: Player = (
        OwnController(controller, env)
        if controller
        else TrainedPolicy(checkpoint, env, deterministic, trust, encoder)
    )
    for number in set(STOP_SIGNALS) - {signal.SIGINT}:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, _stop)
    try:
        result = score(player, **options, note=lambda text: show_note(text, err))
    except _Signalled as stop:
        return 128 + int(stop.args[0])
    source = {"env": player.task.env.id} | player.about
    figures = result.figures()
    if as_json:
        print(
            json.dumps(source | figures | {"returns": result.returns}), file=json_output, flush=True
        )
        return 0
    title = "{env}: " + ("{controller}" if controller else "{checkpoint}, step {step:,}")
    out.print(plain(title.format_map(source)))
    out.print(
        f"Return: {figure(figures['return_mean'])} ± "
        f"{marked(figures['return_std'], result.cut_off)} "
        f"over {figures['episodes']} episode{'s' * (figures['episodes'] > 1)}",
        style="bold",
    )
    out.print(f"Range:  {figure(figures['return_min'])} to {figure(figures['return_max'])}")
    out.print(f"Length: {figure(figures['length_mean'])}")
    if figures["success_rate"] is not None:
        out.print(f"Success rate: {figures['success_rate']:.0%}")
    for name, value in figures.items():
        if name.startswith("info/"):
            out.print(plain(f"{name}: {figure(value)}"))
    if options["video"]:
        out.print(plain(f"Video:  {options['video']}"))
    if options["record"]:
        out.print(plain(f"Dataset: {options['record']}"))
    return 0
