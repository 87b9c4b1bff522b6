"""Runs the suite, and scores each task from 0 for its floor to 1 for its reference.

    python -m benchmarks.suite anchors                        measure floors and references
    python -m benchmarks.suite run LABEL [KEY=VALUE ...]      add runs to results/suite.csv
    python -m benchmarks.suite table LABEL [LABEL ...]        print their scores
    python -m benchmarks.suite figure LABEL                   draw docs/figures/suite.png

The floor is the better of idle and random actions. A run is scored by its last checkpoint, on start
states that training never evaluated. Tuning keeps to seeds from 100 on, and to `--part tuning`.
requirements.txt has the other packages.
"""

import argparse
import csv
import statistics
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import yaml

from benchmarks.suite.figure import draw
from benchmarks.suite.others import Env
from benchmarks.suite.tasks import TASKS, Controller, Task
from sac_cli import load_policy, train

RESULTS = Path(__file__).parents[1] / "results"
ANCHORS, RUNS = RESULTS / "suite_anchors.csv", RESULTS / "suite.csv"
BY_NAME = {task.name: task for task in TASKS}


def mean_return(task: Task, new_controller: Callable[[Env], Controller]) -> float:
    env, total = task.make(), 0.0
    env.action_space.seed(0)
    for seed in range(task.episodes):
        (observation, info), has_ended = env.reset(seed=seed), False
        controller = new_controller(env)
        while not has_ended:
            masked = {"action_mask": info["action_mask"]} if is_masked(controller) else {}
            action = within(env.action_space, controller(observation, **masked))
            observation, reward, terminated, truncated, info = env.step(action)
            total, has_ended = total + float(reward), terminated or truncated
    return total / task.episodes


def is_masked(controller: Controller) -> bool:
    return getattr(controller, "needs_mask", False)


def within(space: gym.Space[Any], action: Any) -> Any:
    if isinstance(space, gym.spaces.Dict):
        return {key: within(inner, action[key]) for key, inner in space.items()}
    if isinstance(space, gym.spaces.Box):
        return np.clip(np.reshape(action, space.shape), space.low, space.high).astype(space.dtype)
    return int(action)


def idle(env: Env) -> Controller:
    """Zero, or the nearest to it, and the first choice."""
    zeros = gym.vector.utils.create_empty_array(env.action_space)
    action = next(gym.vector.utils.iterate(gym.vector.utils.batch_space(env.action_space), zeros))
    return lambda _: action


def at_random(env: Env) -> Controller:
    return lambda _: env.action_space.sample()


def measure_anchors(tasks: list[Task]) -> None:
    anchors = {row["task"]: row for row in read(ANCHORS)}
    for task in tasks:
        floor, reference = (
            max(mean_return(task, idle), mean_return(task, at_random)),
            task.reference,
        )
        if callable(reference):
            reference = mean_return(task, reference)
        figures = {"floor": f"{floor:.5g}", "reference": f"{reference:.5g}"}
        anchors[task.name] = {"task": task.name, **figures, "source": task.source}
        print(*anchors[task.name].values(), flush=True)
    ANCHORS.unlink(missing_ok=True)
    for name in filter(anchors.get, BY_NAME):
        add(ANCHORS, anchors[name])


def one_run(name: str, seed: int, settings: dict[str, Any]) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    task, start = BY_NAME[name], time.process_time()
    usual = {"total_steps": task.steps, "seed": seed, "eval.every": 0, "eval.episodes": 5}
    with tempfile.TemporaryDirectory() as folder:
        summary = train(task.make, out=folder, **usual | settings)
        policy = load_policy(Path(folder, "checkpoints", "last.safetensors"))
    final = mean_return(task, lambda _: policy.reset() or policy)
    seconds = round(time.process_time() - start)
    return {
        "task": name,
        "seed": seed,
        "return": f"{final:.5g}",
        "seconds": seconds,
        "diagnoses": " ".join(" ".join(each.split()[:4]) for each in summary["diagnoses"]),
    }


