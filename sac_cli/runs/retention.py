"""Checkpoints that are ahead of the save from which a run goes on. None may be lost."""

from contextlib import suppress
from pathlib import Path

from sac_cli.atomic import write_atomically
from sac_cli.config.metric import Metric
from sac_cli.errors import UsageError
from sac_cli.state import State
from sac_cli.storage.checkpoint import Checkpoint, read_checkpoint
from sac_cli.storage.directory import RunDirectory


def best_to_beat(directory: RunDirectory, saved: State, step: int, metric: Metric) -> State:
    """The save's best, or the one on disk if that is better. Others are kept as `step-N`.

    The evaluation that closed a shorter run is no rival: an unbroken run would not have had it.
    """
    if (last := _read(directory.last)) and last.step > step:
        _keep(directory.last, last.step)
    best = _read(directory.best)
    if best is None or best.step == saved.get("step"):
        return saved
    closing = best.step == step and directory.read_summary().get("status") == "finished"
    if best.score and not closing and (not saved or metric.merit(best.score) > metric.merit(saved)):
        return best.score | {"step": best.step, "weights": best.weights}
    _keep(directory.best, best.step)
    if not saved:
        directory.best.unlink()
    return saved


def _read(path: Path) -> Checkpoint | None:
    with suppress(UsageError):
        return read_checkpoint(path)
    return None


def _keep(path: Path, step: int) -> None:
    content, kept, again = path.read_bytes(), path.with_stem(f"step-{step}"), 1
    while kept.exists() and kept.read_bytes() != content:
        again += 1
        kept = path.with_stem(f"step-{step}-{again}")
    write_atomically(kept, content)
