"""Deciding whether a run may learn from its `demos=`, and what the user should know of them."""

from sac_cli.config import Config
from sac_cli.config.schema import DEFAULTS
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.spaces.masks import MASK
from sac_cli.errors import UsageError
from sac_cli.storage import recorded_task
from sac_cli.storage.datasets import Dataset, OtherSpaces


def open_demos(config: Config, spaces: Spaces) -> Dataset | None:
    """Raises UsageError for a dataset that is unsound or of another task."""
    if config.demos is None:
        return None
    try:
        dataset = Dataset(config.demos, spaces, config.observation)
    except OtherSpaces as error:
        if config.env.id != DEFAULTS["env.id"]:
            raise
        raise UsageError(
            f"{error.cause} The environment is {config.env.id}, which is the default. Name the one "
            "that the demonstrations are of with env=."
        ) from None
    repeat = (dataset.recorded_in or {}).get("env.action_repeat", config.env.action_repeat)
    if repeat != config.env.action_repeat:
        raise UsageError(
            f"demos={config.demos} was recorded with env.action_repeat={repeat}, and this run has "
            f"{config.env.action_repeat}, so a step is not the same thing in both. Give "
            f"env.action_repeat={repeat}, or record it again."
        )
    _ = dataset.survey
    return dataset


def check_masks(dataset: Dataset | None, env_has_masks: bool) -> None:
    if dataset and env_has_masks and not dataset.survey.has_masks:
        raise UsageError(
            f"The environment masks actions, but the demonstrations' infos have no {MASK}, so "
            "forbidden actions would count as allowed. Record them again, with sac-eval record=DIR."
        )


def demos_notes(dataset: Dataset, config: Config, code: str | None) -> list[str]:
    """`code` is the environment's fingerprint."""
    survey = dataset.survey
    notes = [
        f"Half of each batch comes from the demonstrations: {survey.episodes:,} episode(s), "
        f"{survey.steps:,} steps, and a mean return of {survey.total_reward / survey.episodes:.4g}."
    ]
    ours = recorded_task.facts_of(config.env, code)
    if differences := list(recorded_task.differences(dataset.recorded_in or ours, ours)):
        notes.append(
            f"The demonstrations had other settings: {'; '.join(differences)}. If that changes "
            "what an action does or earns, they teach the wrong thing: record them again."
        )
    if survey.clipped_steps:
        notes.append(
            f"In {survey.clipped_steps:,} of the demonstrations' steps the action is past its "
            "bounds, and is clipped. That is right only if the environment clipped it too."
        )
    if lossy := dataset.stored_as_jpeg():
        notes.append(
            f"The demonstrations hold {' and '.join(lossy)} as JPEG, which changes the values. "
            "That suits a camera, but not a map of codes: record those with jpeg_encoding=False, "
            "or with sac-eval record=DIR."
        )
    return notes