def run(label: str, typed: list[str], tasks: list[Task], seeds: list[int], jobs: int) -> None:
    """Runs that the file has already are not repeated."""
    settings = {key: yaml.safe_load(text) for key, text in (each.split("=", 1) for each in typed)}
    done = {(row["task"], int(row["seed"])) for row in read(RUNS) if row["label"] == label}
    missing = [
        (task.name, seed) for seed in seeds for task in tasks if (task.name, seed) not in done
    ]
    with ProcessPoolExecutor(jobs) as pool:
        for future in as_completed([pool.submit(one_run, *each, settings) for each in missing]):
            add(RUNS, {"label": label, **future.result(), "settings": " ".join(typed)})


def read_scores() -> dict[tuple[str, str], list[float]]:
    """Of each seed, by the label and the task."""
    anchors, scores = {row["task"]: row for row in read(ANCHORS)}, defaultdict(list)
    for row in sorted(read(RUNS), key=lambda row: int(row["seed"])):
        floor, reference = (float(anchors[row["task"]][key]) for key in ("floor", "reference"))
        scores[row["label"], row["task"]].append(
            (float(row["return"]) - floor) / (reference - floor)
        )
    return scores


def print_table(labels: list[str], tasks: list[Task]) -> None:
    scores = read_scores()
    tasks = [task for task in tasks if any(scores[label, task.name] for label in labels)]
    print("| Task |", " | ".join(labels), "|\n|---|" + "---|" * len(labels))
    for task in tasks:
        cells = (
            ", ".join(f"{score:.2f}" for score in scores[label, task.name]) for label in labels
        )
        print(f"| {task.name} |", " | ".join(cells), "|")
    means = [
        [statistics.fmean(found) for task in tasks if (found := scores[label, task.name])]
        for label in labels
    ]
    solved = (f"{sum(mean >= 0.9 for mean in each)} of {len(each)}" for each in means)
    print("| At 0.9 or more |", " | ".join(solved), "|")
    limited = (f"{np.clip(each, 0, 1).mean():.2f}" for each in means)
    print("| Mean, each within 0 and 1 |", " | ".join(limited), "|")


def read(file: Path) -> Iterator[dict[str, str]]:
    return csv.DictReader(file.read_text("utf-8").splitlines() if file.exists() else [])


def add(file: Path, row: dict[str, Any]) -> None:
    is_new = not file.exists()
    with file.open("a", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(row), lineterminator="\n")
        if is_new:
            writer.writeheader()
        writer.writerow(row)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("command", choices=["anchors", "run", "table", "figure"])
    parser.add_argument("words", nargs="*", help="a label and settings, or labels")
    parser.add_argument("--part", choices=["tuning", "held_out", "all"], default="tuning")
    parser.add_argument("--quick", action="store_true", help="leave out the slow tasks")
    parser.add_argument("--tasks", nargs="+", choices=BY_NAME, metavar="NAME")
    parser.add_argument("--seeds", nargs="+", type=int, default=[100])
    parser.add_argument("--jobs", type=int, default=1)
    asked = parser.parse_args()
    tasks = [
        task
        for task in TASKS
        if asked.part in ("all", "held_out" if task.is_held_out else "tuning")
        and not (asked.quick and task.is_slow)
        and task.name in (asked.tasks or BY_NAME)
    ]
    if asked.command == "anchors":
        measure_anchors(tasks)
    elif asked.command == "run":
        run(asked.words[0], asked.words[1:], tasks, asked.seeds, asked.jobs)
    elif asked.command == "table":
        print_table(asked.words, tasks)
    else:
        scores = {
            task: each for (label, task), each in read_scores().items() if label in asked.words
        }
        draw(scores, {task.name for task in TASKS if task.is_held_out})


if __name__ == "__main__":
    main()
