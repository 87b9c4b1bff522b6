"""A step with each size and each feature, beside the least that dense products would take."""

import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from racing import BIN, ROOT, TASKS, ours, race

BASE = {"env": f"{TASKS}:Sized", "width": 256, "batch": 256, "lr": 3e-4, "warmup": 320}
SMALL = {"width": 64, "batch": 100}
PLUS, RECIPE = {"width": 128, "batch": 128}, {"algo": "sac_plus", "critic.hidden": [256, 256]}
SLOW = {"env.kwargs.wait": 0.005}

# Each has what differs from the base in the task and in the settings.
CASES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    **{f"2x{n}": ({"width": n}, {}) for n in (32, 75, 129, 256, 400, 1024)},
    **{f"batch {n}": ({"batch": n}, {}) for n in (32, 333, 2048)},
    **{f"{n} observations": ({}, {"env.kwargs.observations": n}) for n in (3, 376, 1000)},
    "sac_v1": ({}, {"algo": "sac_v1"}),
    "sac_plus": (PLUS, RECIPE),
    "sac_plus, 376": (PLUS, RECIPE | {"env.kwargs.observations": 376}),
    "goals": ({"env": f"{ROOT}/tests/goals.py:Dock"}, {}),
    "demonstrations": ({}, {"demos": ...}),
    "history of 8": ({}, {"observation.history": 8}),
    **{f"{n} choices": ({}, {"env.kwargs.choices": n}) for n in (4, 1000)},
    "pixels": ({}, {"env.kwargs.observations": [32, 32, 3], "observation.history": 3}),
    "torch": ({}, {"backend": "torch"}),
    "torch, sac_plus": (PLUS, RECIPE | {"backend": "torch"}),
    "small, torch": (SMALL, {"backend": "torch"}),
    **{f"small, {n} cheap": (SMALL, {"env.num": n}) for n in (1, 4, 16)},
    **{f"{n} slow": ({}, SLOW | {"env.num": n}) for n in (1, 4, 16)},
    "1 slow, overlap": ({}, SLOW | {"update_timing": "overlap"}),
}


def multiply_adds(task: dict[str, Any], settings: dict[str, Any]) -> int:
    """In the passes of `sac_v2` with these sizes, for six actions."""
    width = task["width"]
    seen = settings.get("env.kwargs.observations", 17)
    first = width * (seen if isinstance(seen, int) else 17)
    policy, critic = 3 * first + 4 * width * (width + 12), 4 * first + 6 * width * (width + 7)
    return task["batch"] * (policy + 2 * critic)


def width(other: Path | None, only: list[str]) -> None:
    """`other` is another checkout, which then runs beside this one."""
    print(f"\n{'ms a step':24}{'ours':>9}{'dense':>9}" + f"{'other':>9}{'ratio':>8}" * bool(other))
    for name in only or CASES:
        task, settings = BASE | CASES[name][0], dict(CASES[name][1])
        copies, work = settings.get("env.num", 1), multiply_adds(task, settings)
        steps = 4e9 / (work + 1e7) / (8 if name in ("pixels", "1000 choices") else 1)
        task |= {"round": max(int(steps) // copies, 2) * copies}
        with tempfile.TemporaryDirectory() as demos:
            if "demos" in settings:
                settings["demos"] = f"{demos}/d"
                record = f"env={task['env']}", f"controller={TASKS}:rest", f"record={demos}/d"
                subprocess.run([BIN / "sac-eval", *record], check=True, capture_output=True)
            contenders = {"ours": ours(task, **settings)}
            contenders["products"] = BIN / "python", "products", {"width": 256, "round": 2}
            if other:  # It may not know how to overlap.
                settings.pop("update_timing", None)
                contenders["other"] = ours(task | {"source": str(other.absolute())}, **settings)
            results = race(contenders, cores=2 if "slow" in name or copies > 1 else 1, rounds=6)
        dense = f"{results['products'].step * work / 16 / 256**3 * 1e3:.2f}"
        line = f"{name:24}{results['ours'].step * 1e3:9.2f}{dense * ('plus' not in name):>9}"
        if other:
            ratio = statistics.median(results["other"].ratios)
            line += f"{results['other'].step * 1e3:9.2f}{ratio:8.2f}"
        print(line, flush=True)
