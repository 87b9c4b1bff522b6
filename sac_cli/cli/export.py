"""sac-export"""

from pathlib import Path
from typing import NoReturn

from sac_cli.cli.console import out, plain, run_command

HELP = """
sac-export: write a trained policy as an ONNX file, or as C.

The file maps raw observations to the deterministic actions, in the
environment's units. The command prints the inputs and the outputs.

Examples
  sac-export checkpoint=outputs/Pendulum-v1/2027-01-04_09-12-40_x81c out=policy.onnx
  sac-export checkpoint=RUN out=firmware/policy.c

Settings
  checkpoint=PATH    a checkpoint file, or a run's directory for its best one
  out=policy.onnx    or NAME.c, which gets a NAME.h beside it. Another policy
                     is replaced only if named
  networks.encoder=  repeat it if the run had one, or add trust=true
"""


def main() -> NoReturn:
    run_command(HELP, _export)


def _export(arguments: list[str]) -> int:
    from sac_cli.cli.options import REQUIRED, read_options
    from sac_cli.config import rules
    from sac_cli.exporters.export import about, export
    from sac_cli.hydra_app.trust import stored_encoder
    from sac_cli.storage.checkpoint import read_checkpoint

    known: dict[str, tuple[object, rules.Rule]]
    known = {"checkpoint": (REQUIRED, rules.path), "out": (None, rules.path)}
    known |= {"trust": (False, rules.flag), "networks.encoder": (None, rules.text)}
    options = read_options("sac-export", arguments, known)
    saved = read_checkpoint(options["checkpoint"])
    policy = saved.policy(
        stored_encoder(saved.config, options["networks.encoder"], options["trust"])
    )
    path = options["out"] or Path("policy.onnx")
    wrote, *lines = export(policy, path, about(saved), overwrite=options["out"] is not None)
    out.print(plain(wrote), style="bold green")
    out.print(plain("\n".join(lines)))
    return 0
