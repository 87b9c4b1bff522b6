"""What environments in one process would otherwise share: global generators, the directory.

Each instance has its own, and they are swapped in when its turn comes. So evaluation cannot move
training's random numbers, and an episode that draws from `np.random` follows from its seed.
"""

import os
import random
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator


class ProcessState:
    _active: ClassVar["ProcessState | None"] = None
    _callers: ClassVar[tuple[Any, ...]]  # As it was before any environment had its turn.

    def __init__(self) -> None:
        self._numpy = np.random.MT19937(0)
        self._others: tuple[Any, ...] | None = None  # Until its first turn, the caller's.

    def activate(self) -> None:
        active = ProcessState._active
        if active is not self:
            if active is None:
                numpy = get_bit_generator(), np.random.get_state(legacy=False)
                ProcessState._callers = *numpy, _capture()
            else:
                active._others = _capture()
            _restore(*self._others or ProcessState._callers[2])
            ProcessState._active = self
        # Every time: it drops a normal number drawn ahead, which must not depend on the swaps.
        set_bit_generator(self._numpy)

    def seed(self, seed: int) -> None:
        self.activate()
        np.random.seed(seed % 2**32)
        random.seed(seed)
        if generator := _torch_generator():
            generator.manual_seed(seed)

    def release(self) -> None:
        if ProcessState._active is self:
            self._others, ProcessState._active = _capture(), None
            bit_generator, state, others = ProcessState._callers
            set_bit_generator(bit_generator)
            np.random.set_state(state)
            _restore(*others)

    @staticmethod
    def return_to_caller() -> None:
        """Give the caller its own generators and directory back, until an instance's next turn."""
        if ProcessState._active:
            ProcessState._active.release()


def torch_has_drawn() -> bool:
    """Whether torch's global generator has been used since it was last seeded."""
    if generator := _torch_generator():
        fresh = type(generator)().manual_seed(generator.initial_seed())
        return not fresh.get_state().equal(generator.get_state())
    return False


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _capture() -> tuple[Any, ...]:
    generator, directory = _torch_generator(), None
    with suppress(OSError):  # A simulator may have deleted its scratch folder.
        directory = Path.cwd()
    return random.getstate(), generator and generator.get_state(), directory


def _restore(python: Any, torch: Any, directory: Path | None) -> None:
    random.setstate(python)
    if torch is not None:
        _torch_generator().set_state(torch)
    if directory:
        with suppress(OSError):
            os.chdir(directory)
