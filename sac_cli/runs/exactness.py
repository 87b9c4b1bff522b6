"""Whether a resumed run is, bit for bit, the one that would have come without a break."""

import platform
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import PackageNotFoundError, version

from sac_cli.config import Config
from sac_cli.jit.machine import CPU
from sac_cli.state import State


@dataclass
class Exactness:
    """It only ever falls: from exact to unknown, and from either to not exact."""

    exact: bool | None = True  # None if that cannot be told.
    reason: str | None = None  # Why it is not True.

    def lose(self, reason: str) -> None:
        if self.exact is not False:
            self.exact, self.reason = False, reason

    def doubt(self, reason: str) -> None:
        if self.exact:
            self.exact, self.reason = None, reason

    def compare_platforms(self, saved: State, now: State) -> None:
        """Each is from `platform_of`. Saves of format 3 and earlier have an empty one."""
        for key in (key for key in saved if key in now and saved[key] != now[key]):
            change = f"{key} was {saved[key]} at the save, and is {now[key]}"
            if key in ("backend", "device"):
                self.lose(f"The {change}, which rounds differently.")
            else:
                self.doubt(f"The setup has changed: {change}, which may round differently.")

    def note(self) -> str:
        if self.exact:
            return "The resume is exact: the run goes on as if it had never stopped."
        verdict = "Can't tell whether the resume is" if self.exact is None else "The resume is not"
        return f"{verdict} exact. {self.reason}"

    def state(self) -> State:
        return asdict(self)

    def load_state(self, state: State) -> None:
        self.exact, self.reason = state["exact"], state["reason"]


def platform_of(config: Config, backend: str, installed: dict[str, str]) -> State:
    """What decides the bits of an update, beside the settings. `installed` is `versions()`."""
    facts: State = {"backend": backend, "device": config.device, "cpu": CPU} | installed
    if backend == "torch":
        facts["threads"] = config.threads
    else:
        facts.pop("torch", None)
    return facts


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in ("sac-cli", "gymnasium", "mujoco", "numba", "numpy", "torch"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
