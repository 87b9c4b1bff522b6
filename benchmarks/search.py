"""The log of the search for a better sac_plus, in results/search.csv.

sac-train -m algo=sac_plus env=Ant-v4 n_step=1,2 seed=100,101 out=DIR
python benchmarks/search.py [DIR]   add the runs below DIR, and print the log

The search keeps to seeds from 100 on, and never sees Walker2d or dm-control.
"""

import csv
import sys
from pathlib import Path

import yaml

from sac_cli.config.schema import DEFAULTS, flatten
from sac_cli.reports.labels import label

LOG = Path(__file__).parent / "results" / "search.csv"
IDLE = ("env.", "eval.", "log.", "save.", "seed", "total_steps")


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def row_of(run: Path) -> dict[str, str]:
    """Its settings are all that differ from the papers', so they outlast any change of a recipe."""
    settings = flatten(yaml.safe_load((run / "config.yaml").read_text()))
    changed = {k: v for k, v in settings.items() if not k.startswith(IDLE) and v != DEFAULTS.get(k)}
    evaluations = read(run / "eval.csv")
    return {
        "env": settings["env.id"],
        "seed": str(settings["seed"]),
        "code": "sac-train",
        "settings": label(changed),
        "seconds": f"{float(evaluations[-1]['seconds']):.0f}",
        "evaluations": " ".join(f"{e['step']}:{float(e['return_mean']):.0f}" for e in evaluations),
    }


def main(folders: list[str]) -> None:
    rows = read(LOG)
    for file in sorted(file for folder in folders for file in Path(folder).rglob("eval.csv")):
        if read(file) and (row := row_of(file.parent)) not in rows:
            rows.append(row)
    with LOG.open("w", newline="") as out:
        writer = csv.DictWriter(out, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    for code in dict.fromkeys(row["code"] for row in rows):
        own = [row for row in rows if row["code"] == code]
        shared = set.intersection(*(set(row["settings"].split()) for row in own))
        print(f"\n{code}", *sorted(shared))
        for row in sorted(own, key=lambda row: (row["env"], row["settings"], row["seed"])):
            words = (word for word in row["settings"].split() if word not in shared)
            print(f"  {row['env']} seed={row['seed']}", *words, "|", row["evaluations"])
    print(f"\n{len(rows)} runs, {sum(int(row['seconds']) for row in rows) / 3600:.1f} core-hours")


if __name__ == "__main__":
    main(sys.argv[1:])
