"""Running the sections of an update that are due: in the order written, or on two threads.

The two halves, evaluating and improving, share nothing that they write, and each network's
arithmetic stays in one order. So two threads give the same bits as one.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

from sac_cli.jit.plan import Plan
from sac_cli.learners.contract import Due


class OneThread:
    def __init__(self, plan: Plan) -> None:
        self._runs = {}
        for improve, move in product((True, False), repeat=2):
            is_due = {"improve": improve, "other adam": improve, "move targets": move}
            names = (name for name in plan.sections if is_due.get(name, True))
            self._runs[improve, move] = plan.compile(*names)

    def run(self, due: Due) -> None:
        self._runs[due]()

    def close(self) -> None:
        pass


class TwoThreads:
    def __init__(self, plan: Plan) -> None:
        evaluate = ["q_target", "q1 forward", "q2 forward"]
        first, second = ["q1 backward", "q1 adam"], ["q2 backward", "q2 adam", "other adam"]
        if 6 * len(plan.sections["q_target"]) < len(plan.sections["improve"]):
            # Improving is much the longer half, so evaluating has time for its backward passes.
            evaluate += [first.pop(0), second.pop(0)]
            first.append(second.pop(0))
        stages = (evaluate, ["improve"]), (first, second)
        scheduled = {name for stage in stages for lane in stage for name in lane}
        assert plan.sections.keys() - scheduled == {"alpha", "move targets", "statistics"}
        critics = (plan.compile(f"{q} forward", f"{q} backward", f"{q} adam") for q in ("q1", "q2"))
        self._stages = {
            True: [[plan.compile(*lane) for lane in stage] for stage in stages],
            False: [list(critics)],
        }
        self._first = {True: plan.compile("alpha"), False: plan.compile("alpha", "q_target")}
        self._last = {
            True: plan.compile("move targets", "statistics"),
            False: plan.compile("statistics"),
        }
        self._helper = ThreadPoolExecutor(1)

    def run(self, due: Due) -> None:
        self._first[due.improve]()
        for first, second in self._stages[due.improve]:
            pending = self._helper.submit(first)
            second()
            pending.result()
        self._last[due.move_targets]()

    def close(self) -> None:
        self._helper.shutdown()
