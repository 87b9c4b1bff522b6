"""The Python interface, which does what the commands do."""

import os
from collections.abc import Sequence
from typing import Any

from sac_cli.agent.policy import Policy
from sac_cli.config import rules
from sac_cli.errors import UsageError
from sac_cli.events import Callback
from sac_cli.hydra_app.trust import NotPermitted, stored_encoder
from sac_cli.storage.checkpoint import read_checkpoint

Location = str | os.PathLike[str]


def train(
    env: Any = None, *, callbacks: Sequence[Callback] = (), **settings: Any
) -> dict[str, Any]:
    """Run what `sac-train` runs, and return the summary with the run's `directory`.

    `env` is an id, a function or class that makes the environment, or a whole DictConfig of
    settings from your own Hydra application. The settings are those of the command line,
    dotted or nested: `train("Hopper-v5", alpha=0.2, eval={"every": 5000})`.

    Each of the `callbacks` is called with every one of `sac_cli.events`, and ends the run by
    returning True.

    Raises UsageError before anything is written, and RunError for a run that failed. Ctrl-C saves
    the run and then raises KeyboardInterrupt.
    """
    # A controller that only loads a policy should not wait for Hydra and Gymnasium.
    from sac_cli.runs.launch import launch_from_python

    return launch_from_python(env, callbacks, settings)


def load_runs(directories: Location | Sequence[Location] = "outputs") -> dict[str, list[Any]]:
    """The runs below there as one table, by columns, with a row for each evaluation of each run.

    `pandas.DataFrame(load_runs("outputs"))` is a data frame.
    """
    from sac_cli.reports.table import tidy_table

    given = (
        directories
        if isinstance(directories, Sequence) and not isinstance(directories, str)
        else [directories]
    )
    return tidy_table([rules.path(os.fspath(each)) for each in given])


def load_policy(path: Location, *, encoder: str | None = None, trust: bool = False) -> Policy:
    """The policy in a checkpoint file, or in a run directory's best checkpoint.

    For a run with `networks.encoder`, name that `encoder` again, or `trust` the checkpoint to.
    """
    saved = read_checkpoint(rules.path(os.fspath(path)))
    try:
        return saved.policy(stored_encoder(saved.config, encoder, trust))
    except NotPermitted as error:
        raise UsageError(
            f"{error.reason} If you trust it, pass trust=True, or encoder={error.named!r}."
        ) from None
