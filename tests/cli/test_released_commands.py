"""Each command in the last release's docs still composes. Nothing is trained or played."""

import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from sac_cli.cli import options
from sac_cli.hydra_app.command_line import read_command_line
from sac_cli.sweeps.sweep import Sweep
from tests.helpers import ROOT

LINES = Path(__file__).with_name("released_commands.txt").read_text().splitlines()[1:]
MODULES = {
    "sac-train": "train",
    "sac-eval": "evaluate",
    "sac-export": "export",
    "sac-report": "report",
}


class Understood(Exception):
    """Ends a command once it has read its options."""


@pytest.fixture(autouse=True)
def the_files_that_they_name(trained):
    shutil.copytree(ROOT / "examples" / "oven", ".", dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(ROOT / "benchmarks", "benchmarks", ignore=shutil.ignore_patterns("results"))
    shutil.copytree(trained, "outputs/crane")
    for dataset in ("stick", "gates", "recordings/pid"):
        Path(dataset, "data").mkdir(parents=True)
        Path(dataset, "data", "metadata.json").write_text("{}")
    Path("my_robot.py").write_text("from tests.toys import Slider as Robot")


@pytest.mark.parametrize("line", LINES)
def test_it_composes(line, monkeypatch):
    program, *arguments = shlex.split(line)
    if any(argument.startswith("resume=") for argument in arguments):
        assert "resume" in read_command_line(arguments).texts  # The rest comes from the run.
        return
    if any(argument.startswith("search=") for argument in arguments):
        search = read_command_line(arguments)
        assert Sweep(search.job_texts, search.project, watch=None).is_search
        return
    read_options = options.read_options

    def read_and_stop(*given, **keywords):
        read_options(*given, **keywords)
        raise Understood

    monkeypatch.setattr(options, "read_options", read_and_stop)
    module = import_module(f"sac_cli.cli.{MODULES[program]}")
    if program == "sac-train":
        monkeypatch.setattr(module, "run_command", lambda _, run: run([*arguments, "--cfg", "job"]))
        module.main()
        return
    monkeypatch.setattr(module, "run_command", lambda _, run: run(arguments))
    with pytest.raises(Understood):
        module.main()
