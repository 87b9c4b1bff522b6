"""Writes a small run of each kind of agent, for a new format: python -m tests.storage.store"""

import json
import shutil
import tempfile
from pathlib import Path

from torch import nn

from sac_cli import train
from sac_cli.storage.files import FORMAT_VERSION
from tests.helpers import ROOT, rows, sh, weights_of

STORED = Path(__file__).absolute().parent / "stored"
STEPS, LATER = 50, 70
SMALL = {
    "networks": [8],
    "batch_size": 8,
    "warmup_steps": 30,
    "total_steps": STEPS,
    "env.max_episode_steps": 20,
    "log.every": 10,
    "eval.episodes": 2,
}
KINDS = {
    "sac_v1": {"env": "Pendulum-v1", "alpha": 0.2, "noise_correlation": 0.5},
    "sac_v2": {"env": "Pendulum-v1", "algo": "sac_v2", "env.num": 2, "env.subprocesses": False},
    "sac_plus": {"env": "Pendulum-v1", "algo": "sac_plus", "n_step": 3},
    "masks": {"env": "tests.kinds:Doors", "env.kwargs.by": "observation", "algo": "sac_v2"},
    "history": {
        "env": "tests.kinds:Echo",
        "observation.history": 3,
        "observation.critic_only": ["truth"],
        "critic.layer_norm": True,
    },
    "goals": {"env": "tests.goals:Ending", "algo": "sac_plus"},
    "pixels": {"env": "tests.kinds:Spot", "observation.image_size": 8},
    "encoder": {"env": "Pendulum-v1", "networks.encoder": "tests.storage.store:Encoder"},
}


class Encoder(nn.Sequential):
    def __init__(self, space):
        super().__init__(nn.Linear(*space.shape, 4), nn.BatchNorm1d(4))


def behaviour(run):
    """What the run scores now, and what resuming makes of it. That changes the run."""
    last = f"checkpoint={run.absolute()}/checkpoints/last.safetensors"
    answer = sh("sac-eval", last, "episodes=2", "json=true", "trust=true", cwd=ROOT).stdout
    train(resume=run, total_steps=LATER, trust=True)
    metrics = rows(run / "metrics.csv")
    return {
        "returns": json.loads(answer)["returns"],
        **{name: [float(row[name]) for row in metrics[3:]] for name in ("q_loss", "entropy")},
        "evaluation": [float(rows(run / "eval.csv")[-1]["return_mean"])],
        "weights": weights_of(run)["q1.1.weight"].ravel()[:8].tolist(),
    }


def main():
    folder = STORED / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    for kind, settings in KINDS.items():
        with tempfile.TemporaryDirectory() as scratch:
            run = Path(scratch, "run")
            train(**SMALL, **settings, out=run)
            unneeded = shutil.ignore_patterns("*.png", "*.log", "tensorboard", "previous.*", ".*")
            shutil.copytree(run, folder / kind, ignore=unneeded)
            (folder / kind / "later.json").write_text(json.dumps(behaviour(run)) + "\n")


if __name__ == "__main__":
    main()
