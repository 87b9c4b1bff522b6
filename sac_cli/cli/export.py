"""sac-export"""

from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from sac_cli.cli.console import out, plain, run_command
from sac_cli.errors import missing_extra

HELP = """
sac-export: write a trained policy as an ONNX file, and check it with onnxruntime.

The file maps `observation` (batch x flattened raw observation, float32) to the
deterministic `action`, in the environment's units.

Examples
  sac-export checkpoint=outputs/Pendulum-v1/2027-01-04_09-12-40_x81c out=policy.onnx

Settings
  checkpoint=PATH    a checkpoint file, or a run's directory for its best one
  out=policy.onnx    the file to write; another policy is replaced only if named
"""


def main() -> NoReturn:
    run_command(HELP, _export)


def _export(arguments: list[str]) -> int:
    from sac_cli.cli.options import REQUIRED, read_options
    from sac_cli.config import rules
    from sac_cli.storage.checkpoint import read_checkpoint

    known = {"checkpoint": (REQUIRED, rules.path), "out": (None, rules.path)}
    options = read_options("sac-export", arguments, known | {"trust": (False, rules.flag)})
    if not all(map(find_spec, ("onnx", "onnxruntime"))):
        raise missing_extra("sac-export", "export")
    from sac_cli.exporters.onnx import export, input_type

    policy = read_checkpoint(options["checkpoint"]).policy()
    path = options["out"] or Path("policy.onnx")
    difference = export(policy, path, overwrite=options["out"] is not None)
    spaces, start = policy.spaces, 0
    out.print(plain(f"Wrote {path}"), style="bold green")
    out.print(f"Input   observation  {input_type(policy)}, (batch, {spaces.observation.size})")
    for part in spaces.observation.parts:
        one_hot = ", one-hot" if part.kind == "discrete" else ""
        out.print(plain(f"          [{start}:{start + part.size}] {part.name}{one_hot}"))
        start += part.size
    out.print(
        f"Output  action       float32, ({', '.join(map(str, ('batch', *spaces.action.shape)))})"
    )
    out.print(f"Checked with onnxruntime: within {difference:.1g} of the policy.")
    return 0
