"""When each check is made. A check returns what is wrong, or None."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sac_cli.agent.spec import AgentSpec
from sac_cli.config import Config
from sac_cli.training.diagnosis import learning, outcome, task
from sac_cli.training.evaluator import Evaluator
from sac_cli.training.trainer import Trainer

_FIRST_STEP = 500
_STEPS_WITHOUT_A_REWARD = 16_000  # A healthy task with a sparse reward may need so many.


@dataclass
class Diagnosis:
    """It looks after 500 steps, whenever they have doubled, and at the end."""

    config: Config
    spec: AgentSpec
    trainer: Trainer
    evaluator: Evaluator
    tell: Callable[[str], None]
    _found: dict[str, str] = field(default_factory=dict)  # By the check's name.

    @property
    def findings(self) -> list[str]:
        return list(self._found.values())

    def after_steps(self, before: int, step: int) -> None:
        if (before // _FIRST_STEP).bit_length() == (step // _FIRST_STEP).bit_length():
            return
        config, spec, buffer = self.config, self.spec, self.trainer.buffer
        if before < _FIRST_STEP:
            self._check(task.rewards_out_of_reach, spec, config.gamma, buffer)
            self._check(task.observations_out_of_reach, spec, buffer)
            self._check(task.constant_observations, buffer)
            self._check(task.ignored_actions, self.evaluator.env)
        if step >= _STEPS_WITHOUT_A_REWARD:
            self._check(task.constant_rewards, buffer)
        self._look_at_the_learner()

    def at_the_end(self) -> None:
        trainer, final = self.trainer, self.evaluator.last.get("return")
        if trainer.step >= _FIRST_STEP:
            self._check(task.constant_rewards, trainer.buffer)
        self._look_at_the_learner()
        if final is None or self.config.eval.kwargs:
            return
        self._check(outcome.rare_losses, trainer.buffer, final)
        if not self._found and not self.config.init:  # Then its warm-up was random.
            self._check(outcome.no_better_than_random, self.config, trainer, final)

    def _look_at_the_learner(self) -> None:
        self._check(learning.runaway, self.config, self.spec, self.trainer)
        self._check(learning.stuck_on_a_bound, self.spec, self.trainer)

    def _check(self, check: Callable[..., str | None], *facts: object) -> None:
        if check.__name__ not in self._found and (finding := check(*facts)):
            self._found[check.__name__] = finding
            self.tell(finding)
