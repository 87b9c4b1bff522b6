"""Running the sections of an update that are due: in the order written, or on two threads.

Sections that may run together share nothing that they write, and each network's arithmetic stays
in one order. So two threads give the same bits as one.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import product
from threading import Condition

from sac_cli.jit.plan import Plan
from sac_cli.learners.contract import Due

# What each section must wait for. A free thread takes the first that is ready.
_NEEDS: dict[str, set[str]] = {
    "improve": set(),
    "next action": set(),
    "q_target": {"next action"},
    **{f"{q} forward": {"next action"} for q in ("q1", "q2")},
    **{f"{q} backward": {"q_target", f"{q} forward"} for q in ("q1", "q2")},
    **{f"{q} adam": {"improve", f"{q} backward"} for q in ("q1", "q2")},
    "other adam": {"improve", "q_target"},
}


def _is_due(section: str, due: Due) -> bool:
    only_if = {"improve": due.improve, "other adam": due.improve, "move targets": due.move_targets}
    return only_if.get(section, True)


_EVERY_DUE = [Due(*each) for each in product((True, False), repeat=2)]


class OneThread:
    def __init__(self, plan: Plan) -> None:
        self._runs = {
            due: plan.compile(*(name for name in plan.sections if _is_due(name, due)))
            for due in _EVERY_DUE
        }

    def run(self, due: Due) -> None:
        self._runs[due]()

    def close(self) -> None:
        pass


class TwoThreads:
    def __init__(self, plan: Plan) -> None:
        assert plan.sections.keys() - _NEEDS == {"alpha", "move targets", "statistics"}
        self._runs = {name: plan.compile(name) for name in plan.sections}
        self._helper, self._progress = ThreadPoolExecutor(1), Condition()

    def run(self, due: Due) -> None:
        self._runs["alpha"]()
        waiting = [name for name in _NEEDS if _is_due(name, due)]
        try:
            self._helper.submit(self._work, waiting, unfinished := set(waiting))
            self._work(waiting, unfinished)
        finally:  # Else Ctrl-C would leave the helper waiting.
            with self._progress:
                waiting.clear()
                self._progress.notify_all()
        with self._progress:
            self._progress.wait_for(lambda: not unfinished)
        if due.move_targets:
            self._runs["move targets"]()
        self._runs["statistics"]()

    def _work(self, waiting: list[str], unfinished: set[str]) -> None:
        def ready() -> list[str]:
            return [name for name in waiting if unfinished.isdisjoint(_NEEDS[name])]

        while True:
            with self._progress:
                self._progress.wait_for(lambda: not waiting or ready())
                if not waiting:
                    return
                waiting.remove(name := ready()[0])
            self._runs[name]()
            with self._progress:
                unfinished.remove(name)
                self._progress.notify_all()

    def close(self) -> None:
        self._helper.shutdown()
