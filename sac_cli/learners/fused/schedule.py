"""Running the sections of an update: in the order written, or on two threads.

The two halves, evaluating and improving, share nothing that they write, and each network's
arithmetic stays in one order. So two threads give the same bits as one.
"""

from concurrent.futures import ThreadPoolExecutor

from sac_cli.jit.plan import Plan


class OneThread:
    def __init__(self, plan: Plan) -> None:
        staying = [name for name in plan.sections if name != "move targets"]
        self._runs = {True: plan.compile(), False: plan.compile(*staying)}

    def run(self, move_targets: bool) -> None:
        self._runs[move_targets]()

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
        self._stages = [(plan.compile(*a), plan.compile(*b)) for a, b in stages]
        self._alpha, self._move_targets, self._statistics = (
            plan.compile(name) for name in ("alpha", "move targets", "statistics")
        )
        self._helper = ThreadPoolExecutor(1)

    def run(self, move_targets: bool) -> None:
        self._alpha()
        for first, second in self._stages:
            pending = self._helper.submit(first)
            second()
            pending.result()
        if move_targets:
            self._move_targets()
        self._statistics()

    def close(self) -> None:
        self._helper.shutdown()
