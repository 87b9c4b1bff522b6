"""Checking every job before the first one starts."""

from collections.abc import Sequence
from contextlib import closing

from sac_cli.agent.spec import AgentSpec
from sac_cli.config import Config
from sac_cli.envs import ids
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import resolve_id
from sac_cli.envs.spaces import Spaces
from sac_cli.errors import EnvError, UsageError
from sac_cli.hydra_app.overrides import choices, single_values
from sac_cli.hydra_app.resume import resumed_config
from sac_cli.hydra_app.trust import pop_trust
from sac_cli.learners.backends import choose_backend
from sac_cli.learners.contract import Optimisation
from sac_cli.runs.checks import check_fit, check_target_entropy, memory_needed, starting_weights
from sac_cli.state import derived_seed
from sac_cli.storage.directory import RunDirectory
from sac_cli.sweeps.job import Job


class Planner:
    def __init__(self, on_this_machine: bool) -> None:
        """A cluster's nodes have their own memory and devices, so those are not checked here."""
        self._on_this_machine = on_this_machine
        self._spaces: dict[str, Spaces | None] = {}

    def check(self, config: Config) -> None:
        if spaces := self._spaces_of(config):
            check_target_entropy(config, spaces)
            if self._on_this_machine:
                check_fit(config, spaces)
                choose_backend(
                    config.backend, AgentSpec.of(config, spaces), Optimisation.of(config)
                )

    def check_new(self, config: Config) -> None:
        self.check(config)
        if config.init and (spaces := self._spaces_of(config)):
            starting_weights(config, spaces)

    def job(self, directory: RunDirectory, config: Config, changes: Sequence[str] = ()) -> Job:
        spaces = self._spaces_of(config)
        memory = memory_needed(config, spaces) if spaces else 0
        arguments = (f"env={config.env.id}", "trust=true", *changes)  # The sweep has asked.
        return Job(directory, arguments, memory, config.threads)

    def unfinished(self, directories: Sequence[RunDirectory], texts: dict[str, str]) -> list[Job]:
        """The jobs that `resume=` has to run, with the changes in `texts`."""
        directories = list(filter(_is_readable, directories))  # The ranking lists the others.
        changes = {key: text for key, text in texts.items() if key not in ("env", "trust")}
        trust = pop_trust(single_values({"trust": texts.get("trust", "false")}))
        typed = [resolve_id(i) for i in choices("env", texts["env"])] if "env" in texts else []
        stored = [directory.read_config().env.id for directory in directories]
        permitted = [
            ids.permitted(env_id, typed) or (env_id if trust else None) for env_id in stored
        ]
        if None in permitted:
            raise ids.not_permitted(list(filter(ids.names_code, dict.fromkeys(stored))))
        for other in set(typed) - set(permitted):
            raise UsageError(f"A resumed sweep cannot change env, and no job has env={other}.")
        jobs = []
        for directory, env_id in zip(directories, permitted, strict=True):
            config = resumed_config(
                directory, single_values(changes) | {"env": env_id, "trust": trust}
            )
            if not directory.is_finished(config):
                self.check(config)
                jobs.append(self.job(directory, config, [f"{k}={v}" for k, v in changes.items()]))
        return jobs

    def _spaces_of(self, config: Config) -> Spaces | None:
        """None if the environment raises. That job will fail by itself, and the others go on."""
        key = repr(config.env)
        if key not in self._spaces:
            try:
                with closing(Adapter(config.env)) as env:
                    env.check(derived_seed(config.seed, "check"))
                    self._spaces[key] = env.spaces
            except EnvError:
                self._spaces[key] = None
        return self._spaces[key]


def _is_readable(directory: RunDirectory) -> bool:
    try:
        directory.read_config()
        directory.read_summary()
    except UsageError:
        return False
    return True
