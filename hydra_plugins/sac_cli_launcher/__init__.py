"""sac-train's launcher. Every Hydra application imports this module, so it imports little."""

from collections.abc import Sequence
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class SacLauncher(Launcher):
    """Checks a batch's jobs before the first starts, and runs them side by side, resumably.

    The task function is the sweep, which owns the directories and the processes.
    """

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        if not hasattr(task_function, "run_batch"):
            raise TypeError("The sac_cli launcher runs the jobs of sac-train. Choose another one.")
        self._sweep: Any = task_function

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> list[JobReturn]:
        outcomes = self._sweep.run_batch(job_overrides, self.jobs)
        returns = []  # A grid has fewer if it names a job twice.
        for overrides, outcome in zip(job_overrides, outcomes, strict=False):
            status = JobStatus.FAILED if isinstance(outcome, Exception) else JobStatus.COMPLETED
            returns.append(JobReturn(overrides=overrides, status=status))
            returns[-1].return_value = outcome
        return returns
